import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch import NeuralNetRegressor
from skorch.callbacks import Callback, Checkpoint, LoadInitState, TrainEndCheckpoint
from skorch.helper import predefined_split
from torch import nn

from skpi import (
    ConformalRegressor,
    EnsembleRegressor,
    LaplaceRegressor,
    MeanVarianceRegressor,
    NeuralRegressor,
    QuantileNetRegressor,
)
from skpi.metrics import mpiw, picp
from tests.estimators import bounds
from tests.nets import MLP, small_net, wavy, wavy_mean

X, y = wavy(600)
X_new, y_new = wavy(2000, seed=1)


class Flat(MLP):
    def forward(self, x):
        return super().forward(x).view(-1)


def test_a_flat_output_gives_the_same_fit():
    flat, column = (
        bounds(NeuralRegressor(small_net(module), random_state=0).fit(X, y), X_new)
        for module in (Flat, MLP)
    )
    assert_array_equal(flat, column)


def test_a_bare_lazy_module_is_sized_for_its_job():
    module = nn.Sequential(nn.LazyLinear(16), nn.ReLU(), nn.Linear(16, 1))
    model = QuantileNetRegressor(module, quantiles=[0.1, 0.9], random_state=0).fit(X, y)
    assert model.net_.module_[-1].out_features == 3
    assert module[-1].out_features == 1
    assert model.score(X_new, y_new) > 0.8


def test_frozen_parameters_are_kept():
    module = MLP()
    module.layers[0].requires_grad_(False)
    model = NeuralRegressor(small_net(module), random_state=0).fit(X, y)
    assert torch.equal(model.net_.module_.layers[0].weight, module.layers[0].weight)


@pytest.mark.parametrize("train_split", [{}, {"train_split": None}])
def test_noise_comes_from_unseen_rows_when_the_net_overfits(train_split):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2300, 15))
    target = 2 * rows[:, 0] + rng.normal(size=2300)
    net = small_net(module__width=100, callbacks=[], max_epochs=80, **train_split)
    model = NeuralRegressor(net, random_state=0).fit(rows[:300], target[:300])
    assert np.median(np.abs(model.predict(rows[:300]) - target[:300])) < 0.2
    assert 0.82 < picp(target[300:], bounds(model, rows[300:])) < 0.97


@pytest.mark.parametrize(
    "model",
    [
        NeuralRegressor(small_net(), dispersion="network"),
        NeuralRegressor(small_net(), family="student_t", dispersion="network"),
        QuantileNetRegressor(small_net()),
    ],
)
def test_widths_follow_noise_that_grows(model):
    rows = wavy(9000)[0]
    noise = np.random.default_rng(1).normal(size=9000) * 0.25 * (rows[:, 2] + 2.2)
    target = wavy_mean(rows) + noise
    model.set_params(random_state=0).fit(rows[:3000], target[:3000])
    for third in np.array_split(3000 + np.argsort(rows[3000:, 2]), 3):
        assert 0.85 < picp(target[third], bounds(model, rows[third])) < 0.95


def test_a_mixture_finds_two_modes():
    rng = np.random.default_rng(0)
    target = wavy_mean(X) + rng.choice([-2, 2], 600) + rng.normal(0, 0.3, 600)
    net = small_net(batch_size=32, callbacks=[])
    model = NeuralRegressor(net, family="mixture", random_state=0).fit(X, target)
    distribution = model.predict_distribution(X_new)
    at_mode, between = (
        distribution.logpdf(wavy_mean(X_new) + d).mean() for d in (2, 0)
    )
    assert at_mode > between + 1.5


def test_a_robust_criterion_is_kept_and_another_is_reported():
    ruined = y + 40 * (np.arange(600) % 20 == 0)
    net = small_net(criterion=nn.L1Loss)
    model = NeuralRegressor(net, random_state=0).fit(X, ruined)
    assert abs(np.mean(model.predict(X_new) - y_new)) < 0.2
    with pytest.warns(UserWarning, match="L1Loss, is replaced"):
        QuantileNetRegressor(net).fit(X, y)


def test_a_frozen_net_stays_on_its_own_scale():
    torch.manual_seed(0)
    net = small_net(max_epochs=60).fit(X.astype("f"), 5 + y[:, None].astype("f"))
    expected = net.predict(X_new[500:].astype("f"))[:, 0]
    for wrap in (NeuralRegressor, ConformalRegressor):
        model = wrap(FrozenEstimator(net)).fit(X_new[:500], 5 + y_new[:500])
        y_pred, interval = model.predict(X_new[500:], return_interval=True)
        assert_allclose(y_pred, expected, atol=1e-5)
        assert 0.86 < picp(5 + y_new[500:], interval) < 0.94
        assert mpiw(y_pred, interval) < 1.3


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (nn.Sequential(nn.Linear(3, 1), nn.Softplus()), "final activation"),
        (nn.Linear(4, 1), "n_features_in"),
        (small_net(callbacks=[LoadInitState(Checkpoint())]), "LoadInitState"),
        (small_net(train_split=predefined_split(None)), "ValidSplit or None"),
        (small_net(iterator_train__sampler=None), "iterator_train__sampler"),
    ],
)
def test_unusable_nets_are_explained(net, message):
    with pytest.raises(ValueError, match=message):
        NeuralRegressor(net).fit(X, y)


@pytest.mark.parametrize("family", ["poisson", "gamma", "beta", "binomial"])
def test_targets_outside_the_support_name_the_family(family):
    with pytest.raises(ValueError, match=f"The {family} family needs"):
        NeuralRegressor(small_net(), family=family).fit(X, y)


@pytest.mark.parametrize("kind", [Checkpoint, TrainEndCheckpoint])
def test_checkpoints_replace_neither_the_users_nor_each_other(tmp_path, kind):
    (own := tmp_path / "params.pt").write_text("the user's")
    where = {"dirname": tmp_path} if kind is Checkpoint else {"f_params": str(own)}
    checkpoint = kind(fn_prefix="", **where)
    EnsembleRegressor(small_net(callbacks=[checkpoint], max_epochs=2), 3).fit(X, y)
    assert own.read_text() == "the user's"
    assert len(list(tmp_path.glob("*/params.pt"))) == 3


class OwnLoss(NeuralNetRegressor):
    def get_loss(self, y_pred, y_true, **kwargs):
        return (y_pred - y_true).square().mean()


class Reshaping(NeuralNetRegressor):
    def get_loss(self, y_pred, y_true, **kwargs):
        return super().get_loss(y_pred, y_true.view(-1, 1), **kwargs)


class Doubling(NeuralNetRegressor):
    def infer(self, x):
        return 2 * super().infer(x)


class Penalised(NeuralNetRegressor):
    def get_loss(self, *args, **kwargs):
        penalty = sum(weight.abs().sum() for weight in self.module_.parameters())
        return super().get_loss(*args, **kwargs) + penalty


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (OwnLoss, "use the criterion"),
        (Reshaping, "changes y_true"),
        (Doubling, "infer"),
    ],
)
def test_overrides_that_would_be_half_applied_are_refused(kind, message):
    with pytest.raises(ValueError, match=f"{kind.__name__}.*{message}"):
        NeuralRegressor(kind(MLP)).fit(X, y, sample_weight=1 + X[:, 0] ** 2)


@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_a_penalty_in_get_loss_is_honoured():
    net = Penalised(MLP, optimizer=torch.optim.Adam, max_epochs=20, verbose=0)
    assert NeuralRegressor(net, random_state=0).fit(X, y).predict(X).std() < 0.05


def test_a_net_in_a_search_is_refused_until_it_is_wrapped():
    search = GridSearchCV(small_net(max_epochs=3), {"lr": [0.03]}, cv=2)
    with pytest.raises(TypeError, match=r"NeuralRegressor\(net\)"):
        ConformalRegressor(search).fit(X, y)
    search = GridSearchCV(NeuralRegressor(search.estimator), {"net__lr": [0.03]}, cv=2)
    assert ConformalRegressor(search, random_state=0).fit(X, y).score(X, y) > 0.3


def test_a_trained_net_can_be_frozen_in_a_pipeline_or_as_a_module():
    net = small_net(nn.Linear(3, 1), max_epochs=3)
    net.fit(X.astype("float32"), y[:, None].astype("float32"))
    expected = net.predict(X_new.astype("float32"))[:, 0]
    for trained in (make_pipeline(net), net.module_):
        model = ConformalRegressor(FrozenEstimator(trained)).fit(X_new, y_new)
        assert_allclose(model.predict(X_new), expected, atol=1e-5)
    with pytest.raises(ValueError, match="frozen model cannot be refitted"):
        ConformalRegressor(LaplaceRegressor(FrozenEstimator(net)), cv=5).fit(X, y)


def test_one_step_of_zeros_does_not_spoil_the_scale_of_the_others():
    sequences = X.reshape(-1, 3, 1) + 100
    sequences[0, 0] = 0
    net = small_net(nn.Sequential(nn.Flatten(), nn.Linear(3, 1)))
    model = NeuralRegressor(net, random_state=0).fit(sequences, X[:, 1])
    assert model.score(sequences, X[:, 1]) > 0.95


@pytest.mark.filterwarnings("error")
def test_rows_of_little_weight_do_not_pass_for_a_lack_of_skill():
    bad = np.arange(len(y)) % 2
    model = NeuralRegressor(small_net(), random_state=0)
    model.fit(X, y + 20 * bad, sample_weight=np.where(bad, 1e-5, 1))
    assert model.score(X_new, y_new) > 0.7


def test_padding_stays_zero_and_channels_are_checked():
    sequences = np.r_[X, X_new][:600].reshape(-1, 3, 2) + 5
    sequences[::2, -1] = 0
    module = nn.Sequential(nn.Flatten(), nn.Linear(6, 1))
    model = NeuralRegressor(small_net(module)).fit(sequences, sequences[:, -1, 0])
    assert not model.trained_.inputs(sequences)[0][::2, -1].any()
    with pytest.raises(ValueError, match="had 2 channels"):
        model.predict(sequences[..., :1])


def test_a_convolution_gets_each_channel_on_its_own_scale():
    sequences = np.random.default_rng(0).normal(size=(400, 2, 5)) * [[1], [1e4]]
    module = nn.Sequential(nn.Conv1d(2, 2, 3), nn.Flatten(), nn.Linear(6, 1))
    model = NeuralRegressor(small_net(module), random_state=0)
    assert (
        model.fit(sequences, sequences[:, 0, 2]).score(sequences, sequences[:, 0, 2])
        > 0.9
    )


class Entities(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.last = nn.Embedding(5, 2), nn.Linear(3, 1)

    def forward(self, x):
        self.kept = torch.cat([self.embedding(x[:, 0].long()), x[:, 1:]], dim=1)
        return self.last(self.kept)


def test_whole_numbers_that_cannot_be_ids_are_scaled():
    table = np.random.default_rng(0).integers([0, 20_000], [5, 90_000], size=(400, 2))
    target = table[:, 0] % 2 + table[:, 1] / 20_000
    net = small_net(
        Entities, train_split=None, callbacks=[], optimizer=torch.optim.Rprop
    )
    assert (
        NeuralRegressor(net, random_state=0).fit(table, target).score(table, target)
        > 0.9
    )


def test_a_net_inside_a_target_transform_is_wrapped():
    logged = TransformedTargetRegressor(small_net(), func=np.log, inverse_func=np.exp)
    model = ConformalRegressor(logged, random_state=0).fit(X, np.exp(y))
    assert picp(np.exp(y_new), bounds(model, X_new)) > 0.84


def test_a_frozen_net_whose_predict_does_more_is_refused():
    net = small_net(max_epochs=1, predict_nonlinearity=torch.exp)
    net.fit(X.astype("f"), y[:, None].astype("f"))
    with pytest.raises(ValueError, match="does more than call its module"):
        ConformalRegressor(FrozenEstimator(net)).fit(X_new, y_new)


class SpoilsTheFitOnAllRows(Callback):
    def on_train_end(self, net, X=None, **kwargs):
        if len(X) == 600:
            net.module_.layers[-1].bias.data += 1


@pytest.mark.parametrize("wrap", [NeuralRegressor, MeanVarianceRegressor])
def test_a_final_fit_that_is_worse_than_those_that_were_judged_still_covers(wrap):
    net = small_net(
        callbacks=[SpoilsTheFitOnAllRows()], train_split=None, max_epochs=15
    )
    model = wrap(net, random_state=0).fit(X, y)
    assert np.mean(model.predict(X_new) - y_new) > 0.5
    assert picp(y_new, bounds(model, X_new)) > 0.85
