"""The fonts of the figures.

A PDF embeds a subset of its font, and cutting one from the whole of DejaVu Sans takes as long as
drawing the figure. So figures use a copy that holds only Latin letters, made once and cached.
"""

import io
from contextlib import suppress
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import fontManager

from hetersim.files.atomic import write_atomically
from hetersim.files.cache import cache_folder

_LEAN = "hetersim Latin"
_LETTERS = "".join(map(chr, range(0x20, 0x100))) + "−…\u200b"
_WIDE = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS")


def families() -> list[str]:
    """Each character is taken from the first of these that has it."""
    with suppress(OSError):
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            fontManager.addfont(_lean_copy(name))
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in (_LEAN, "DejaVu Sans", *_WIDE) if name in installed]


def _lean_copy(name: str) -> Path:
    path = cache_folder() / "fonts" / mpl.__version__ / name
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _cut(Path(mpl.get_data_path(), "fonts", "ttf", name)))
    return path


def _cut(source: Path) -> bytes:
    from fontTools import subset  # type: ignore[import-untyped]

    options = subset.Options(name_IDs=["*"], legacy_kern=True, hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    cutter, content = subset.Subsetter(options), io.BytesIO()
    cutter.populate(text=_LETTERS)
    with subset.load_font(str(source), options, dontLoadGlyphNames=False) as font:
        cutter.subset(font)
        # The font's licence asks that a changed copy have another name.
        for record in font["name"].names:
            if record.nameID in (1, 3, 4, 6, 16):
                text = str(record).replace("DejaVu Sans", _LEAN)
                record.string = text.replace("DejaVuSans", _LEAN.replace(" ", ""))
        font.save(content)
    return content.getvalue()
