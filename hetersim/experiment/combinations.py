"""Settings that cannot work together are refused, and those that have no effect are named."""

import math
from collections.abc import Iterator, Sequence

from hetersim.data.dataset import Dataset
from hetersim.errors import InputError, did_you_mean
from hetersim.fleet.classes import DeviceClass, bundled_classes, known_classes
from hetersim.learning.own_rule import rule_of
from hetersim.plugins import name_of
from hetersim.policies.choose import needs_of, precision_needs, selector_of
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.base import Section
from hetersim.scenario.schema.choice import is_plugin
from hetersim.scenario.schema.fleet import Diurnal
from hetersim.scenario.schema.rounds import ADAPTIVE_POLICIES


def _policy_needs(scenario: Scenario) -> dict[str, frozenset[str]]:
    """What the selector and the precision policy need, by the words that name them."""
    return {
        f'round.selector "{name_of(scenario.round.selector)}"': needs_of(selector_of(scenario)),
        f'precision.policy "{name_of(scenario.precision.policy)}"': precision_needs(scenario),
    }


def check_combination(
    scenario: Scenario, data: Dataset, classes: Sequence[DeviceClass], timing_only: bool
) -> tuple[str, ...]:
    """Raise `InputError` for the first conflict, or else give the notes."""
    needs = _policy_needs(scenario)
    for conflict in (
        *_of_profiles(scenario, classes),
        *_of_widths(scenario, classes),
        *_of_learning(scenario, data, needs, timing_only),
        *_of_time(scenario, needs),
    ):
        raise InputError(conflict)
    return (*_idle_keys(scenario), *_idle_fleet(scenario, classes), *_without_deadline(scenario))


def _of_profiles(scenario: Scenario, classes: Sequence[DeviceClass]) -> Iterator[str]:
    present = {each.name.casefold(): each.name for each in classes}
    for name in _unused_profiles(scenario, classes):
        if meant := present.get(name.casefold()):
            yield f"fleet.profiles: no device is of class {name!r}. Did you mean {meant!r}?"


def _unused_profiles(scenario: Scenario, classes: Sequence[DeviceClass]) -> list[str]:
    """The classes that the scenario adds, and that no device has."""
    expected = {*bundled_classes(), *(each.name for each in classes)}
    return [name for name in scenario.fleet.profiles if name not in expected]


def _of_widths(scenario: Scenario, classes: Sequence[DeviceClass]) -> Iterator[str]:
    bits, floor = scenario.precision.bits, scenario.precision.min_bits
    if scenario.precision.policy == "by-class" and isinstance(bits, dict):
        present = [each.name for each in classes]
        known = [*present, *known_classes(scenario)]
        for name in (name for name in bits if name not in known):
            yield f"precision.bits: there is no class {name!r}. {did_you_mean(name, known)}"
        for name in (name for name in present if name not in bits):
            yield f"precision.bits: class {name!r} has no width. Give it one."
    if scenario.precision.policy in ADAPTIVE_POLICIES:
        for each in (each for each in classes if each.widths[-1] < floor):
            yield (
                f"precision.min_bits is {floor}, but class {each.name!r} supports at most "
                f"{each.widths[-1]} bits. Lower it, or add to fleet.profiles.{each.name}.widths."
            )


def _of_learning(
    scenario: Scenario, data: Dataset, needs: dict[str, frozenset[str]], timing_only: bool
) -> Iterator[str]:
    rule = {f'aggregation.rule "{name_of(scenario.aggregation.rule)}"': rule_of(scenario).needs}
    if timing_only:
        for part in (part for part in needs if "losses" in needs[part]):
            yield (
                f"{part} reads losses, and a timing-only run trains nothing. "
                "Train a real model, or choose one that does not read them."
            )
    elif scenario.model.trials > 1:
        for part in (part for part, its in (needs | rule).items() if its & {"losses", "norms"}):
            yield (
                f"{part} acts on single devices' results, which differ between trials that share "
                "one schedule. Set model.trials = 1, and list several seeds."
            )
    if scenario.stop.accuracy is not None and (timing_only or data.classes is None):
        run = "a timing-only run" if timing_only else "a model that predicts numbers"
        yield f"stop.accuracy: {run} has no accuracy. Use stop.commits or stop.time_s instead."


def _of_time(scenario: Scenario, needs: dict[str, frozenset[str]]) -> Iterator[str]:
    settings, server = scenario.round, scenario.server
    if settings.mode == "buffered":
        timed = [part for part in needs if needs[part] & {"deadline", "oracle"}]
        timed += ["training.partial_work"] * scenario.training.partial_work
        timed += ["round.deadline_quantile"] * (settings.deadline_quantile is not None)
        for part in timed:
            yield (
                f"{part} works with a task's deadline, and in buffered mode tasks have none. "
                'Change it, or set round.mode = "sync".'
            )
        if scenario.aggregation.secure:
            yield (
                "aggregation.secure agrees keys and a width within a cohort, and buffered mode "
                'has no cohorts. Remove it, or set round.mode = "sync".'
            )
    if settings.deadline_quantile is not None:
        if math.isinf(settings.deadline_s):
            yield (
                "round.deadline_quantile needs a longest deadline, since drop-outs would "
                "otherwise stretch it for ever. Set round.deadline_s."
            )
        if scenario.precision.policy in ADAPTIVE_POLICIES:
            yield (
                f'precision.policy "{scenario.precision.policy}" fits times to the deadline and '
                "round.deadline_quantile fits the deadline to the times, so each would chase the "
                "other. Keep one of them."
            )
    if math.isfinite(min(server.down_mbps, server.up_mbps)):
        for part in (part for part in needs if "oracle" in needs[part]):
            yield (
                f"{part} foresees one task at a time, but on a limited server each task's time "
                'depends on the others. Remove the server\'s limits, or use "deadline".'
            )


def _idle_keys(scenario: Scenario) -> Iterator[str]:
    settings, precision, aggregation = scenario.round, scenario.precision, scenario.aggregation
    mode = f'round.mode is "{settings.mode}"'
    selector = f'round.selector is "{name_of(settings.selector)}"'
    policy = f'precision.policy is "{name_of(precision.policy)}"'
    rule = f'aggregation.rule is "{name_of(aggregation.rule)}"'
    if settings.mode == "sync":
        yield from _idle(settings, mode, "concurrency", "buffer")
        yield from _idle(aggregation, mode, "staleness_exponent")
    else:
        yield from _idle(settings, mode, "over_selection", "update_fraction", "min_selected")
    if settings.selector == "random" or is_plugin(settings.selector):
        yield from _idle(settings, selector, "poll")
    yield from _idle(precision, policy, "min_bits" if precision.is_static else "bits")
    if precision.policy not in ("deadline", "learned", "client"):
        yield from _idle(precision, policy, "confidence")
    if aggregation.rule not in ("fedadam", "fedyogi"):
        yield from _idle(aggregation, rule, "beta1", "beta2", "tau")
    if aggregation.rule != "q-fedavg":
        yield from _idle(aggregation, rule, "q")


def _idle_fleet(scenario: Scenario, classes: Sequence[DeviceClass]) -> Iterator[str]:
    fleet = scenario.fleet
    for name in _unused_profiles(scenario, classes):
        yield f"fleet.profiles.{name} has no effect where no device is of that class."
    if fleet.availability != "diurnal" and fleet.diurnal != Diurnal():
        yield 'fleet.diurnal has no effect where fleet.availability is not "diurnal".'


def _idle(section: Section, where: str, *names: str) -> Iterator[str]:
    kind = type(section)
    for name in names:
        if getattr(section, name) != kind.model_fields[name].default:
            yield f"{kind.__name__.lower()}.{name} has no effect where {where}."


def _without_deadline(scenario: Scenario) -> Iterator[str]:
    if math.isinf(scenario.round.deadline_s):
        if (policy := scenario.precision.policy) in ADAPTIVE_POLICIES:
            yield f'Where round.deadline_s is inf, precision.policy "{policy}" has no time to save.'
        if scenario.training.partial_work:
            yield "training.partial_work has no effect where round.deadline_s is inf."
