"""Setting the noise so that, with the model's error, it covers rows not trained on."""

import numpy as np
from scipy import stats

from skpi.distributions import Distribution, fit_spread
from skpi.inputs import Sample

from ._covariance import Covariance
from ._link_scale import information
from ._tangent import TangentModel

_MOST_HELD_OUT = 4000
# Times 1 / sqrt(n): about two standard errors of the log of a spread that is matched to
# n normal errors, and of its distance from the log of their standard deviation.
_MATCHING_ERROR = 2.0
_TEXTBOOK_DISTANCE = 1.6


def held_out_spread(
    tangent: TangentModel, covariance: Covariance, unseen: Sample
) -> tuple[float, float]:
    """Return the spread that covers `unseen`, and its degrees of freedom."""
    unseen = unseen.take(np.arange(0, len(unseen), 1 + len(unseen) // _MOST_HELD_OUT))
    blocks = tangent.linearization.blocks(tangent.nets.inputs(unseen.X)[0])
    variance = np.concatenate([covariance.variances(J) for _, J in blocks])
    predicted = tangent.nets.distribution(unseen.X)
    return _match(tangent, unseen, predicted, variance), len(unseen)


def left_out_spread(
    tangent: TangentModel,
    covariance: Covariance,
    frozen: bool,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Like `held_out_spread`, for a network that was trained on all rows."""
    rows, predicted, variance = tangent.leave_out(covariance, rng)
    spread = _match(tangent, rows, predicted, variance)
    if not frozen:
        # The network's own noise comes from real errors, its own or else a twin's on a
        # fifth of the rows. They overrule the approximation where they contradict it.
        n_judged = len(tangent.nets.held_out[0]) or len(tangent.seen) / 5
        total = _match(tangent, rows, predicted, 0 * variance)
        limit = _MATCHING_ERROR / np.sqrt(n_judged)
        if total < -limit:
            spread -= total + limit
        elif total > limit:
            # Nor can the large errors then be trusted to lie where the variance is.
            unrelated = _match(tangent, rows, predicted, variance[::-1])
            spread = min(spread, unrelated - (total - limit))

    # Where the rows cannot tell the two apart, the textbook estimate is the steadier.
    df = tangent.degrees_of_freedom(covariance.decay, covariance.sandwich)
    textbook = tangent.training_spread(df)
    tails = np.log(stats.t.ppf(0.95, max(df, 1)) / stats.norm.ppf(0.95))
    if abs(textbook + tails - spread) < _TEXTBOOK_DISTANCE / np.sqrt(len(rows)):
        return textbook, df
    return spread, len(rows)


def _match(
    tangent: TangentModel, rows: Sample, predicted: Distribution, variance: np.ndarray
) -> float:
    # The model's error grows with the noise, so it enters as a factor on each spread.
    model_variance = tangent.dispersion(0.0) * tangent.nets.scale**2 * variance
    widened = predicted.widen(np.log1p(model_variance * information(predicted)) / 2)
    return float(fit_spread(widened, rows.y, rows.weight))
