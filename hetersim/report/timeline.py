"""One round, task by task."""

import math

import numpy as np
from matplotlib.axes import Axes

from hetersim.arrays import Array
from hetersim.report.marks import blocks
from hetersim.report.people import outcome_keys
from hetersim.report.sheet import Key, Sheet, plain
from hetersim.report.style import INK, OUTCOME_COLOURS, Look
from hetersim.report.view import Series, View, figure, require, spread
from hetersim.results.run import Run

_DEADLINE = Look(INK, (3, 2), width=1.2)
_PANELS = 3
_TASKS = 100
_EARLY_ROUNDS = 200
_COLUMNS = ("round", "device_class", "start_s", "end_s", "download_s", "upload_s", "outcome")


@figure
def timeline(view: View, round_number: int | None = None) -> Sheet:
    """Each task of one round against its deadline. By default the round is a typical one."""
    first = [each for each in view.series if each.group in view.results.finding.groups]
    chosen = [*first, *(each for each in view.series if each not in first)][:_PANELS]
    series = [each for each in view.series if each in chosen]
    number = round_number or _typical([each.group.runs[0] for each in series])
    rounds = [(each, _tasks(each.group.runs[0], number)) for each in series]
    rounds = [(each, tasks) for each, tasks in rounds if tasks]
    require(view, rounds, f"tasks in round {number}" if round_number else "tasks")
    deadlines = [_deadline(each, number) for each, _ in rounds]
    longest = max(np.max(tasks["end_s"]) - np.min(tasks["start_s"]) for _, tasks in rounds)
    # A deadline far beyond every task would squeeze the tasks out of sight.
    marked = [deadline for deadline in deadlines if deadline <= 4 * longest]
    seen = {outcome for _, tasks in rounds for outcome in tasks["outcome"]}
    keys = outcome_keys([outcome for outcome in OUTCOME_COLOURS if outcome in seen])
    caption = (
        f"Round {number} under seed {rounds[0][0].group.runs[0].label.seed}. Each bar is a task, "
        f"and any pale ends are its download and upload.{view.where}"
    )
    titles = [each.name for each, _ in rounds]
    sheet = Sheet(
        len(rounds), caption, keys + [Key("deadline", _DEADLINE)] * bool(marked), titles=titles
    )
    for panel, (_, tasks), deadline in zip(sheet.panels, rounds, deadlines, strict=True):
        _draw(panel, tasks)
        if deadline in marked:
            panel.axvline(deadline, **_DEADLINE.line)
        panel.set(xlim=(0, 1.05 * max(longest, *marked, 1e-6)), xlabel="Time into the round (s)")
    return sheet


def _rounds(run: Run, count: int) -> dict[str, Array]:
    """The first rounds."""
    names = ("selected", "reported", "deadline_s")
    table = run.table("rounds", names, count)
    return {
        name: table[name].to_numpy()[:count] if table.num_rows else np.empty(0) for name in names
    }


def _typical(runs: list[Run]) -> int:
    """The early round that lost the median number of tasks, in the run that lost most."""
    best = (-1, 1)
    for run in runs:
        rounds = _rounds(run, _EARLY_ROUNDS)
        busy = np.flatnonzero(rounds["selected"])
        lost = (rounds["selected"] - rounds["reported"])[busy]
        if len(busy):
            median = busy[np.argsort(lost, kind="stable")[len(busy) // 2]]
            best = max(best, (int(lost.sum()), int(median) + 1))
    return best[1]


def _tasks(run: Run, number: int) -> dict[str, Array]:
    table = run.table("tasks", _COLUMNS, int(_rounds(run, number)["selected"].sum()))
    places = np.flatnonzero(table["round"].to_numpy() == number) if table.num_rows else np.empty(0)
    rows = table.take(places).to_pydict() if len(places) else {}
    return {column: np.array(values) for column, values in rows.items()}


def _deadline(series: Series, number: int) -> float:
    if series.group.settings.get("round.mode") == "buffered":
        return math.inf
    return float(_rounds(series.group.runs[0], number)["deadline_s"][-1])


def _draw(panel: Axes, tasks: dict[str, Array]) -> None:
    origin = tasks["start_s"].min()
    names, kinds = np.unique(tasks["device_class"], return_inverse=True)
    order = spread(np.lexsort((tasks["end_s"], kinds)).tolist(), _TASKS)
    start, end, kinds = (
        tasks["start_s"][order] - origin,
        tasks["end_s"][order] - origin,
        kinds[order],
    )
    rows = np.arange(len(order))
    y = (rows - 0.42, rows + 0.42)
    blocks(panel, (start, end), y, [OUTCOME_COLOURS[name] for name in tasks["outcome"][order]])
    blocks(panel, (start, start + tasks["download_s"][order]), y, "white", alpha=0.55)
    blocks(panel, (end - tasks["upload_s"][order], end), y, "white", alpha=0.55)
    for boundary in np.flatnonzero(np.diff(kinds)):
        panel.axhline(boundary + 0.5, color=INK, linewidth=0.4)
    ticks: dict[float, str] = {}
    for kind in dict.fromkeys(kinds):
        middle = rows[kinds == kind].mean()
        if not ticks or middle - max(ticks) > len(rows) / 14:
            ticks[middle] = plain(names[kind], 0.62)
    panel.set_yticks(list(ticks), list(ticks.values()))
    panel.yaxis.grid(False)
    panel.set_ylim(len(rows) - 0.2, -0.8)
