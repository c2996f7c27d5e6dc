"""How every figure looks. Nothing here changes the caller's matplotlib settings or backend."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.style
import seaborn as sns

from hetersim.report.fonts import families

INK = "#22272e"
MUTED = "#5f6973"
GREY = "#b4bac1"
FONT_SIZE = 9.5

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", INK, "#882255")
"""Six of Okabe and Ito's colours for colour-blind readers, and two dark ones."""

OUTCOME_COLOURS = {
    "aggregated": "#37475a",
    "discarded": "#9aaabd",
    "late": "#c2334d",
    "offline": "#f3b9a5",
    "surplus": "#e3e0d8",
}
"""They differ in lightness, and no variant has one of them."""

_DASHES = ((), (4, 1.5), (1.2, 1.2), (6, 1.5, 1.2, 1.5))
_MARKERS = "osD^vPX*"


class Look(NamedTuple):
    """What tells a variant from the others. Dashes and markers survive printing in grey."""

    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = "o"
    width: float = 1.7

    @property
    def line(self) -> dict[str, Any]:
        style = (0, self.dashes) if self.dashes else "-"
        return {"color": self.colour, "linestyle": style, "linewidth": self.width}


LOOKS = tuple(
    Look(colour, _DASHES[index % len(_DASHES)], _MARKERS[index])
    for index, colour in enumerate(COLOURS)
)


@contextmanager
def styled() -> Iterator[None]:
    """Build, draw and save figures inside this. Dollar signs in names stay text."""
    with mpl.rc_context(_settings()), warnings.catch_warnings():
        # The page writes legends as text, so a script that no font here has is still readable.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@cache
def _settings() -> dict[Any, Any]:
    ours = {
        "font.family": families(),
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.color": INK,
        "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
        "axes.labelcolor": INK,
        "axes.edgecolor": GREY,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": FONT_SIZE,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "axes.formatter.useoffset": False,
        "grid.color": "#e8eaed",
        "xtick.major.size": 1,
        "ytick.major.size": 1,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
        "xtick.labelsize": FONT_SIZE - 0.5,
        "ytick.labelsize": FONT_SIZE - 0.5,
        "lines.linewidth": 1.7,
        "lines.markersize": 4.5,
        "legend.frameon": False,
        "savefig.dpi": 200,
        # TrueType, since many publishers refuse the default Type 3 fonts.
        "pdf.fonttype": 42,
    }
    with mpl.style.context(["default", sns.axes_style("whitegrid"), ours]):
        return {key: mpl.rcParams[key] for key in mpl.rcParams if "backend" not in key}
