"""Every combination works or is refused, and what holds whatever the policy."""

import itertools

import numpy as np
import pytest
from policy_support import BY_CLASS, simulate

from hetersim import InputError
from hetersim.experiment.inputs import prepare
from hetersim.scenario.schema.rounds import ADAPTIVE_POLICIES, RULES, SELECTORS

from support import scenario, write_csv

PRECISIONS = [{"bits": 8}, BY_CLASS, *({"policy": name} for name in ADAPTIVE_POLICIES)]
LEARNERS = {
    "logistic": {},
    "timing": {"timing_only": True},
    "lms": {"data": {"kind": "gaussian", "clients": 12, "features": 4}, "model": {"kind": "lms"}},
    "lms-trials": {
        "data": {"kind": "gaussian", "clients": 12, "features": 4},
        "model": {"kind": "lms", "trials": 2},
    },
}


class Counting:
    """A policy whose answers depend on how often it has been asked."""

    asked = 0

    def bits(self, devices, view):
        self.asked += 1
        return 4 + self.asked


class Momentum:
    velocity = 0

    def step(self, params, sums):
        self.velocity = 0.9 * self.velocity + sums.change
        return params + self.velocity


STATEFUL = {
    **{name: {"round": {"selector": name}} for name in SELECTORS},
    **{name: {"precision": {"policy": name}} for name in ADAPTIVE_POLICIES},
    **{name: {"aggregation": {"rule": name}} for name in RULES[1:]},
    "quantile": {"round": {"deadline_quantile": 0.7}},
    "own": {"precision": {"policy": Counting}, "aggregation": {"rule": Momentum}},
}


def with_defaults(sections):
    settings = {"select": 8, "deadline_s": 20, "update_fraction": 0.5} | sections.get("round", {})
    return {"rounds": 24} | sections | {"round": settings}


@pytest.mark.parametrize("mode", ["sync", "buffered"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_combination_works_or_is_refused_with_its_reason(learner, mode):
    for selector, precision, rule in itertools.product(SELECTORS, PRECISIONS, RULES):
        reads_losses = selector in ("oort", "power-of-choice")
        timed = selector == "fedcs" or precision.get("policy") in ADAPTIVE_POLICIES
        reasons = {
            "timing-only run trains nothing": learner == "timing" and reads_losses,
            "model.trials = 1": learner == "lms-trials" and (reads_losses or rule == "q-fedavg"),
            "in buffered mode tasks have none": mode == "buffered" and timed,
        }
        sections = LEARNERS[learner] | {
            "rounds": 2,
            "round": {"select": 4, "deadline_s": 3000, "mode": mode, "selector": selector},
            "precision": precision,
            "aggregation": {"rule": rule},
        }
        if reason := next((text for text, holds in reasons.items() if holds), None):
            timing_only = sections.pop("timing_only", False)
            with pytest.raises(InputError, match=reason):
                prepare(scenario(**sections), timing_only)
        else:
            digest = simulate(**sections).digest
            assert (digest.metrics["commit_rate"], digest.diverged_round) == (1, None)


def test_neural_models_work_with_every_part():
    nn = pytest.importorskip("torch.nn")

    def build(*_):
        return nn.Sequential(nn.Linear(60, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 5))

    profiles = {"M": {"batch_s": 0.1}}
    common = {"model": {"kind": build}, "fleet": {"classes": {"M": 1.0}, "profiles": profiles}}
    policies = ["deadline", "learned", "client", "oracle"]
    settings = [
        {
            "round": {"selector": selector},
            "precision": {"policy": policy},
            "aggregation": {"rule": rule},
        }
        for selector, policy, rule in zip(SELECTORS, policies, RULES, strict=True)
    ]
    settings += [
        {
            "round": {"mode": "buffered", "buffer": 2, "selector": "oort"},
            "aggregation": {"rule": rule},
        }
        for rule in RULES
    ]
    for sections in settings:
        tables = simulate(
            **with_defaults(sections | common) | {"rounds": 3, "training": {"max_samples": 20}}
        )
        assert tables.digest.metrics["commit_rate"] == 1
        assert np.isfinite(tables.digest.metrics["loss"])


BUFFERED = {"mode": "buffered", "deadline_s": 9}


@pytest.mark.parametrize(
    ("sections", "timing_only", "reason"),
    [
        ({"precision": {"policy": "by-class", "bits": {"le": 8}}}, True, "Did you mean 'LE'"),
        ({"precision": {"policy": "by-class", "bits": {"LE": 8}}}, True, "'M' has no width"),
        (
            {
                "precision": {"policy": "client", "min_bits": 9},
                "fleet": {"profiles": {"M": {"widths": [8]}}},
            },
            True,
            "'M' supports at most 8 bits",
        ),
        ({"fleet": {"profiles": {"le": {"batch_s": 1}}}}, True, "class 'le'. Did you mean 'LE'"),
        ({"stop": {"accuracy": 0.5}}, True, "timing-only run has no accuracy"),
        ({"stop": {"accuracy": 0.5}} | LEARNERS["lms"], False, "has no accuracy"),
        ({"round": BUFFERED, "training": {"partial_work": True}}, True, "partial_work works with"),
        ({"round": BUFFERED | {"deadline_quantile": 0.9}}, True, "deadline_quantile works with"),
        ({"round": BUFFERED, "aggregation": {"secure": True}}, True, "has no cohorts"),
        ({"round": {"deadline_quantile": 0.9}}, True, "needs a longest deadline"),
        (
            {
                "round": {"deadline_s": 9, "deadline_quantile": 0.9},
                "precision": {"policy": "learned"},
            },
            True,
            "chase the other",
        ),
        ({"precision": {"policy": "oracle"}, "server": {"up_mbps": 9}}, True, "limited server"),
    ],
)
def test_refusals(sections, timing_only, reason):
    with pytest.raises(InputError, match=reason):
        prepare(scenario(**sections), timing_only)


@pytest.mark.parametrize(
    ("sections", "note"),
    [
        ({"round": {"buffer": 5}}, 'round.buffer has no effect where round.mode is "sync"'),
        ({"round": BUFFERED | {"over_selection": 2}}, "round.over_selection has no effect"),
        ({"fleet": {"profiles": {"tablet": {}}}}, "fleet.profiles.tablet has no effect"),
        ({"fleet": {"diurnal": {"days": 2}}}, "fleet.diurnal has no effect"),
        ({"aggregation": {"q": 2}}, "aggregation.q has no effect"),
        ({"precision": {"min_bits": 8}}, "precision.min_bits has no effect"),
        ({"precision": {"policy": "deadline"}}, "has no time to save"),
        ({"training": {"partial_work": True}}, "training.partial_work has no effect"),
    ],
)
def test_keys_without_effect_are_named(sections, note):
    [given] = prepare(scenario(**sections), True).notes
    assert note in given


@pytest.mark.parametrize("name", STATEFUL)
def test_a_checkpoint_changes_nothing(name):
    whole, resumed = (simulate(checkpoint_at=at, **with_defaults(STATEFUL[name])) for at in (0, 11))
    assert whole.tasks.equals(resumed.tasks)
    assert whole.evals.equals(resumed.evals)
    assert np.array_equal(whole.params, resumed.params)


@pytest.mark.parametrize("name", [*ADAPTIVE_POLICIES, "oort", "own"])
def test_evaluating_at_device_widths_changes_nothing_else(name):
    plain, narrow = (
        simulate(evaluation=evaluation, **with_defaults(STATEFUL[name]))
        for evaluation in ({"every": 24}, {"every": 1, "precision": "device"})
    )
    assert plain.tasks.equals(narrow.tasks)
    assert np.array_equal(plain.params, narrow.params)
    assert (plain.digest.metrics["loss"] == narrow.digest.metrics["loss"]) == (name == "oort")


@pytest.mark.parametrize("name", [*ADAPTIVE_POLICIES, "fedcs", "quantile", "q-fedavg"])
def test_timing_only_runs_give_the_same_tasks(name):
    full, timing = (
        simulate(timing_only=only, **with_defaults(STATEFUL[name])) for only in (False, True)
    )
    assert full.tasks.equals(timing.tasks)
    assert full.rounds.equals(timing.rounds)


@pytest.mark.parametrize("name", [*SELECTORS, *ADAPTIVE_POLICIES, "quantile"])
def test_only_the_oracle_decides_by_the_future(tmp_path, name):
    def tables(rates, change_s):
        rows = [(k, 0, 0.002 * (k + 1), 0.002 * (k + 1)) for k in range(8)]
        rows += [(k, change_s, rates, rates) for k in range(8)]
        file = write_csv(tmp_path / f"{rates}.csv", "trace,time_s,down_mbps,up_mbps", rows)
        fleet = {"links": file | {"assign": "in-order", "period_s": 1e6}}
        return simulate(fleet=fleet, **with_defaults(STATEFUL[name]) | {"rounds": 8})

    change_s = tables(1.0, 9e5).tasks.start_s.max() + 0.001
    fast, slow = tables(100.0, change_s), tables(1e-5, change_s)
    decisions = ["round", "device", "bits", "start_s"]
    assert fast.tasks[decisions].equals(slow.tasks[decisions]) == (name != "oracle")
    assert fast.rounds.deadline_s.equals(slow.rounds.deadline_s)
    assert not fast.tasks.outcome.equals(slow.tasks.outcome)
