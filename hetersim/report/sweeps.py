"""Figures of a sweep: lines along one key, and heat maps over two."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from hetersim.arrays import Floats
from hetersim.errors import InputError, did_you_mean
from hetersim.report.marks import INTERVALS, band, note
from hetersim.report.progress import THEORY
from hetersim.report.sheet import Key, Sheet, plain
from hetersim.report.style import INK, Look
from hetersim.report.view import View, figure, require, spread
from hetersim.results.groups import as_text, describe_cell
from hetersim.results.metrics import METRICS, Unit

_FACETS = 3
_MAPS = 6


def values_of(view: View, key: str) -> list[Any]:
    """A key's swept values: numbers in order, and text as it was given."""
    if key not in view.results.swept:
        raise InputError(f"{key!r} is not swept. {did_you_mean(key, view.results.swept)}")
    values = list(dict.fromkeys(dict(cell)[key] for cell in view.results.cells))
    return values if isinstance(values[0], str) else sorted(values)


def varied(view: View) -> list[str]:
    """The swept keys that have several values, from most to fewest."""
    counts = {key: len(values_of(view, key)) for key in view.results.swept}
    return sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])


def is_faceted(view: View) -> bool:
    """Whether a panel for each value of the second key shows the whole sweep."""
    keys = varied(view)
    return len(keys) == 2 and len(values_of(view, keys[1])) <= _FACETS and not view.by_cell


@figure
def sweep_lines(view: View, key: str | None = None) -> Sheet:
    """The main metrics against one swept key. Other keys stay at the view's cell."""
    require(view, (keys := varied(view)) and view.main_metrics(), "sweep")
    key = key or keys[0]
    if is_faceted(view) and key == keys[0]:
        plans = [(view.results.headline, {keys[1]: value}) for value in values_of(view, keys[1])]
        titles, held = [describe_cell(tuple(fixed.items())) for _, fixed in plans], ""
    else:
        plans = [(metric, {}) for metric in view.main_metrics()]
        titles, held = [], _held(view, [key])
    looks = {each.group.variant: view.looks[each.group.variant] for each in view.series}
    legend = [Key(name, look) for name, look in looks.items()] if len(looks) > 1 else []
    legend += [Key("theory (thin lines)", THEORY)] * ("msd_theory_db" in view.results.metric_names)
    bands = f" Bands are {INTERVALS}." if len(view.results.seeds) > 1 else ""
    gaps = " A setting with a diverged run is a gap." * any(g.diverged for g in view.results.groups)
    caption = (
        f"Final results against {key}.{bands}{gaps}{held}{'' if view.by_cell else view.omitted}"
    )
    sheet = Sheet(len(plans), caption, legend, titles=titles)
    for panel, (metric, fixed) in zip(sheet.panels, plans, strict=True):
        _lines(panel, view, key, metric, fixed, looks)
    if titles:
        limits = [limit for panel in sheet.panels for limit in panel.get_ylim()]
        for panel in sheet.panels:
            panel.set_ylim(min(limits), max(limits))
    return sheet


def _held(view: View, free: Sequence[str]) -> str:
    rest = tuple(item for item in view.cell if item[0] not in free)
    return f" At {describe_cell(rest)}." if rest else ""


def _estimates(view: View, variant: str, metric: str, cells: Sequence[Mapping[str, Any]]) -> Floats:
    """The mean and margin in each cell, which is the view's own but for the values given."""
    whole = [tuple((dict(view.cell) | dict(cell)).items()) for cell in cells]
    groups = [view.results.cells.get(cell, {}).get(variant) for cell in whole]
    found = [g.estimate(metric)[:2] if g and not g.diverged else (np.nan, np.nan) for g in groups]
    return np.transpose(found)


def _lines(
    panel: Axes,
    view: View,
    key: str,
    metric: str,
    fixed: Mapping[str, Any],
    looks: Mapping[str, Look],
) -> None:
    values = values_of(view, key)
    cells = [{**fixed, key: value} for value in values]
    x, unit = _scale(panel, values), view.unit(metric)
    for name, look in looks.items():
        mean, margin = _estimates(view, name, metric, cells)
        panel.plot(
            x,
            mean / unit.size,
            **look.line,
            marker=look.marker,
            markersize=4.5 if len(x) < 25 else 2,
        )
        band(panel, x, mean, margin, metric, unit, look)
        if metric == "msd_db":
            theory = _estimates(view, name, "msd_theory_db", cells)[0]
            panel.plot(x, theory, **THEORY._replace(colour=look.colour).line)
    panel.set(xlabel=plain(key, 2.9), ylabel=METRICS[metric].title(unit))


def _scale(panel: Axes, values: Sequence[Any]) -> Floats:
    """Where the values stand on the x axis: as numbers if they all are, and else side by side."""
    if not all(type(value) in (int, float) and math.isfinite(value) for value in values):
        _ticks(panel, values, np.arange(len(values)))
        panel.set_xlim(-0.4, len(values) - 0.6)
        return np.arange(len(values), dtype=np.float64)
    x = np.array(values, np.float64)
    if x[0] > 0 and x[-1] >= 16 * x[0] and np.median(x) < x[-1] / 3:
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
        _ticks(panel, values, x)
    elif all(isinstance(value, int) for value in values):
        panel.locator_params("x", integer=True)
    return x


def _ticks(panel: Axes, values: Sequence[Any], places: Any) -> None:
    """Label as many of the values as fit along the x axis."""
    longest = min(max(len(_tick(value)) for value in values), 10)
    shown = spread(range(len(values)), 32 // (longest + 2))
    labels = [plain(_tick(values[index]), 2.5 / len(shown)) for index in shown]
    panel.set_xticks([places[index] for index in shown], labels)


def _tick(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else as_text(value)


@figure
def sweep_map(view: View, x: str | None = None, y: str | None = None) -> Sheet:
    """Heat maps over two swept keys: one for each variant, or for each metric of a lone one."""
    require(view, len(keys := varied(view)) > 1 and view.main_metrics(), "sweep of two keys")
    x = x or next(key for key in keys if key != y)
    y = y or next(key for key in keys if key != x)
    xs, ys = values_of(view, x), values_of(view, y)
    variants = list(dict.fromkeys(each.group.variant for each in view.series))[:_MAPS]
    metrics = view.main_metrics()[: 1 if len(variants) > 1 else None]
    cells = [{x: across, y: up} for up in ys for across in xs]
    grids = {
        (name, metric): _estimates(view, name, metric, cells)[0].reshape(len(ys), len(xs))
        for name in variants
        for metric in metrics
    }
    grids = {place: grid for place, grid in grids.items() if np.isfinite(grid).any()}
    require(view, grids, "results in its sweep")
    headings = {metric: METRICS[metric].title(view.unit(metric)) for metric in metrics}
    titles = [name if len(variants) > 1 else headings[metric] for name, metric in grids]
    what = headings[metrics[0]] if len(variants) > 1 else "Final results"
    caption = (
        f"{what} by {x} and {y}. Darker is better; a blank has no result.{_held(view, [x, y])}"
    )
    if len(variants) < (count := len(view.results.variants)):
        caption += f" {len(variants)} of {count} variants are shown."
    sheet = Sheet(len(grids), caption, titles=titles, left=0.95, right=0.75)
    for panel, ((_, metric), grid) in zip(sheet.panels, grids.items(), strict=True):
        alike = [other for (_, its), other in grids.items() if its == metric]
        _heat(panel, grid, metric, view.unit(metric), np.array(alike))
        _ticks(panel, xs, np.arange(len(xs)))
        shown = spread(range(len(ys)), 10)
        panel.set_yticks(shown, [plain(_tick(ys[index]), 0.62) for index in shown])
        panel.set(xlabel=plain(x, 2.9), ylabel=plain(y, 2.1))
    return sheet


def _heat(panel: Axes, grid: Floats, metric: str, unit: Unit, alike: Floats) -> None:
    """One map, on the scale of all the maps that are `alike`."""
    low, high = np.nanmin(alike) / unit.size, np.nanmax(alike) / unit.size
    shades = sns.color_palette("crest" if METRICS[metric].better > 0 else "crest_r", as_cmap=True)
    rows, columns = grid.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = panel.pcolormesh(*edges, grid / unit.size, cmap=shades, vmin=low, vmax=high)
    panel.grid(False)
    bar = panel.figure.colorbar(mesh, cax=panel.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.spines["outline"].set_visible(False)
    bar.ax.tick_params(length=0, labelsize=8)
    if rows <= 10 and columns * (5 + unit.decimals) <= 36:
        for row, column in np.argwhere(np.isfinite(grid)):
            dark = sum(shades(mesh.norm(grid[row, column] / unit.size))[:3]) < 1.5
            text = unit.number(grid[row, column])
            note(panel, column, row, text, "white" if dark else INK, "center")
