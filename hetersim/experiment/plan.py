"""`hetersim.plan`: the deadline, over-selection and precision that meet a goal."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from hetersim.errors import InputError, did_you_mean
from hetersim.experiment.batch import prepare_study
from hetersim.experiment.pilot import changed, rounds_for
from hetersim.experiment.search import Goal, Option, Search, rounded
from hetersim.scenario.layers import applied, layer_of
from hetersim.scenario.load import Source, load_study
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.choice import is_plugin
from hetersim.scenario.schema.fleet import LinkFile
from hetersim.scenario.study import Study
from hetersim.scenario.values import Table, leaves

_SEARCH_TASKS, _CONFIRM_TASKS, _TRACED_TASKS = 6_000, 30_000, 150_000
"""In one run. A fleet that changes over time is confirmed for longer."""
_FRESH_SEEDS = 3
_STRETCHES = (1.0, 1.03, 1.1, 1.25, 1.6, 3.0)
"""How the deadline is lengthened, each time that fresh seeds miss the goal."""
_NEAR = 0.05
"""Options this close in what is preferred are told apart by their bits, or else their time."""
_COSTS: dict[str, Callable[[Option], float]] = {
    "time": lambda option: option.round_s,
    "energy": lambda option: option.round_energy_j,
    "bits": lambda option: 1 / option.mean_bits,
}


@dataclass(frozen=True)
class Plan:
    name: str
    goal: Goal
    options: tuple[Option, ...]
    """Each precision and over-selection, at the shortest deadline that met the goal if any did."""
    pick: Option | None
    """As it did on fresh seeds. None if the goal cannot be reached."""
    seeds: tuple[int, ...] = ()
    """Those fresh seeds."""
    without_speedup: tuple[Option, Option] | None = None
    """If narrow widths compute no faster: the pick, and the pick at the deadline it then needs."""
    scenario: Table | None = None
    """The pick, ready for `hetersim.run`."""
    notes: tuple[str, ...] = ()
    closest: Option | None = None
    """If there is no pick, what came nearest: on fresh seeds, if anything was tried on them."""


def plan(
    scenario: Source,
    overrides: Mapping[str, Any] | None = None,
    *,
    aggregated: float = 0.95,
    commit_rate: float = 0.0,
    max_deadline_s: float = math.inf,
    min_bits: int = 8,
    prefer: str = "time",
    variant: str | None = None,
) -> Plan:
    """Search deadline, over-selection and precision in timing-only runs. Accuracy is not checked.

    Args:
        scenario: a TOML file, a bundled name or a dict.
        overrides: new values by dotted key.
        aggregated: the least share of every class's updates that must be aggregated.
        commit_rate: the least share of rounds that must commit.
        max_deadline_s: the longest deadline that may be chosen.
        min_bits: the narrowest width that may be chosen.
        prefer: "time" for the shortest rounds, "energy" for the least, or "bits" for the most.
        variant: the variant to start from. Default: the settings that the variants share.

    Raises:
        InputError: for bad input. A goal that cannot be reached gives a plan with no `pick`.
    """
    _check_arguments(aggregated, commit_rate, max_deadline_s, min_bits, prefer)
    goal = Goal(float(aggregated), float(commit_rate), float(max_deadline_s))
    study = load_study(scenario, overrides)
    settings = _starting_point(study, variant)
    base, notes = _timing_scenario(study, settings, int(min_bits))
    search = Search(base, goal, rounds_for(base, _SEARCH_TASKS), study.seeds[:1])
    options = tuple(search.options(int(min_bits)))

    fresh = (seed for seed in itertools.count() if seed not in study.seeds)
    rounds = max(min(base.rounds, rounds_for(base, _confirming_tasks(base))), search.rounds)
    missed = []
    for option in _ranked(options, prefer):
        deadlines = (min(rounded(option.deadline_s * by), goal.max_deadline_s) for by in _STRETCHES)
        for deadline_s in dict.fromkeys(deadlines):
            seeds = tuple(itertools.islice(fresh, _FRESH_SEEDS))
            confirm = replace(search, rounds=rounds, seeds=seeds)
            pick = confirm.measure(option.precision, option.over_selection, deadline_s)
            if pick.meets_goal:
                planned = _document(study, settings, pick)
                doubted = _without_speedup(search, confirm, pick)
                return Plan(study.name, goal, options, pick, seeds, doubted, planned, notes)
            missed.append(pick)
    closest = max(missed or options, key=lambda each: (each.worst_aggregated, each.commit_rate))
    return Plan(study.name, goal, options, None, notes=notes, closest=closest)


def _check_arguments(
    aggregated: Any, commit_rate: Any, max_deadline_s: Any, min_bits: Any, prefer: Any
) -> None:
    def refuse(name: str, value: Any, wanted: str) -> InputError:
        return InputError(f"{name} cannot be {value!r}. Give {wanted}.")

    if not (isinstance(aggregated, Real) and 0 < float(aggregated) <= 1):
        raise refuse("aggregated", aggregated, "a share above 0 and up to 1, such as 0.95")
    if not (isinstance(commit_rate, Real) and 0 <= float(commit_rate) <= 1):
        raise refuse("commit_rate", commit_rate, "a share from 0 to 1, such as 0.99")
    if not (isinstance(max_deadline_s, Real) and float(max_deadline_s) > 0):
        raise refuse("max_deadline_s", max_deadline_s, "seconds above 0")
    if not (isinstance(min_bits, Integral) and 2 <= int(min_bits) <= 32):
        raise refuse("min_bits", min_bits, "a whole width from 2 to 32")
    if str(prefer) not in _COSTS:
        raise InputError(f"prefer cannot be {prefer!r}. {did_you_mean(str(prefer), _COSTS)}")


def _starting_point(study: Study, variant: str | None) -> Table:
    """One variant's settings, without the keys that the plan decides."""
    variants = study.draft.variants
    if variant is not None and variant not in variants:
        hint = did_you_mean(str(variant), variants)
        raise InputError(f"{study.origin}: there is no variant {variant!r}. {hint}")
    if variant is None and len(variants) == 1:
        [variant] = variants
    own = applied(study.draft.base, variants[variant]) if variant else study.draft.base
    decided = {
        "round": dict.fromkeys(("deadline_s", "deadline_quantile", "over_selection")),
        "precision": dict.fromkeys(("policy", "bits", "min_bits", "confidence")),
    }
    return applied(own, layer_of(decided))


def _timing_scenario(
    study: Study, settings: Table, min_bits: int
) -> tuple[Scenario, tuple[str, ...]]:
    adaptive = {
        "precision.policy": "deadline",
        "precision.min_bits": min_bits,
        "round.deadline_s": 1,
    }
    try:
        alone = load_study(settings, {"stop": None} | adaptive)
    except InputError as error:
        problem = str(error).partition(": ")[2]
        raise InputError(
            f"{study.origin}: {problem} Or plan one variant, with --variant."
        ) from None
    scenario = alone.cases[0].scenario
    if scenario.round.mode == "buffered":
        raise InputError(
            f"{study.origin}: plan chooses a deadline for tasks, and in buffered mode they have "
            'none. Set round.mode = "sync".'
        )
    notes = prepare_study(replace(alone, origin=study.origin), timing_only=True)
    if study.draft.sweep:
        notes += ("The sweep is left out of the plan.",)
    if scenario.training.partial_work:
        notes += ("training.partial_work is on, so a shorter deadline also trains fewer batches.",)
    return scenario, (*study.notes, *notes)


def _confirming_tasks(scenario: Scenario) -> int:
    fleet = scenario.fleet
    traced_links = isinstance(fleet.links, LinkFile) and fleet.links.format != "flash"
    changes = traced_links or fleet.compute or fleet.availability != "always"
    return _TRACED_TASKS if changes else _CONFIRM_TASKS


def _ranked(options: Sequence[Option], prefer: str) -> list[Option]:
    cost, tie_break = _COSTS[prefer], _COSTS["time" if prefer == "bits" else "bits"]
    able = [option for option in options if option.meets_goal]
    near = (1 + _NEAR) * min(map(cost, able), default=0)
    return sorted(
        able, key=lambda option: (max(cost(option), near), tie_break(option), cost(option))
    )


def _without_speedup(search: Search, confirm: Search, pick: Option) -> tuple[Option, Option]:
    profiles = {
        name: profile.model_copy(update={"speedup": None})
        for name, profile in search.scenario.fleet.profiles.items()
    }
    slow = changed(search.scenario, precision={"speedup": "none"}, fleet={"profiles": profiles})
    setting = pick.precision, pick.over_selection
    as_picked = replace(confirm, scenario=slow).measure(*setting, pick.deadline_s)
    if as_picked.meets_goal:
        return as_picked, as_picked
    search = replace(search, scenario=slow, goal=replace(search.goal, max_deadline_s=math.inf))
    longest_s = search.ample_deadline(pick.precision)
    return as_picked, search.shortest(*setting, rounded(1.1 * pick.deadline_s), longest_s)


def _document(study: Study, settings: Table, pick: Option) -> Table:
    timing = {"deadline_s": pick.deadline_s, "over_selection": pick.over_selection}
    chosen = applied(settings, layer_of({"round": timing, "precision": pick.precision}))
    if not any(is_plugin(value) for _, value in leaves(chosen)):
        chosen = applied(chosen, {("module_path",): None})
    return {"description": f"The plan for {study.name}", "seeds": list(study.seeds)} | chosen
