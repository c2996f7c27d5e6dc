"""What won, for whom, and how sure that is, in a sentence or two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias

from hetersim.results.groups import Cell, Group, describe_cell
from hetersim.results.intervals import Estimate
from hetersim.results.metrics import METRICS

Cells: TypeAlias = Mapping[Cell, Mapping[str, Group]]

_REACHES = {
    "accuracy": "reaches {} accuracy",
    "success_rate": "has {} of its tasks on time",
    "commit_rate": "commits {} of its rounds",
}
_NO_INTERVAL = "one seed, so no interval"
_NOTABLE_GAP = 0.01
"""A class is named only if it gains or loses a whole point."""


@dataclass(frozen=True)
class Finding:
    sentences: tuple[str, ...]
    groups: tuple[Group, ...] = ()
    """Those that it speaks of, with its subject first."""

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    def __str__(self) -> str:
        return self.text


def find(cells: Cells, metric: str, baseline: str, parents: Mapping[str, str]) -> Finding:
    """The best variant besides the baseline, against its nearest relative and the baseline.

    A group in which any seed diverged is never the winner, since its mean is of survivors.
    """
    groups = [group for cell in cells.values() for group in cell.values()]
    sound = [group for group in groups if group.values(metric) and not group.diverged]
    if (
        groups
        and all(group.mean("commit_rate") == 0 for group in groups)
        and (metric != "success_rate" or not sound)
    ):
        return Finding(("No round committed, so the model never changed.",))
    if not sound:
        return Finding((_nothing_sound(groups),))
    lead = _best_variant([group for group in sound if group.variant != baseline] or sound, metric)
    own = [group for group in sound if group.variant == lead]
    relatives = [parents.get(lead), *(child for child in parents if parents[child] == lead)]
    names = [name for name in (next(filter(None, relatives), None), baseline) if name != lead]
    rivals = [[cells[group.cell].get(name or "") for name in names] for group in own]
    contests = [
        (group, met)
        for group, others in zip(own, rivals, strict=True)
        if (met := [other for other in others if other and group.against(other, metric).seeds])
    ]
    if len(contests) > 1:
        return _across_cells(contests, metric)
    if contests:
        return _in_one_cell(*contests[0], metric, len({group.variant for group in groups}) - 1)
    return _best_cell(own, metric)


def _best_variant(groups: Sequence[Group], metric: str) -> str:
    means: dict[str, list[float]] = {}
    for group in groups:
        means.setdefault(group.variant, []).append(METRICS[metric].better * group.mean(metric))
    return max(means, key=lambda name: (len(means[name]), fmean(means[name])))


def _in_one_cell(group: Group, rivals: Sequence[Group], metric: str, entrants: int) -> Finding:
    subject = group.name + (f", the best of {entrants} alternatives," if entrants > 3 else "")
    gaps = ", and ".join(_gap(group, rival, rival.name, metric) for rival in rivals)
    gaps = gaps.replace(f" ({_NO_INTERVAL}), and ", ", and ") if len(group.runs) == 1 else gaps
    first = f"{subject} {_reaches(group, metric)}{_at(group)}: {gaps}."
    return Finding((first, *_for_whom(group, rivals[0])), (group, *rivals))


def _across_cells(contests: Sequence[tuple[Group, Sequence[Group]]], metric: str) -> Finding:
    name = contests[0][1][0].name
    contests = [(group, rivals) for group, rivals in contests if rivals[0].name == name]
    gaps = [group.against(rivals[0], metric) for group, rivals in contests]
    group, rivals = contests[max(range(len(gaps)), key=lambda index: abs(gaps[index].mean))]
    sure = all(gap.seeds > 1 for gap in gaps)
    ways = [METRICS[metric].better * gap.mean for gap in gaps if gap.excludes_zero or not sure]
    wins, losses = sum(way > 0 for way in ways), sum(way < 0 for way in ways)
    clearly = "clearly " if sure else ""
    worse = f"{clearly}worse in {losses}" if losses else f"never {clearly}worse"
    first = (
        f"In {METRICS[metric].label}, {group.name} is {clearly}better than {name} in "
        f"{wins} of {len(gaps)} settings, and {worse}."
    )
    second = (
        f"The gap is widest{_at(group)}, where it {_reaches(group, metric)}: "
        f"{_gap(group, rivals[0], name, metric)}."
    )
    return Finding((first, second) if any(gap.mean for gap in gaps) else (first,), (group, *rivals))


def _best_cell(groups: Sequence[Group], metric: str) -> Finding:
    """Of one variant that has no other to be compared with."""
    ranked = sorted(groups, key=lambda group: -METRICS[metric].better * group.mean(metric))
    best, worst = ranked[0], ranked[-1]
    if best is worst:
        interval = _interval(best.estimate(metric), metric, signed=False)
        first = f"{best.name} {_reaches(best, metric)}{_at(best)} ({interval})."
        return Finding((first, *_worst_class(best)), (best,))
    gap = _gap(best, worst, f"the worst, {describe_cell(worst.cell)}", metric)
    first = f"The best of {len(groups)} settings is {describe_cell(best.cell)}."
    return Finding((first, f"There {best.name} {_reaches(best, metric)}: {gap}."), (best, worst))


def _nothing_sound(groups: Sequence[Group]) -> str:
    if not groups:
        return "No run finished."
    if any(group.diverged for group in groups):
        every = "Every run" if not any(group.finished for group in groups) else "Some runs"
        return f"{every} diverged, and no variant is left with a result for all its seeds."
    return "No run has a result to compare."


def _reaches(group: Group, metric: str) -> str:
    phrase = _REACHES.get(metric, f"settles at {{}} {METRICS[metric].label}")
    return phrase.format(METRICS[metric].unit().text(group.mean(metric)))


def _at(group: Group) -> str:
    return f" at {describe_cell(group.cell)}" if group.cell else ""


def _gap(group: Group, other: Group, name: str, metric: str) -> str:
    gap = group.against(other, metric)
    if not gap.seeds:
        return f"it shares no seed with {name}"
    if gap.mean == 0 and not gap.half_width > 0:
        return f"the same as {name}"
    unit = METRICS[metric].unit().for_differences()
    extra = unit.extra_decimals(gap)
    if gap.seeds > 1 and not gap.excludes_zero:
        text = unit.text(gap.mean, extra, signed=True)
        return f"not clearly different from {name} ({text}; {_interval(gap, metric, signed=True)})"
    way = "above" if gap.mean > 0 else "below"
    size = gap._replace(mean=abs(gap.mean))
    return f"{unit.text(size.mean, extra)} {way} {name} ({_interval(size, metric, signed=False)})"


def _interval(estimate: Estimate, metric: str, signed: bool) -> str:
    if estimate.seeds < 2:
        return _NO_INTERVAL
    unit = METRICS[metric].unit()
    extra = unit.extra_decimals(estimate)
    low, high = (unit.number(end, extra, signed) for end in (estimate.low, estimate.high))
    return f"95% interval {low} to {high}"


def by_class(group: Group, metric: str) -> dict[str, float]:
    """The metric's mean in each class of device."""
    names = (name for run in group.finished for name in run.digest.metrics)
    prefix = f"{metric}/"
    keys = dict.fromkeys(name for name in names if name.startswith(prefix))
    means = {key.removeprefix(prefix): group.mean(key) for key in keys}
    return {name: mean for name, mean in means.items() if math.isfinite(mean)}


def _for_whom(group: Group, other: Group) -> list[str]:
    """The class whose lot differs most: in being on time, or failing that in accuracy."""
    for metric, lot in (("success_rate", "of their tasks are on time"), ("accuracy", "accuracy")):
        own, theirs = by_class(group, metric), by_class(other, metric)
        gaps = {name: abs(own[name] - theirs[name]) for name in own if name in theirs}
        if len(gaps) > 1 and max(gaps.values()) >= _NOTABLE_GAP:
            name = max(gaps, key=gaps.__getitem__)
            return [
                f"The change is largest for {name} devices: {own[name]:.1%} {lot}, "
                f"against {theirs[name]:.1%} under {other.name}."
            ]
    return _worst_class(group)


def _worst_class(group: Group) -> list[str]:
    rates = by_class(group, "success_rate")
    if len(rates) > 1 and max(rates.values()) - min(rates.values()) >= _NOTABLE_GAP:
        name = min(rates, key=rates.__getitem__)
        return [f"{name} devices fare worst, with {rates[name]:.1%} of their tasks on time."]
    if group.values("worst_10"):
        return [f"Its worst tenth of clients average {group.mean('worst_10'):.1%}."]
    return []
