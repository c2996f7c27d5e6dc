"""Figures of one variant against another: paired differences, and ratios across scenarios."""

from collections.abc import Sequence

import numpy as np

from hetersim.report.marks import BOXES, INTERVALS, boxes
from hetersim.report.sheet import NAME_WIDTH, Key, Sheet, plain, text_width
from hetersim.report.style import INK, MUTED, Look, styled
from hetersim.report.view import OTHER, NothingToDrawError, View, figure, require, spread
from hetersim.results.metrics import METRICS, MINUS
from hetersim.results.results import Results

_ROWS = 120


@figure
def differences(view: View) -> Sheet:
    """Each variant less the baseline, and less the variant that it builds on."""
    shown = {each.group for each in view.series}.union(view.others)
    pairs = [
        (a, b) for a, b in view.results.comparisons if a in shown and a.finished and b.finished
    ]
    metrics = view.having(*view.main_metrics())
    require(view, pairs and metrics, "variants to compare")
    if view.others:
        pairs.sort(
            key=lambda pair: (
                -METRICS[metrics[0]].better
                * np.nan_to_num(pair[0].against(pair[1], metrics[0]).mean)
            )
        )
    caption = "Differences, paired seed by seed."
    if len(view.results.seeds) > 1:
        caption += f" Lines are {INTERVALS}: one that crosses zero shows no clear difference."
    caption += f" {_ROWS} of {len(pairs)} are shown." if len(pairs) > _ROWS else ""
    pairs, mixed = spread(pairs, _ROWS), bool(view.results.parents)
    names = [_pair_name(own.variant, other.variant if mixed else "") for own, other in pairs]
    titles = [] if mixed else [f"Against {view.results.baseline}"] * len(metrics)
    sheet = Sheet(len(metrics), caption + view.where, rows=names, titles=titles)
    colours = [view.looks.get(own.variant, Look(MUTED)).colour for own, _ in pairs]
    rows = np.arange(len(pairs))
    for panel, metric in zip(sheet.panels, metrics, strict=True):
        unit = view.unit(metric).for_differences()
        mean, margin = np.transpose([a.against(b, metric)[:2] for a, b in pairs]) / unit.size
        panel.axvline(0, color=INK, linewidth=0.8)
        panel.hlines(rows, mean - margin, mean + margin, colors=colours, linewidth=2)
        panel.scatter(mean, rows, 28, colours, linewidths=0, zorder=3)
        panel.margins(x=0.08)
        panel.set_xlabel(METRICS[metric].title(unit))
    return sheet


def _pair_name(own: str, other: str) -> str:
    less = f" {MINUS} {plain(other, 0.7)}" if other else ""
    return plain(own, NAME_WIDTH + 0.15 * bool(less) - text_width(less)) + less


def normalised(experiments: Results | Sequence[Results | View]) -> Sheet:
    """Accuracy over the baseline's, across scenarios and sweeps: the AQFL paper's Figure 1."""
    looks: dict[str, Look] = {}
    views = [
        each if isinstance(each, View) else View(each, looks=looks)
        for each in ([experiments] if isinstance(experiments, Results) else experiments)
    ]
    ratios = [(view, found) for view in views if (found := _ratios(view))]
    if not ratios:
        raise NothingToDrawError("No variant has an accuracy to set against its baseline's.")
    looks = {name: view.looks.get(name, OTHER) for view, found in ratios for name in found}
    pooled = [np.concatenate([found.get(name, []) for _, found in ratios]) for name in looks]
    baselines = " or ".join(dict.fromkeys(view.results.baseline for view, _ in ratios))
    caption = (
        f"Final accuracy over that of the baseline, {baselines}, under the same seed and settings. "
        f"Every run is pooled. {BOXES}"
    )
    several = len(ratios) > 1
    caption += " Beside them is each scenario's mean." if several else ""
    keys = [Key(name, look, "block") for name, look in looks.items()] if several else []
    with styled():
        sheet = Sheet(1 + several, caption, keys, height=0.2 * max(len(looks), len(ratios)))
        sheet.name_rows(sheet.panels[0], [plain(name) for name in looks])
        boxes(sheet.panels[0], pooled, [look.colour for look in looks.values()])
        if several:
            sheet.name_rows(sheet.panels[1], [plain(view.results.name) for view, _ in ratios])
            for (name, look), shift in zip(
                looks.items(), np.linspace(-0.3, 0.3, len(looks) + 2)[1:], strict=False
            ):
                means = [np.mean(found.get(name, np.nan)) for _, found in ratios]
                sheet.panels[1].plot(
                    means,
                    np.arange(len(means)) + shift,
                    look.marker,
                    color=look.colour,
                    markersize=6,
                )
        for panel in sheet.panels:
            panel.axvline(1, color=INK, linewidth=0.8)
            panel.set_xlabel("Accuracy ÷ the baseline's")
    return sheet


def _ratios(view: View) -> dict[str, list[float]]:
    """By variant, each run's accuracy over its baseline's."""
    ratios: dict[str, list[float]] = {}
    named = {each.group.variant for each in view.series}
    for group, other in view.results.comparisons:
        if other.variant == view.results.baseline and group.variant in named:
            base = other.values("accuracy")
            for seed, accuracy in group.values("accuracy").items():
                if base.get(seed):
                    ratios.setdefault(group.variant, []).append(accuracy / base[seed])
    return ratios
