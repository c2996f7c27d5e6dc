"""Users' own selectors, precision policies and rules, and what they are shown."""

import numpy as np
import pytest
from policy_support import by_device, simulate, timed

import hetersim
from hetersim import InputError

from support import write_csv

PARTS = """
import numpy as np

class InTurn:
    def __init__(self):
        self.rounds = 0

    def select(self, candidates, count, view):
        return [(self.rounds * count + k) % 20 for k in range(count)]

    def observe(self, reports):
        self.rounds += 1

def by_parity(devices, view):
    return np.where(devices.ids % 2, 8, 16)

def frozen(params, sums):
    return params
"""


def test_parts_are_found_beside_the_scenario(tmp_path):
    (tmp_path / "mine.py").write_text(PARTS)
    (tmp_path / "own.toml").write_text(
        'rounds = 3\nseeds = [0, 1]\ndata = {kind = "synthetic", clients = 20}\n'
        'model.kind = "logistic"\nround = {select = 4, selector = "mine:InTurn"}\n'
        'precision.policy = "mine:by_parity"\naggregation.rule = "mine:frozen"\n'
    )
    results = hetersim.run(tmp_path / "own.toml", jobs=1, quiet=True)
    assert results.tasks.device.tolist() == 2 * list(range(12))
    assert results.tasks.bits.tolist() == 12 * [16, 8]
    assert set(results.evals.query("split == 'test'").groupby("seed").loss.nunique()) == {1}


def test_own_versions_of_the_defaults_give_the_same_run():
    class BySamples:
        def weights(self, jobs, losses):
            return 3.0 * jobs.samples

    own = simulate(
        rounds=5,
        round={"select": 5, "selector": lambda candidates, count, view: candidates.draw(count)},
        precision={"policy": lambda devices, view: 8},
        aggregation={"rule": BySamples()},
    )
    default = simulate(rounds=5, round={"select": 5}, precision={"bits": 8})
    assert own.tasks.equals(default.tasks)
    assert own.params == pytest.approx(default.params)


def listening(heard, needs=()):
    class Listener:
        def bits(self, devices, view):
            return 32

        def observe(self, reports):
            heard.append(reports)

    Listener.needs = needs
    return {"policy": Listener}


def test_late_and_offline_tasks_look_alike(tmp_path):
    rows = [(0, 0, 100), (1, 0, 100), (2, 0, 21), (2, 99, 100)]
    file = write_csv(tmp_path / "online.csv", "trace,start_s,end_s", rows)
    sections = {"round": {"deadline_s": 10}, "fleet": {"availability": file}}
    tasks = timed(tmp_path, [4, 15, 4], precision=listening(heard := []), **sections).tasks
    assert by_device(tasks, "outcome") == ["discarded", "late", "offline"]
    order = np.argsort(heard[0].ids)
    assert heard[0].arrived[order].tolist() == [True, False, False]
    assert heard[0].elapsed_s[order] == pytest.approx([4, 10, 10])
    assert np.isnan(heard[0].stage_s[order[1:]]).all()


def test_on_time_tasks_report_losses_even_in_a_failed_round():
    def losses(update_fraction, outcome):
        settings = {"deadline_s": 15, "update_fraction": update_fraction}
        tables = simulate(rounds=1, round=settings, precision=listening(heard := [], {"losses"}))
        assert tables.rounds.outcome[0] == outcome
        assert np.array_equal(np.isfinite(heard[0].loss), heard[0].arrived)
        return heard[0].loss

    assert np.array_equal(losses(1.0, "failed"), losses(0.0, "committed"), equal_nan=True)


def test_reading_losses_without_asking_says_how_to_ask():
    simulate(rounds=1, precision=listening(heard := []))
    with pytest.raises(InputError, match=r'needs = \{"losses"\}'):
        _ = heard[0].loss


def test_only_a_named_oracle_sees_the_future(tmp_path):
    def my_oracle(devices, view):
        return np.where(view.will_be_on_time(devices, np.full((len(devices), 1), 32))[:, 0], 32, 2)

    def sly(devices, view):
        return 32

    my_oracle.needs = sly.needs = {"oracle"}
    tasks = timed(
        tmp_path, [9, 11], round={"deadline_s": 10}, precision={"policy": my_oracle}
    ).tasks
    assert by_device(tasks, "bits") == [32, 2]
    with pytest.raises(InputError, match='name must say "oracle"'):
        timed(tmp_path, [9], precision={"policy": sly})


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ([0, 0], "device 0 more than once"),
        ([1, 7], "device 7, which does not exist"),
        ([-1], "device -1, which does not exist"),
        ([0, 1, 2], "3 devices, not 2"),
        ([3], "device 3, which is offline, busy or has no samples"),
        (None, "returned None"),
        ([0.5], "Return a list or array of device ids"),
        ([True, False], "Return a list or array of device ids"),
        ([[0], [1, 2]], "Return a list or array of device ids"),
    ],
)
def test_a_bad_selection_is_named(tmp_path, answer, complaint):
    def careless(candidates, count, view):
        return answer

    with pytest.raises(InputError, match=f"round.selector: .*careless .*{complaint}"):
        timed(tmp_path, [1] * 4, samples=[1, 1, 1, 0], round={"select": 2, "selector": careless})


def test_a_busy_device_is_a_bad_selection(tmp_path):
    def stubborn(candidates, count, view):
        return [1, 0][:count]

    settings = {"mode": "buffered", "concurrency": 2, "selector": stubborn}
    with pytest.raises(InputError, match="device 1, which is offline, busy"):
        timed(tmp_path, [1, 5, 1], round=settings)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (1, "the width 1"),
        ([8, 33], "the width 33"),
        ([8], "1 widths for 2 devices"),
        (7.5, "returned 7.5"),
        (float("nan"), "returned nan"),
        ("8", "returned '8'"),
    ],
)
def test_a_bad_width_is_named(tmp_path, answer, complaint):
    def careless(devices, view):
        return answer

    with pytest.raises(InputError, match=f"precision.policy: .*careless .*{complaint}"):
        timed(tmp_path, [1, 1], precision={"policy": careless})


class NegativeWeights:
    def weights(self, jobs, losses):
        return -jobs.samples


class NeedsArguments:
    def __init__(self, rate):
        self.rate = rate


class Mistyped:
    needs = ("loss",)


@pytest.mark.parametrize(
    ("sections", "complaint"),
    [
        ({"aggregation": {"rule": NegativeWeights}}, "NegativeWeights gave the weights"),
        ({"aggregation": {"rule": lambda params, sums: None}}, "Return the new parameters"),
        ({"aggregation": {"rule": lambda params: params}}, r"as step\(params, sums\)"),
        ({"aggregation": {"rule": object}}, "has neither step"),
        ({"round": {"selector": NegativeWeights}}, r"no method select\(candidates, count, view\)"),
        ({"round": {"selector": NeedsArguments}}, "cannot be made"),
        ({"precision": {"policy": Mistyped}}, "Did you mean 'losses'"),
    ],
)
def test_a_malformed_part_is_named(sections, complaint):
    with pytest.raises(InputError, match=complaint):
        simulate(rounds=1, **sections)
