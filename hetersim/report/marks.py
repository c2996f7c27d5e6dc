"""The marks that figures are made of. Values arrive as they are stored and are drawn in units."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from hetersim.arrays import Array, Floats
from hetersim.report.sheet import plain
from hetersim.report.style import FONT_SIZE, INK, MUTED, Look
from hetersim.report.view import Series
from hetersim.results.intervals import Estimate, t_quantile
from hetersim.results.metrics import DECIBELS, INDEX, METRICS, PERCENT, Unit

INTERVALS = "95% intervals over seeds"
BOXES = "Boxes span the quartiles around the median, and whiskers the 5th to the 95th percentile."
_LIMITS = {PERCENT: (0, 1), INDEX: (0, 1), DECIBELS: (-np.inf, np.inf)}


def mean_and_margin(seeds: Floats) -> tuple[Floats, Floats]:
    """Of each column, where each row is a seed. With one seed the margin is NaN."""
    n = len(seeds)
    if n < 2:
        return seeds[0], np.full(seeds.shape[1], np.nan)
    return seeds.mean(axis=0), t_quantile(n - 1) * seeds.std(axis=0, ddof=1) / math.sqrt(n)


def band(
    panel: Axes, x: Array, mean: Array, margin: Array, metric: str, unit: Unit, look: Look
) -> None:
    """The interval around a line. It stops where the metric can go no further."""
    if np.isfinite(margin).any():
        ends = _LIMITS.get(METRICS[metric].units, (0, np.inf))
        low, high = np.clip([mean - margin, mean + margin], *ends) / unit.size
        panel.fill_between(x, low, high, color=look.colour, alpha=0.14, linewidth=0)


def blocks(
    panel: Axes,
    x: tuple[Array, Array],
    y: tuple[Array, Array],
    colours: Sequence[str] | str,
    alpha: float = 1.0,
) -> None:
    """Rectangles between the two `x` and the two `y`, drawn as one artist."""
    left, right, low, high = np.broadcast_arrays(*x, *y)
    corners = np.array([[left, low], [right, low], [right, high], [left, high]]).transpose(2, 0, 1)
    drawn = np.isfinite(corners).all(axis=(1, 2))
    shades = colours if isinstance(colours, str) else np.asarray(colours)[drawn].tolist()
    panel.add_collection(
        PolyCollection(list(corners[drawn]), facecolors=shades, linewidths=0, alpha=alpha)
    )
    panel.autoscale_view()


def note(
    panel: Axes, x: float, y: float, text: str, colour: str = MUTED, align: str = "left"
) -> None:
    panel.text(x, y, text, color=colour, size=FONT_SIZE - 1, ha=align, va="center_baseline")


def bars(
    panel: Axes,
    series: Sequence[Series],
    estimates: Sequence[Estimate],
    metric: str,
    absent: Sequence[str] = (),
) -> None:
    """A bar in each row, with its interval and its value, or else why it is `absent`."""
    unit = METRICS[metric].unit(each.mean for each in estimates)
    mean, margin = np.array([each[:2] for each in estimates]).T / unit.size
    rows = np.arange(len(series))
    blocks(
        panel, (0 * mean, mean), (rows - 0.33, rows + 0.33), [each.look.colour for each in series]
    )
    panel.hlines(rows, np.maximum(mean - margin, 0), mean + margin, color=INK, linewidth=1)
    ends = np.nan_to_num(mean) + np.nan_to_num(margin)
    top = 1.3 * (ends.max() or 1.0)
    for row, (each, end) in enumerate(zip(estimates, ends, strict=True)):
        reason = absent[row] if absent else "n/a" if series[row].group.finished else "diverged"
        note(panel, end + 0.02 * top, row, _digits(each.mean, unit) if each.seeds else reason)
    panel.set(xlim=(0, top), xlabel=METRICS[metric].title(unit))


def _digits(value: float, unit: Unit) -> str:
    """Enough of them that a short bar beside a long one does not read as zero."""
    return f"{value / unit.size:.2g}" if value < unit.size else unit.number(value)


def clusters(panel: Axes, series: Sequence[Series], metric: str, classes: Sequence[str]) -> None:
    """For each class of device, a bar for each series with its interval."""
    unit = METRICS[metric].unit()
    width = 0.8 / len(series)
    x = np.add.outer(width * (np.arange(len(series)) + 0.5) - 0.4, np.arange(len(classes))).ravel()
    estimates = [each.group.estimate(f"{metric}/{name}")[:2] for each in series for name in classes]
    mean, margin = np.array(estimates).T / unit.size
    colours = [each.look.colour for each in series for _ in classes]
    # A sliver tells a share of zero from a class that the variant does not have.
    blocks(panel, (x - 0.46 * width, x + 0.46 * width), (0 * mean, np.maximum(mean, 0.8)), colours)
    panel.vlines(x, *np.clip([mean - margin, mean + margin], 0, 100), color=INK, linewidth=1)
    panel.set_xticks(range(len(classes)), [plain(name, 2.6 / len(classes)) for name in classes])
    panel.xaxis.grid(False)
    panel.set(xlim=(-0.55, len(classes) - 0.45), ylim=(0, 103))
    panel.set(xlabel="Device class", ylabel=METRICS[metric].title(unit))


def boxes(panel: Axes, samples: Sequence[Array], colours: Sequence[str]) -> None:
    """In each row the median and quartiles, with whiskers to the 5th and 95th percentiles."""
    levels = [5, 25, 50, 75, 95]
    spans = [np.percentile(each, levels) if len(each) else np.full(5, np.nan) for each in samples]
    least, lower, median, upper, most = np.transpose(spans)
    rows = np.arange(len(samples))
    panel.hlines(rows, least, most, colors=colours, linewidth=1.4)
    blocks(panel, (lower, upper), (rows - 0.28, rows + 0.28), colours)
    panel.plot(median, rows, "o", color=INK, markerfacecolor="white", zorder=4)
