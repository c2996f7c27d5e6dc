"""`check` and `plan`, from Python and from the command line."""

import math
import tomllib

import pytest
from policy_support import on_time, steady_fleet
from typer.testing import CliRunner

import hetersim
from hetersim import InputError
from hetersim.cli import app
from hetersim.experiment import prediction

from support import run


def steady(folder, batch_s, **sections):
    return {
        "rounds": 20,
        "data": {"kind": "counts", "clients": len(batch_s), "samples": 10},
        "model": {"kind": "sized", "parameters": 1000},
        "fleet": steady_fleet(folder, batch_s),
    } | sections


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    return result.exit_code, " ".join(result.output.split())


def test_check_predicts_a_hand_worked_fleet(tmp_path):
    variants = {"strict": {}, "lenient": {"round.update_fraction": 0.7, "stop.commits": 5}}
    document = steady(tmp_path, [1, 2, 3, 20], round={"deadline_s": 10}, variants=variants)
    strict, lenient = hetersim.check(document, {"rounds": 1_000_000}).predictions
    assert (strict.success_by_class, strict.commit_rate) == ({"M": 0.75}, 0)
    assert (strict.rounds, strict.time_s) == (1_000_000, 30_000_000)
    assert (lenient.commit_rate, lenient.rounds, lenient.time_s) == (1, 5, 150)


@pytest.mark.parametrize("selector", ["random", "fedcs"])
def test_check_agrees_with_other_seeds(selector):
    document = {
        "rounds": 200,
        "data": {"kind": "synthetic", "clients": 2000},
        "model": {"kind": "logistic"},
        "round": {"select": 50, "deadline_s": 23, "selector": selector},
    }
    forecast = hetersim.check(document)
    [predicted] = forecast.predictions
    actual = run(True, **document | {"seeds": [7]}).summary
    actual = actual.set_index("metric")["mean"]
    assert predicted.success_by_class["LE"] == pytest.approx(actual["success_rate/LE"], abs=0.03)
    assert predicted.commit_rate == pytest.approx(actual["commit_rate"], abs=0.08)
    assert 0 < forecast.run_s < math.inf
    assert forecast.disk_bytes > 0


@pytest.mark.parametrize("affordable", [True, False])
def test_check_trains_for_a_selector_that_reads_losses_if_it_can(monkeypatch, affordable):
    monkeypatch.setattr(prediction, "_AFFORDABLE_S", math.inf if affordable else 0)
    document = {
        "rounds": 20,
        "data": {"kind": "synthetic", "clients": 200},
        "model.kind": "logistic",
    }
    document["round"] = {"select": 10, "deadline_s": 23, "selector": "power-of-choice"}
    forecast = hetersim.check(document)
    actual = run(**document | ({} if affordable else {"round.selector": "random"})).tasks
    assert forecast.predictions[0].success_rate == pytest.approx(on_time(actual))
    assert any("random selection" in note for note in forecast.notes) != affordable


def test_check_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, text = invoke("check", "aqfl-celeba", "--set", "rounds=20", "--set", "seeds=[0]")
    assert status == 0
    assert "holds for run --timing-only" in text
    assert "DH+AQFL" in text
    assert not list(tmp_path.iterdir())
    status, text = invoke("check", "aqfl-celeba", "--set", "round.selector=ort")
    assert status == 2
    assert "Did you mean 'oort'" in text


@pytest.fixture
def brief(monkeypatch):
    """A fleet with no spread shows all it has in a few rounds."""
    for name in ("_SEARCH_TASKS", "_CONFIRM_TASKS"):
        monkeypatch.setattr(f"hetersim.experiment.plan.{name}", 1)


def test_plan_finds_the_hand_worked_deadlines(tmp_path, brief):
    plan = hetersim.plan(steady(tmp_path, [5, 10, 15, 30]), aggregated=1)
    deadlines = {each.precision.get("bits"): each.deadline_s for each in plan.options}
    for bits, needed_s in {32: 30, 16: 20, 8: 12, None: 12}.items():
        assert needed_s <= deadlines[bits] <= 1.03 * needed_s
    # The `deadline` policy is as quick as 8 bits for all, and gives the quick devices more.
    assert plan.pick.precision["policy"] == "deadline"
    assert plan.pick.mean_bits > 16
    as_picked, needed = plan.without_speedup
    assert not as_picked.meets_goal
    assert needed.deadline_s == pytest.approx(30, rel=0.03)


def test_plan_follows_the_floor_the_limit_and_the_preference(tmp_path, brief):
    document = steady(tmp_path, [5, 10, 15, 30], round={"profile_noise": 0.0})
    assert hetersim.plan(document, aggregated=1, prefer="energy").pick.mean_bits == 8
    assert hetersim.plan(document, aggregated=1, prefer="energy", min_bits=16).pick.mean_bits == 16
    pick = hetersim.plan(document, aggregated=1, prefer="bits", max_deadline_s=25).pick
    assert (pick.deadline_s, pick.mean_bits) == (25, 28)


def test_plan_over_selects_where_that_shortens_rounds(tmp_path):
    document = steady(tmp_path, [1] * 60, round={"select": 10, "update_fraction": 1.0})
    goal = {"aggregated": 0.45, "commit_rate": 0.9, "min_bits": 32}
    pick = hetersim.plan(document, {"fleet.failure_rate": 0.1}, **goal).pick
    assert pick.over_selection > 1
    assert pick.commit_rate >= 0.9


def test_a_written_plan_meets_its_goal_when_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = tmp_path / "aqfl-femnist-planned.toml"
    earlier.write_text("edited")
    status, text = invoke("plan", "aqfl-femnist", "--set", "rounds=200")
    assert status == 0
    assert all(
        words in text for words in ("fresh seeds 5", "no speed-up", "Accuracy was not checked")
    )
    assert earlier.read_text() == "edited"
    written = tomllib.loads((tmp_path / "aqfl-femnist-planned-2.toml").read_text())
    results = run(True, **written)
    shares = results.summary.set_index("metric")["mean"].filter(like="aggregated_rate/")
    assert len(shares) == 3
    assert shares.min() >= 0.945
    assert results.tasks.bits.min() >= 8
    assert invoke("plan", "aqfl-femnist", "--out", earlier)[0] == 2


def test_an_unreachable_goal_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, text = invoke("plan", "aqfl-celeba", "--set", "fleet.failure_rate=0.1")
    assert status == 1
    assert "unreachable" in text
    assert "devices that drop out" in text
    assert "--max-deadline-s" not in text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"aggregated": 95}, "such as 0.95"),
        ({"prefer": "energie"}, "Did you mean 'energy'"),
        ({"min_bits": 1}, "from 2 to 32"),
        ({"max_deadline_s": math.nan}, "seconds above 0"),
        ({"variant": "dh"}, "Did you mean 'DH'"),
        ({"overrides": {"round.mode": "buffered"}}, "in buffered mode"),
        ({"overrides": {"round.selector": "oort"}}, "reads losses"),
    ],
)
def test_plan_refuses_bad_input(arguments, reason):
    with pytest.raises(InputError, match=reason):
        hetersim.plan("aqfl-synthetic", **arguments)
