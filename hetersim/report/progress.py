"""Figures of how a run goes: its curves, and what it spends to reach a target."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from hetersim.arrays import Array, Floats
from hetersim.errors import InputError, did_you_mean
from hetersim.report.marks import INTERVALS, band, bars, mean_and_margin
from hetersim.report.sheet import Key, Sheet
from hetersim.report.style import GREY, MUTED, Look
from hetersim.report.view import OTHER, Series, View, figure, require, spread
from hetersim.results.groups import Group
from hetersim.results.intervals import estimate
from hetersim.results.metrics import METRICS
from hetersim.results.run import Run
from hetersim.results.target import COSTS, first_reaching, holds

THEORY = Look(MUTED, width=0.6)
_POINTS = 400
_OTHERS = 60
_STRETCHES = 40
"""One round's share of tasks on time is noisy, so rounds are pooled into this many stretches."""
_ROUND_COLUMNS = ("round", "end_s", "outcome", "selected", "late", "offline", "surplus")
_SPENT = ("bytes", "energy_j")


class Curve(NamedTuple):
    x: Floats
    mean: Floats
    margin: Floats


@figure
def curves(view: View, x: str = "round", metrics: Sequence[str] | None = None) -> Sheet:
    """Learning, fairness and tasks on time, against a round, commits, time, bytes or energy."""
    if x not in COSTS:
        raise InputError(f"Curves cannot be drawn against {x!r}. {did_you_mean(x, COSTS)}")
    for metric in set(metrics or ()) - set(METRICS):
        raise InputError(f"There is no curve of {metric!r}. {did_you_mean(metric, METRICS)}")
    shown = [Series("", group, OTHER) for group in spread(view.others, _OTHERS)] + view.series
    found = {
        metric: [(each, curve) for each in shown if (curve := _curve(view, each.group, x, metric))]
        for metric in metrics or _default_metrics(view, x)
    }
    found = {
        metric: lines for metric, lines in found.items() if any(len(c.x) > 1 for _, c in lines)
    }
    require(view, found, f"curves against {METRICS[x].label}")
    keys = view.keys() + [Key("others", OTHER)] * bool(view.others)
    keys += [Key("theory (thin lines)", THEORY)] * (
        "msd_db" in found and bool(view.having("msd_theory_db"))
    )
    bands = f" Bands are {INTERVALS}." if len(view.results.seeds) > 1 else ""
    names = _listed([METRICS[metric].label for metric in found])
    caption = f"{names[0].upper()}{names[1:]} against {METRICS[x].label}.{bands}"
    if "jain" in found and view.having("emse_db"):
        caption += (
            " Jain's index is over devices' EMSE; noise lowers it until the last, fuller test."
        )
    sheet = Sheet(len(found), caption + view.scope, keys)
    for panel, (metric, lines) in zip(sheet.panels, found.items(), strict=True):
        _draw(panel, lines, x, metric)
    return sheet


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _default_metrics(view: View, x: str) -> list[str]:
    if view.having("accuracy"):
        return ["accuracy", "cosine", "success_rate"]
    if view.having("msd_db", "emse_db"):
        return ["msd_db", "emse_db", "jain"]
    if view.having("loss"):
        return ["loss", "success_rate"]
    return ["success_rate", "commits"] if x != "commits" else []


def _draw(panel: Axes, lines: Sequence[tuple[Series, Curve]], x: str, metric: str) -> None:
    across = METRICS[x].unit(curve.x[-1] for _, curve in lines)
    up = METRICS[metric].unit(curve.mean[-1] for _, curve in lines)
    for each, curve in lines:
        xs, ys = curve.x / across.size, curve.mean / up.size
        if each.look is OTHER:
            panel.plot(xs, ys, color=GREY, linewidth=0.6, alpha=0.6, zorder=1)
            continue
        panel.plot(xs, ys, **each.look.line, marker="o" if len(xs) < 4 else "")
        band(panel, xs, curve.mean, curve.margin, metric, up, each.look)
        if metric == "msd_db" and math.isfinite(theory := each.group.mean("msd_theory_db")):
            panel.axhline(theory, **THEORY._replace(colour=each.look.colour).line)
    panel.set(xlabel=METRICS[x].title(across), ylabel=METRICS[metric].title(up))
    panel.set_xlim(left=0)
    if metric == "success_rate":
        panel.set_ylim(-3, 103)
    if x in ("round", "commits"):
        panel.locator_params("x", integer=True)


def _curve(view: View, group: Group, x: str, metric: str) -> Curve | None:
    """The mean over seeds, for as far as every seed has gone."""
    tracks = []
    for run in group.finished:
        table = view.evals(run)
        if metric not in table or x not in table:
            table = view.remembered(run, _stretches)
        if metric in table and x in table:
            known = np.isfinite(table[metric])
            tracks += [(table[x][known], table[metric][known])] if known.any() else []
    if not tracks:
        return None
    start, end = max(xs[0] for xs, _ in tracks), min(xs[-1] for xs, _ in tracks)
    grid = np.unique(np.clip(tracks[0][0], min(start, end), end)).astype(np.float64)
    if len(grid) > _POINTS:
        grid = np.linspace(start, end, _POINTS)
    return Curve(grid, *mean_and_margin(np.array([np.interp(grid, *track) for track in tracks])))


def _stretches(run: Run) -> dict[str, Array]:
    """Where each stretch of rounds ends, and its share of tasks on time."""
    table = run.table("rounds", (*_ROUND_COLUMNS, *_SPENT))
    if not table.num_rows:
        return {}
    starts = np.unique(np.linspace(0, table.num_rows, _STRETCHES, endpoint=False).astype(int))
    lasts = np.append(starts[1:], table.num_rows) - 1

    def total(column: str) -> Array:
        return np.add.reduceat(table[column].to_numpy(), starts, dtype=np.float64)

    counted = total("selected") - total("surplus")
    lost = (total("late") + total("offline")) / np.where(counted > 0, counted, np.nan)
    return {
        "round": table["round"].to_numpy()[lasts],
        "time_s": table["end_s"].to_numpy()[lasts],
        "commits": np.cumsum(holds(table["outcome"], "committed"))[lasts],
        "success_rate": 1 - lost,
        **{name: np.cumsum(total(name)) for name in _SPENT if name in table.column_names},
    }


@figure
def cost_to_target(view: View, accuracy: float | None = None) -> Sheet:
    """The time, bytes and energy spent before the first evaluation that reaches `accuracy`."""
    require(view, view.having("accuracy") and view.having("time_s"), "accuracy over time")
    require(view, any(e.group.mean("commit_rate") != 0 for e in view.series), "committed round")
    target, why = (accuracy, "") if accuracy is not None else _default_target(view)
    require(view, target > 0, "accuracy above zero")
    spent = [
        [first_reaching(view.evals(run), target) for run in each.group.finished]
        for each in view.series
    ]
    reached = [sum(math.isfinite(costs["time_s"]) for costs in seeds) for seeds in spent]
    absent = [_shortfall(e.group, count) for e, count in zip(view.series, reached, strict=True)]
    caption = (
        f"What is spent before the first evaluation that reaches {100 * target:g}% accuracy{why}. "
        f"A bar needs every seed to get there.{view.scope}"
    )
    sheet = Sheet(3, caption, rows=view.rows, titles=[f"To {100 * target:g}% accuracy"] * 3)
    for panel, cost in zip(sheet.panels, ("time_s", "bytes", "energy_j"), strict=True):
        estimates = [
            estimate([] if reason else [costs[cost] for costs in seeds])
            for seeds, reason in zip(spent, absent, strict=True)
        ]
        bars(panel, view.series, estimates, cost, absent)
    return sheet


def _default_target(view: View) -> tuple[float, str]:
    """`stop.accuracy`, or else 95% of where the baseline's weakest seed ends, in whole percent."""
    having = [each for each in view.series if each.group.values("accuracy")]
    first = next((e for e in having if e.group.variant == view.results.baseline), having[0])
    if stop := first.group.settings.get("stop.accuracy"):
        return stop, ", the scenario's stop.accuracy"
    target = math.floor(95 * min(first.group.values("accuracy").values())) / 100
    return target, f", which is 95% of the lowest final accuracy under {first.name}"


def _shortfall(group: Group, reached: int) -> str:
    if group.diverged:
        return "diverged"
    if reached == len(group.runs):
        return ""
    return f"{reached} of {len(group.runs)} seeds reach it" if reached else "never reaches it"
