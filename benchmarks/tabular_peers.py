"""The methods that skpi is compared with on tables.

Each takes training rows, test rows, a level and a seed, and returns bounds of shape
(n_test, 2). Imports are local so that a run needs only the peers that it names.
"""

import numpy as np
import torch
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping
from torch import nn


def _lightgbm(seed, **params):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(
        n_estimators=500,
        learning_rate=0.05,
        random_state=seed,
        n_jobs=torch.get_num_threads(),
        verbose=-1,
        **params,
    )


class _GaussianLoss(nn.Module):
    def forward(self, output, y):
        variance = nn.functional.softplus(output[:, 1:]) + 1e-6
        return nn.functional.gaussian_nll_loss(output[:, :1], y, variance)


class StockSkorch(RegressorMixin, BaseEstimator):
    """A 2 x 64 net in stock skorch, with the scaling and casting that it needs."""

    def __init__(self, gaussian=False, seed=0, max_epochs=300):
        self.gaussian = gaussian
        self.seed = seed
        self.max_epochs = max_epochs

    def fit(self, X, y):
        torch.manual_seed(self.seed)
        self.scaler_ = StandardScaler().fit(X)
        self.mean_, self.std_ = y.mean(), y.std()
        module = nn.Sequential(
            nn.Linear(X.shape[1], 64),
            nn.ReLU(),
            nn.Linear(64, 64),
            nn.ReLU(),
            nn.Linear(64, 1 + self.gaussian),
        )
        stopping = EarlyStopping(patience=20, threshold_mode="abs", load_best=True)
        self.net_ = NeuralNetRegressor(
            module,
            criterion=_GaussianLoss if self.gaussian else nn.MSELoss,
            optimizer=torch.optim.Adam,
            lr=3e-3,
            batch_size=128,
            max_epochs=self.max_epochs,
            iterator_train__shuffle=True,
            callbacks=[stopping],
            verbose=0,
        )
        target = (y[:, None] - self.mean_) / self.std_
        self.net_.fit(self._inputs(X), target.astype("float32"))
        return self

    def _inputs(self, X):
        return self.scaler_.transform(X).astype("float32")

    def predict(self, X, return_std=False):
        output = self.net_.predict(self._inputs(X)).astype(float)
        mean = self.mean_ + self.std_ * output[:, 0]
        if return_std:
            return mean, self.std_ * np.sqrt(np.logaddexp(0, output[:, 1]) + 1e-6)
        return mean


def split_conformal_skorch(X, y, X_test, level, seed):
    from mapie.regression import SplitConformalRegressor

    X, X_cal, y, y_cal = train_test_split(X, y, test_size=0.25, random_state=seed)
    model = SplitConformalRegressor(StockSkorch(seed=seed).fit(X, y), level)
    return model.conformalize(X_cal, y_cal).predict_interval(X_test)[1][..., 0]


def mapie_cqr_lightgbm(X, y, X_test, level, seed):
    from mapie.regression import ConformalizedQuantileRegressor

    X, X_cal, y, y_cal = train_test_split(X, y, test_size=0.25, random_state=seed)
    trees = _lightgbm(seed, objective="quantile", alpha=0.5)
    model = ConformalizedQuantileRegressor(trees, level)
    model.fit(X, y).conformalize(X_cal, y_cal)
    return np.sort(model.predict_interval(X_test)[1][..., 0])


def mapie_cv_plus_lightgbm(X, y, X_test, level, seed):
    from mapie.regression import CrossConformalRegressor

    folds = KFold(5, shuffle=True, random_state=seed)
    model = CrossConformalRegressor(_lightgbm(seed), level, cv=folds)
    model.fit_conformalize(X, y)
    chunks = np.array_split(X_test, max(1, len(X) * len(X_test) // 50_000_000))
    return np.concatenate([model.predict_interval(c)[1][..., 0] for c in chunks])


def ngboost(X, y, X_test, level, seed):
    from ngboost import NGBRegressor

    model = NGBRegressor(
        n_estimators=2000,
        learning_rate=0.04,
        early_stopping_rounds=20,
        validation_fraction=0.2,
        random_state=seed,
        verbose=False,
    ).fit(X, y)
    predicted = model.pred_dist(X_test, max_iter=model.best_val_loss_itr + 1).params
    return np.column_stack(norm.interval(level, predicted["loc"], predicted["scale"]))


def deep_ensemble_skorch(X, y, X_test, level, seed):
    members = [StockSkorch(True, 5 * seed + k).fit(X, y) for k in range(5)]
    means, stds = zip(
        *(member.predict(X_test, return_std=True) for member in members), strict=True
    )
    std = np.sqrt(np.mean(np.square(stds), axis=0) + np.var(means, axis=0))
    return np.column_stack(norm.interval(level, np.mean(means, axis=0), std))


def crepes_forest(X, y, X_test, level, seed):
    from crepes import WrapRegressor
    from crepes.extras import DifficultyEstimator
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        200, oob_score=True, random_state=seed, n_jobs=torch.get_num_threads()
    )
    model = WrapRegressor(forest.fit(X, y))
    difficulty = DifficultyEstimator().fit(X=X, learner=forest, scaler=True, oob=True)
    model.calibrate(X, y, de=difficulty, oob=True)
    return model.predict_int(X_test, confidence=level, seed=seed)


def realmlp_cqr(X, y, X_test, level, seed):
    from pytabkit import RealMLP_TD_Regressor

    X, X_cal, y, y_cal = train_test_split(X, y, test_size=0.2, random_state=seed)
    loss = f"multi_pinball({(1 - level) / 2:.4f},{(1 + level) / 2:.4f})"
    model = RealMLP_TD_Regressor(
        train_metric_name=loss,
        val_metric_name=loss,
        random_state=seed,
        n_threads=torch.get_num_threads(),
        device="cpu",
        verbosity=0,
    )
    model.fit(X, y, X_val=X_cal, y_val=y_cal)
    lower, upper = model.predict(X_cal).T
    scores = np.sort(np.maximum(lower - y_cal, y_cal - upper))
    margin = scores[int(np.ceil((len(scores) + 1) * level)) - 1]
    return np.sort(model.predict(X_test) + np.array([-margin, margin]))


PEERS = {
    peer.__name__: peer
    for peer in (
        mapie_cv_plus_lightgbm,
        mapie_cqr_lightgbm,
        split_conformal_skorch,
        crepes_forest,
        ngboost,
        deep_ensemble_skorch,
        realmlp_cqr,
    )
}
