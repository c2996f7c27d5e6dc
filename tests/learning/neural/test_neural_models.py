"""The paper's models and users' own: their sizes, their behaviour and their failures."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neural_support import PATHS, dataset, jobs_of, learner_of, settings, shares  # noqa: E402
from torch import nn  # noqa: E402

import hetersim  # noqa: E402
from hetersim.data.dataset import Dataset  # noqa: E402
from hetersim.errors import InputError  # noqa: E402
from hetersim.learning.layout import Role  # noqa: E402
from hetersim.learning.neural.blueprints import describe  # noqa: E402
from hetersim.learning.neural.cohort import Cohort  # noqa: E402

FEATURES = dataset("features", (6,))
BENCHMARKS = {
    "femnist-cnn": (26_414_840, ("images", (28, 28, 1), 62), "conv2"),
    "celeba-cnn": (124_808, ("images", (84, 84, 3), 2), "conv2"),
    "shakespeare-lstm": (3_271_488, ("tokens", (80,), 80), "lstm2"),
    "reddit-lstm": (24_722_496, ("sentences", (10,), 10_000), "lstm2"),
}


def mlp(*middle):
    return lambda: nn.Sequential(nn.Linear(6, 8), *middle, nn.Linear(8, 5))


def change_of(learner, jobs=None):
    data = learner.setting.data
    return learner.train(learner.init(), jobs or jobs_of(data), shares(data)).change


def worker_of(learner):
    return learner._crew._workers[0]


@pytest.mark.parametrize("kind", BENCHMARKS)
def test_a_benchmark_has_the_papers_size_takes_the_tuned_path_and_learns(kind):
    size, facts, layer = BENCHMARKS[kind]
    data = dataset(*facts, sizes=[4])
    learner = learner_of(kind, data, training={"learning_rate": 0.003})
    timed = describe(settings(kind), Dataset(data.sizes), timing_only=True)
    assert learner.setting.blueprint.layout == timed.layout
    assert learner.setting.blueprint.measured_as == timed.measured_as == kind
    assert timed.layout.payload_bytes(32) == size
    assert "forward" in vars(worker_of(learner).module.get_submodule(layer))
    before, jobs = learner.init(), jobs_of(data)
    assert (
        learner.losses(before + change_of(learner), jobs).mean < learner.losses(before, jobs).mean
    )


def test_timing_a_benchmark_needs_no_pytorch_and_training_one_says_how_to_get_it():
    program = """
import sys; sys.modules["torch"] = None
from hetersim.learning.neural.blueprints import describe
from hetersim.scenario.schema import Scenario
scenario = Scenario.model_validate({"data": {"kind": "counts"}, "model": {"kind": "celeba-cnn"}})
print(describe(scenario, None, True).layout.size)
describe(scenario, None, False)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "31202\n"
    assert 'pip install ".[torch]"' in done.stderr


def test_bytes_and_operations_are_derived_with_or_without_the_samples():
    def model(shape, classes):
        layers = nn.Sequential(nn.Conv2d(shape[0], 4, 3), nn.BatchNorm2d(4), nn.Flatten())
        return layers.extend(
            [nn.LazyLinear(7), nn.Linear(7, 7).requires_grad_(False), nn.Linear(7, classes)]
        )

    data = dataset("images", (6, 5, 3))
    blueprint = describe(settings(model), data, timing_only=False)
    assert blueprint == describe(settings(model), replace(data, splits={}), timing_only=True)
    assert blueprint.multiply_adds == 4 * 3 * 108 + 48 * 7 + 49 + 35
    sizes = {role: sum(t.size for t in blueprint.layout.tensors if t.role is role) for role in Role}
    assert sizes == {Role.WEIGHT: 108 + 48 * 7 + 35, Role.BIAS: 4 + 8 + 7 + 5, Role.BUFFER: 8}


def test_the_first_model_depends_on_the_seed_alone():
    first, again, other = (learner_of(mlp(), FEATURES, seed=seed).init() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_module_that_the_caller_keeps_is_not_changed():
    module = mlp(nn.BatchNorm1d(8))()
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    for kind in (module, lambda: module):
        assert change_of(learner_of(kind, FEATURES)).any()
    assert all(torch.equal(module.state_dict()[name], before[name]) for name in before)


@pytest.mark.parametrize("path", PATHS)
def test_dropout_is_keyed_and_threads_change_nothing(path):
    model, data = mlp(nn.Dropout(0.5)), dataset("features", (6,), sizes=[1] * 3 + [30] * 9)
    one, three = (learner_of(model, data, path, threads) for threads in (1, 3))
    assert np.array_equal(change_of(one), change_of(three))
    assert np.array_equal(change_of(one), change_of(one))
    lone, weight = jobs_of(data).take(slice(1)), np.ones(1)
    changes = [one.train(one.init(), lone._replace(keys=np.array([k])), weight)[0] for k in (1, 2)]
    assert not np.array_equal(*changes)
    asked = one.init(), "test", np.arange(12), np.full(12, 32)
    without = learner_of(mlp(), data, path).evaluate(*asked).columns["loss"]
    assert np.array_equal(three.evaluate(*asked).columns["loss"], without)


def test_pytorchs_global_state_is_left_as_it_was():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        state = torch.get_rng_state()
        with torch.no_grad():
            assert change_of(learner_of(mlp(nn.Dropout()), FEATURES, threads=2)).any()
            assert not torch.is_grad_enabled()
        assert torch.get_num_threads() == 3
        assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(threads)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, x):
        if self.training:
            self.seen = self.seen + len(x)
        return x


@pytest.mark.parametrize("path", PATHS)
def test_a_buffer_that_is_rebound_travels_as_a_float(path):
    change = change_of(learner_of(mlp(Counter()), FEATURES, path), jobs_of(FEATURES, bits=2))
    assert change[-1] == pytest.approx(shares(FEATURES) @ FEATURES.sizes)


@pytest.mark.parametrize("path", ["tuned", "batched"])
def test_batches_of_one_are_skipped_where_batch_norm_cannot_take_them(path):
    data = dataset("features", (6,), sizes=[11, 1])
    learner = learner_of(mlp(nn.BatchNorm1d(8, track_running_stats=False)), data, path)
    assert "skipped" in learner.setting.blueprint.notes[0]
    first_batch = jobs_of(data)._replace(steps=np.array([1, 0]))
    assert np.array_equal(change_of(learner), change_of(learner, first_batch))
    scores = learner.evaluate(learner.init(), "test", np.arange(2), np.full(2, 32))
    assert np.isfinite(scores.columns["loss"]).all()


class Viewed(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(3, 32, 3), nn.Linear(128, 5)

    def forward(self, x):
        return self.out(self.conv(x).view(len(x), -1))


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


def test_a_model_gets_a_fast_path_only_where_it_works():
    assert isinstance(worker_of(learner_of(mlp(), FEATURES)), Cohort)
    branching = learner_of(lambda: Branching(6, 5), FEATURES)
    assert not isinstance(worker_of(branching), Cohort)
    assert change_of(branching).any()
    assert change_of(learner_of(Viewed, dataset("images", (4, 4, 3)), "tuned")).any()


def test_a_last_layer_of_zeros_does_not_hide_batch_norm():
    module = mlp(nn.BatchNorm1d(8, track_running_stats=False))()
    nn.init.zeros_(module[-1].weight)
    assert learner_of(module, FEATURES)._traits.mixes_in_evaluation


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.embedding, self.encoder = nn.Embedding(5, 4), nn.TransformerEncoder(layer, 1)
        self.out = nn.Linear(4, 5)

    def forward(self, x):
        assert x.any(1).all(), "a sample is all padding"
        return self.out(self.encoder(self.embedding(x), src_key_padding_mask=x == 0)[:, 0])


def test_a_transformer_that_masks_its_padding_is_counted_and_rounded():
    data = dataset("tokens", (3,), sizes=[8])
    data.splits["test"].x[:] = data.splits["test"].x.clip(1) * [1, 1, 0]
    learner = learner_of(Masked, data)
    assert learner.setting.blueprint.multiply_adds == 3 * (4 * 16 + 2 * 32) + 20
    asked = learner.init(), "test", np.arange(1)
    exact, close = (learner.evaluate(*asked, np.array([b])).columns["loss"] for b in (32, 16))
    assert 0 < abs(exact - close) < 1e-3


class ByName(nn.Sequential):
    def forward(self, x):
        return self[1](input=self[0](x))


def test_an_activation_passed_by_name_is_rounded_too():
    plain, named = (learner_of(kind, FEATURES) for kind in (mlp(), lambda: ByName(*mlp()())))
    jobs = jobs_of(FEATURES, bits=3)
    assert np.array_equal(change_of(plain, jobs), change_of(named, jobs))


def test_one_score_is_the_log_odds_of_two_labels():
    data = dataset("features", (6,), classes=2)
    learner = learner_of(lambda: nn.Linear(6, 1), data)
    params = np.float32([0, 0, 0, 0, 0, 0, np.log(3)])
    scores = learner.evaluate(params, "test", np.arange(1), np.full(1, 32))
    ones = data.splits["test"].y[:23].mean()
    assert scores.columns["accuracy"] == pytest.approx(ones)
    assert scores.columns["loss"] == pytest.approx(-ones * np.log(0.75) - (1 - ones) * np.log(0.25))


def test_predicting_the_unknown_word_is_wrong():
    data = dataset("features", (6,), sizes=[40])
    params, asked = np.float32([0] * 30 + [0, 1, 0, 0, 0]), ("test", np.arange(1), np.full(1, 32))
    for unknown, expected in ((None, (data.splits["test"].y == 1).mean()), (1, 0)):
        learner = learner_of(lambda: nn.Linear(6, 5), replace(data, unknown=unknown))
        assert learner.evaluate(params, *asked).columns["accuracy"] == pytest.approx(expected)


def test_evaluation_takes_evenly_spaced_samples_up_to_its_limit():
    data = dataset("numbers", (1,), sizes=[2, 9])
    learner = learner_of(lambda: nn.Linear(1, 1), data, evaluation={"max_samples": 3})
    scores = learner.evaluate(np.zeros(2, np.float32), "test", np.arange(2), np.full(2, 32))
    squares = data.splits["test"].y ** 2
    assert scores.columns["samples"].tolist() == [2, 3]
    assert scores.columns["loss"] == pytest.approx([squares[:2].mean(), squares[[2, 5, 8]].mean()])


def broken():
    raise KeyError("width")


class Pair(nn.Linear):
    def forward(self, x):
        return super().forward(x), x


@pytest.mark.filterwarnings("ignore:`torch.jit")
@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (broken, r"broken failed while it was built, with KeyError: 'width' \(.*, line \d+\)"),
        (lambda: 3, "returned int. Return a torch.nn.Module"),
        (lambda width: None, "asks for 'width'"),
        (lambda: nn.ReLU(), "nothing to train"),
        (lambda: nn.Linear(6, 5).half(), "torch.float16"),
        (lambda: nn.Linear(7, 5), r"on samples of shape \(6,\), with RuntimeError"),
        (lambda: nn.Linear(6, 4), r"returns shape \(7, 4\).*shape \(7, 5\).*from 0 to 4"),
        (lambda: torch.jit.trace(nn.Linear(6, 5), torch.ones(6)), "holds TorchScript"),
        (lambda: Pair(6, 5), "returns a tuple"),
        ("femnist-cnn", r"shape \(6,\).*reads grey images of 28 × 28"),
    ],
)
def test_a_model_that_cannot_work_is_refused_with_the_cause(kind, message):
    with pytest.raises(InputError, match=f"model.kind: .*{message}"):
        describe(settings(kind), FEATURES, timing_only=False)


def test_the_lms_stream_is_refused():
    with pytest.raises(InputError, match=r'only model\.kind "lms" can train'):
        describe(settings(mlp(), data={"kind": "gaussian"}), FEATURES, timing_only=False)


def test_a_token_outside_the_embedding_is_found_before_training():
    data = replace(dataset("tokens", (1,)), vocabulary=9)
    with pytest.raises(InputError, match="index out of range"):
        describe(settings(lambda: nn.Sequential(nn.Embedding(5, 5), nn.Flatten())), data, False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_refused():
    with pytest.raises(InputError, match="finds no GPU"):
        describe(settings(mlp(), training={"device": "cuda"}), FEATURES, timing_only=False)


class Fussy(nn.Linear):
    def forward(self, x):
        if len(x) == 5:
            raise ValueError("five is too many")
        return super().forward(x)


def test_a_failure_in_mid_round_stops_every_thread_and_names_the_cause():
    learner = learner_of(lambda: Fussy(6, 5), FEATURES, "plain", threads=3)
    with pytest.raises(InputError, match="failed in training, with ValueError: five is too many"):
        change_of(learner)


def test_a_module_beside_the_scenario_learns_and_costs_the_same_when_only_timed(tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def build(shape, classes):\n"
        "    hidden = nn.Linear(shape[0], 16), nn.ReLU(), nn.Dropout(0.1)\n"
        "    return nn.Sequential(*hidden, nn.Linear(16, classes))\n"
    )
    (tmp_path / "own.toml").write_text(
        'rounds = 10\ndata = { kind = "synthetic", clients = 20 }\nmodel.kind = "net:build"\n'
        "training = { learning_rate = 0.1, max_samples = 40 }\nprecision.bits = 8\n"
    )
    trained, timed = (
        hetersim.run(tmp_path / "own.toml", jobs=1, timing_only=t) for t in (False, True)
    )
    assert trained.tasks.equals(timed.tasks)
    assert set(trained.tasks.bytes_up) == {(960 + 8) + (80 + 8) + 4 * (16 + 5)}
    losses = trained.evals.query("split == 'test'").loss
    assert losses.iloc[-1] < 0.8 * losses.iloc[0]
