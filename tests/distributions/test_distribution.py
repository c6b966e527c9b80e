import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from skpi.distributions import FAMILIES, Distribution, Quantiles, fit_spread, pool

QUANTILES = Quantiles([-2, -0.5, 0, 1, 2])
ALL = [*FAMILIES.values(), QUANTILES]


def random_distribution(family, n_draws, shape=(6,)):
    rng = np.random.default_rng(0)
    outputs = rng.normal(0, 0.4, size=(*shape, n_draws, family.n_params))
    params = family.activate(torch.tensor(outputs)).numpy()
    size = rng.integers(5, 30, size=shape).astype(float) if family.size_name else None
    weights = rng.dirichlet(np.ones(n_draws), size=shape)
    return Distribution(family, params, size, weights)


@pytest.mark.parametrize("family", ALL, ids=lambda family: family.name)
@pytest.mark.parametrize("n_draws", [1, 4])
def test_moments_and_quantiles_agree_with_samples(family, n_draws):
    distribution = random_distribution(family, n_draws, shape=(3, 2))
    samples, std = distribution.sample(20_000, random_state=0), distribution.std()
    assert (np.abs(samples.mean(axis=0) - distribution.mean()) < 0.04 * std).all()
    assert_allclose(samples.std(axis=0), std, rtol=0.08)
    for q in (0.02, 0.5, 0.9):
        quantile = distribution.ppf(q)
        assert_allclose(
            (samples <= quantile).mean(0), distribution.cdf(quantile), atol=0.015
        )
        if family.discrete:
            assert (distribution.cdf(quantile - 1) < q).all()
            assert (distribution.cdf(quantile) >= q).all()
        else:
            assert_allclose(distribution.cdf(quantile), q, atol=1e-8)


@pytest.mark.parametrize("family", ALL, ids=lambda family: family.name)
def test_density_is_the_slope_of_the_cdf(family):
    distribution = random_distribution(family, 3)
    y = distribution.ppf(0.4)
    step = 1 if family.discrete else 1e-7
    slope = (distribution.cdf(y) - distribution.cdf(y - step)) / step
    assert_allclose(np.exp(distribution.logpdf(y)), slope, rtol=1e-4)


@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"normal"}))
def test_the_loss_is_the_negative_log_likelihood(name):
    family = FAMILIES[name]
    first = random_distribution(family, 1)
    second = Distribution(family, first.params[::-1].copy(), first.size)
    y = first.ppf(0.3)
    size = 1.0 if first.size is None else torch.tensor(first.size)
    losses = [
        family.loss(torch.tensor(each.params[:, 0]), torch.tensor(y), size).numpy()
        for each in (first, second)
    ]
    assert_allclose(
        losses[0] - losses[1], second.logpdf(y) - first.logpdf(y), atol=1e-9
    )


def test_normal_quantiles_are_exactly_normal():
    distribution = Distribution(QUANTILES, (3 + 2 * QUANTILES.knots)[None, None])
    assert_allclose([distribution.mean(), distribution.std()], [[3], [2]])
    assert_allclose(distribution.interval(0.999)[0], stats.norm(3, 2).interval(0.999))


@pytest.mark.parametrize("name", ["normal", "student_t", "mixture"])
def test_rescaling_moves_every_quantile(name):
    distribution = pool(random_distribution(FAMILIES[name], 3))
    moved = distribution.rescale(5.0, np.arange(1.0, 7))
    for method in ("interval", "band"):
        expected = 5 + np.arange(1, 7)[:, None] * getattr(distribution, method)(0.8)
        assert_allclose(getattr(moved, method)(0.8), expected)


def test_the_band_of_counts_is_a_t_interval_on_the_log_scale():
    log_rates = np.log([[[2.0], [3.0], [3.0], [4.0]]])
    pooled = pool(Distribution(FAMILIES["poisson"], log_rates, size=np.array([10.0])))
    ends = stats.t(3, np.log(3), log_rates.std(ddof=1)).interval(0.9)
    assert_allclose(pooled.linked.interval(0.9)[0], ends)
    assert_allclose(pooled.band(0.9)[0], 10 * np.exp(pooled.linked.interval(0.9)[0]))


def test_a_column_of_targets_does_not_broadcast():
    assert_array_equal(
        Distribution.normal(np.zeros(3), 1).cdf(np.zeros((3, 1))), [0.5] * 3
    )


@pytest.mark.parametrize("name", ["normal", "gamma", "beta", "negative_binomial"])
def test_the_true_spread_is_recovered(name):
    truth = random_distribution(FAMILIES[name], 1, shape=(8000,)).widen(-0.8)
    y = truth.sample(random_state=1)[0]
    assert fit_spread(truth.widen(1.0), y) == pytest.approx(-1, abs=0.07)


def test_beta_binomial_rows_may_differ_widely_in_trials():
    trials, params = np.array([5.0, 400.0]), np.array([[[6.0, 0.0]], [[0.0, -2.0]]])
    distribution = Distribution(FAMILIES["beta_binomial"], params, trials)
    chance, total = special.expit(params[:, 0, 0]), np.exp(-2 * params[:, 0, 1])
    expected = stats.betabinom.cdf(
        [4, 390], trials, total * chance, total * (1 - chance)
    )
    with np.errstate(all="raise", under="ignore"):
        assert_allclose(distribution.cdf([4, 390]), expected)
