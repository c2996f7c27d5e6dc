"""A figure of equal panels under one legend.

The layout is fixed, which spares matplotlib its slow layout passes, and lets the page cut one
picture into tiles that flow to fit a phone.
"""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from PIL import Image

from hetersim.report.style import FONT_SIZE, Look, styled
from hetersim.results.export import printable, shortened

DPI = 170
# Lengths are in inches.
_TILE_WIDTH = 3.8
_BOLD = 1.15
"""How much wider bold text is."""
_BODY, _BOTTOM, _LEGEND_ROW = 2.1, 0.52, 0.23
NAME_WIDTH, _KEY_WIDTH = 1.6, 3.0


class Key(NamedTuple):
    """An entry of the legend."""

    label: str
    look: Look
    shape: Literal["line", "block"] = "line"


class Sheet(Figure):
    """A matplotlib figure that keeps its style wherever it is drawn or saved."""

    def __init__(
        self,
        count: int,
        caption: str,
        keys: Sequence[Key] = (),
        *,
        rows: Sequence[str] = (),
        titles: Sequence[str] = (),
        left: float = 0.74,
        right: float = 0.2,
        height: float = 0.0,
    ) -> None:
        """`count` panels. With `rows`, each has those names down its side, from the top."""
        self.caption = caption
        self.keys = tuple(keys)
        self.columns = 2 if count == 4 else min(count, 3)
        top = 0.34 if titles else 0.12
        body = max(height, 0.17 * len(rows), min(0.3 + 0.3 * len(rows), _BODY) if rows else _BODY)
        self._tile = (_TILE_WIDTH if count > 1 else 1.15 * _TILE_WIDTH, top + body + _BOTTOM)
        width = self.columns * self._tile[0]
        widest = max((text_width(plain(key.label, _KEY_WIDTH)) for key in keys), default=0) + 0.7
        across = max(1, int(width // widest))
        self._strip = _LEGEND_ROW * math.ceil(len(keys) / across) + 0.1 * bool(keys)
        size = (width, self._strip + math.ceil(count / self.columns) * self._tile[1])
        super().__init__(figsize=size, dpi=DPI)
        FigureCanvasAgg(self)
        self.panels = [self._panel(index, left, right, top, body) for index in range(count)]
        for panel in self.panels if rows else ():
            self.name_rows(panel, rows)
        for panel, title in zip(self.panels, titles, strict=False):
            panel.set_title(plain(title, panel.get_position().width * width / _BOLD))
        if keys:
            labels = [plain(key.label, _KEY_WIDTH) for key in keys]
            handles = [_handle(key) for key in keys]
            self.legend(handles, labels, loc="upper center", ncols=across, handlelength=2.4)

    def _corner(self, index: int) -> tuple[float, float]:
        """Of a tile, from the figure's top left."""
        row, column = divmod(index, self.columns)
        return column * self._tile[0], self._strip + row * self._tile[1]

    def _panel(self, index: int, left: float, right: float, top: float, body: float) -> Axes:
        (x, y), (width, height) = self._corner(index), self.get_size_inches()
        span = self._tile[0] - left - right
        box = ((x + left) / width, 1 - (y + top + body) / height, span / width, body / height)
        panel = self.add_axes(box)
        panel.xaxis.set_label_coords(0.5, -0.26 / body)
        panel.yaxis.set_label_coords((0.22 - left) / span, 0.5)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        return panel

    def name_rows(self, panel: Axes, rows: Sequence[str]) -> None:
        """Write names down a panel's side, from the top, and narrow it to leave them room."""
        box, width = panel.get_position(), self.get_figwidth()
        left = self._corner(self.panels.index(panel))[0] + 0.2 + max(map(text_width, rows))
        panel.set_position((left / width, box.y0, box.x1 - left / width, box.height))
        panel.locator_params("x", nbins=max(2, min(5, int((box.x1 * width - left) / 0.55))))
        panel.set_yticks(range(len(rows)), rows)
        panel.set_ylim(len(rows) - 0.4, -0.6)
        panel.yaxis.grid(False)

    def descriptions(self) -> list[str]:
        """What each panel shows, for readers who cannot see it."""
        texts = ((p.get_title("left"), p.get_ylabel(), p.get_xlabel()) for p in self.panels)
        return ["; ".join(filter(None, parts)) for parts in texts]

    def draw(self, renderer: RendererBase) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled():
            super().savefig(*args, **options)

    def picture(self) -> Image.Image:
        canvas = FigureCanvasAgg(self)
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
        return Image.frombuffer("RGBA", size, pixels).convert("RGB")

    def tiles(self, picture: Image.Image) -> Iterable[Image.Image]:
        """The part of the `picture` around each panel."""
        for index in range(len(self.panels)):
            x, y = (round(length * self.dpi) for length in self._corner(index))
            width, height = (int(length * self.dpi) - 1 for length in self._tile)
            yield picture.crop((x, y, x + width, y + height))

    def _repr_png_(self) -> bytes:
        return as_png(self.picture())


def as_png(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "png", compress_level=3, dpi=(DPI, DPI))
    return content.getvalue()


def plain(name: str, inches: float = NAME_WIDTH) -> str:
    """A user's name as a label: on one line, and short enough to fit."""
    whole = printable(name)
    name = shortened(whole, int(30 * inches) + 1)
    while len(name) > 2 and (excess := text_width(name) / inches) > 1:
        name = shortened(whole, max(2, min(len(name) - 1, math.ceil(len(name) / excess))))
    # Legends skip a label that starts with an underscore, unless something invisible leads it.
    return f"\u200b{name}" if name.startswith("_") else name


def text_width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72


def _handle(key: Key) -> Artist:
    if key.shape == "block":
        return Patch(facecolor=key.look.colour, linewidth=0)
    return Line2D([], [], **key.look.line)
