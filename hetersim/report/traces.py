"""The plots of `hetersim trace show`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from matplotlib.ticker import EngFormatter

from hetersim.arrays import Floats
from hetersim.report.sheet import Key, Sheet
from hetersim.report.style import LOOKS, styled

Panel: TypeAlias = tuple[str, str, str, Mapping[str, tuple[Floats, Floats]], bool]
"""A title, the two axes' labels, named curves, and whether x is logarithmic."""
_SHORT = EngFormatter(sep="")


def plot_traces(caption: str, panels: Sequence[Panel]) -> Sheet:
    names = dict.fromkeys(name for _, _, _, curves, _ in panels for name in curves)
    looks = dict(zip(names, LOOKS, strict=False))
    keys = [Key(name, look) for name, look in looks.items()] if len(looks) > 1 else []
    with styled():
        sheet = Sheet(len(panels), caption, keys, titles=[panel[0] for panel in panels])
        for axes, (_, x_label, y_label, curves, log_x) in zip(sheet.panels, panels, strict=True):
            for name, (x, y) in curves.items():
                axes.plot(x, y, **looks[name].line)
            axes.set(xlabel=x_label, ylabel=y_label)
            axes.set_ylim(0, 1.05 * max(y.max() for _, y in curves.values()) or 1)
            if log_x:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x < 1 else _SHORT(x))
                axes.minorticks_off()
    return sheet
