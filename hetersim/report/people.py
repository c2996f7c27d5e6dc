"""Figures of who is served and who is left out."""

from collections import Counter

import numpy as np

from hetersim.arrays import Array
from hetersim.report.marks import BOXES, INTERVALS, bars, blocks, boxes, clusters, note
from hetersim.report.sheet import Key, Sheet, plain
from hetersim.report.style import INK, OUTCOME_COLOURS, Look
from hetersim.report.view import View, figure, require, spread
from hetersim.results.finding import by_class
from hetersim.results.metrics import METRICS
from hetersim.results.run import Run
from hetersim.results.target import tested

OUTCOME_MEANINGS = {
    "aggregated": "aggregated",
    "discarded": "on time, but the round failed",
    "late": "late",
    "offline": "went offline",
    "surplus": "not needed",
}
_CLASSES = 6


def outcome_keys(outcomes: list[str]) -> list[Key]:
    return [Key(OUTCOME_MEANINGS[name], Look(OUTCOME_COLOURS[name]), "block") for name in outcomes]


@figure
def client_spread(view: View) -> Sheet:
    """How accuracy is spread over clients, or for LMS their EMSE, at the last evaluation."""
    require(view, metrics := view.having("accuracy", "emse_db"), "scores of clients")
    metric = metrics[0]
    unit = METRICS[metric].unit()
    samples = [
        np.concatenate([[], *(_last(run, metric)[1] for run in each.group.finished)]) / unit.size
        for each in view.series
    ]
    require(view, any(map(len, samples)), "scores of clients")
    caption = (
        f"Each client's {METRICS[metric].label} at the last evaluation, with the seeds pooled. "
        f"{BOXES}{view.scope}"
    )
    sheet = Sheet(2, caption, view.keys())
    shares = np.linspace(0, 100, 501)
    for each, scores in zip(view.series, samples, strict=True):
        if len(scores):
            x = np.percentile(scores, shares, method="inverted_cdf")
            sheet.panels[0].plot(x, shares, **each.look.line, drawstyle="steps-post")
    sheet.panels[0].set(xlabel=METRICS[metric].title(unit), ylabel="Clients at or below it (%)")
    sheet.name_rows(sheet.panels[1], view.rows)
    boxes(sheet.panels[1], samples, [each.look.colour for each in view.series])
    sheet.panels[1].set_xlabel(METRICS[metric].title(unit))
    return sheet


def _last(run: Run, metric: str) -> tuple[Array, Array]:
    """The devices of the last evaluation, and their finite scores."""
    table = tested(run, "clients", ["round", "device", metric])
    if metric not in table:
        return np.empty(0), np.empty(0)
    keep = (table["round"] == table["round"].max()) & np.isfinite(table[metric])
    return table["device"][keep], table[metric][keep]


@figure
def device_errors(view: View, count: int = 10) -> Sheet:
    """The steady-state EMSE of a few devices: Figure 4 of the QA-FedAvg-LMS paper."""
    require(view, view.having("emse_db"), "EMSE")
    scores = [
        (each, dict(zip(*_last(each.group.finished[0], "emse_db"), strict=True)))
        for each in view.series
        if each.group.finished
    ]
    require(view, devices := spread(list(scores[0][1]), count), "EMSE by device")
    caption = f"Steady-state EMSE of {len(devices)} evenly spaced devices, under the first seed."
    sheet = Sheet(1, caption + view.scope, view.keys())
    (panel,) = sheet.panels
    for each, errors in scores:
        ys = [errors.get(device, np.nan) for device in devices]
        panel.plot(ys, **each.look._replace(width=1.1).line, marker=each.look.marker)
    panel.set_xticks(range(len(devices)), [plain(str(d), 3.2 / len(devices)) for d in devices])
    panel.set(xlabel="Device", ylabel="EMSE (dB)")
    return sheet


def _classes(view: View) -> tuple[list[str], str]:
    """The classes that are selected most, and what a caption must say of the rest."""
    weights: Counter[str] = Counter()
    # A variant with every class comes first, since it has them in the scenario's order.
    for metric in ("selected_share", "success_rate", "accuracy"):
        for shares in sorted((by_class(e.group, metric) for e in view.series), key=len)[::-1]:
            weights.update(shares if metric == "selected_share" else dict.fromkeys(shares, 0))
    most = dict(weights.most_common(_CLASSES))
    rest = f" {len(most)} of {len(weights)} classes are shown." if len(most) < len(weights) else ""
    return [name for name in weights if name in most], rest


def _loses_updates(view: View) -> bool:
    return any(each.group.mean("aggregated_rate") < 1 for each in view.series)


@figure
def classes(view: View) -> Sheet:
    """Accuracy and participation by class of device."""
    names, rest = _classes(view)
    metrics = ["accuracy", *(("success_rate", "aggregated_share") if _loses_updates(view) else ())]
    metrics = [m for m in metrics if view.having(*(f"{m}/{name}" for name in names))]
    require(view, len(names) > 1 and metrics, "classes of device to compare")
    caption = "How each class of device fares."
    caption += f" Lines are {INTERVALS}." if len(view.results.seeds) > 1 else ""
    if any(len(by_class(each.group, metrics[0])) < len(names) for each in view.series):
        caption += " A variant has no bar for a class that it lacks."
    sheet = Sheet(len(metrics), caption + rest + view.scope, view.keys("block"))
    for panel, metric in zip(sheet.panels, metrics, strict=True):
        clusters(panel, view.series, metric, names)
    return sheet


@figure
def outcomes(view: View) -> Sheet:
    """What became of each class's tasks, and so why updates were lost."""
    names, rest = _classes(view)
    require(view, names and _loses_updates(view), "lost updates")
    shares = 100 * np.array(
        [
            [[each.group.mean(f"{o}_rate/{name}") for each in view.series] for o in OUTCOME_COLOURS]
            for name in names
        ]
    )
    seen = [o for index, o in enumerate(OUTCOME_COLOURS) if np.nansum(shares[:, index])]
    caption = f"What became of each class's tasks.{rest}{view.scope}"
    titles = [f"{name} devices" for name in names]
    sheet = Sheet(len(names), caption, outcome_keys(seen), rows=view.rows, titles=titles)
    rows = np.arange(len(view.series))
    for panel, of_class in zip(sheet.panels, shares, strict=True):
        ends = np.nancumsum(of_class, axis=0)
        for outcome, share, end in zip(OUTCOME_COLOURS, of_class, ends, strict=True):
            blocks(panel, (end - share, end), (rows - 0.36, rows + 0.36), OUTCOME_COLOURS[outcome])
            ink = "white" if outcome in ("aggregated", "late") else INK
            for row in np.flatnonzero(share >= 14).tolist():
                note(panel, end[row] - share[row] / 2, row, f"{share[row]:.0f}", ink, "center")
        for row in np.flatnonzero(ends[-1] == 0).tolist():
            note(panel, 2, row, "no tasks" if view.series[row].group.finished else "diverged")
        panel.set(xlim=(0, 100), xlabel="Share of tasks (%)")
    return sheet


@figure
def waste(view: View) -> Sheet:
    """The device time, bytes and energy of tasks whose updates were never used."""
    metrics = view.having("wasted_time_s", "wasted_bytes", "wasted_energy_j")
    require(view, any(e.group.mean(m) > 0 for e in view.series for m in metrics), "wasted work")
    return _totals(view, metrics, "What devices spent on updates that were never aggregated.")


@figure
def adc_energy(view: View) -> Sheet:
    """The energy of sensing, beside all the energy that the devices use."""
    require(view, any(each.group.mean("adc_energy_j") > 0 for each in view.series), "ADC energy")
    metrics = view.having("adc_energy_j", "adc_energy_ratio", "energy_j")
    caption = "The assumed energy of the ADCs, as it is and as a share of the reference width's, "
    return _totals(view, metrics, caption + "and the devices' energy in all.")


def _totals(view: View, metrics: list[str], caption: str) -> Sheet:
    sheet = Sheet(len(metrics), caption + view.scope, rows=view.rows)
    for panel, metric in zip(sheet.panels, metrics, strict=True):
        bars(panel, view.series, [each.group.estimate(metric) for each in view.series], metric)
    return sheet
