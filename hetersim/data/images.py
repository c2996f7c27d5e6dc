"""Image files as arrays of bytes: rows × height × width × channels."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import Split, hold_to_limit
from hetersim.data.progress import tracked
from hetersim.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff")
FEMNIST_SHAPE = (28, 28, 1)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")
_AT_ONCE = 1024
_PER_THREAD = 64


class Picture(NamedTuple):
    place: str
    """Where the data set names or holds it, for messages."""
    source: bytes | Path


Album: TypeAlias = Callable[[Ints], Iterator[Picture]]
"""Gives the pictures that have the given ids, which ascend."""


def is_image_name(text: str) -> bool:
    return text.lower().endswith(SUFFIXES)


def decoded(
    splits: Mapping[str, Split], album: Album, shape: Sequence[int] | None
) -> dict[str, Split]:
    """The splits with pixels in place of ids. Each picture is decoded straight into its row."""
    ids = np.concatenate([split.x for split in splits.values()])
    order = np.argsort(ids, kind="stable")
    pictures = album(ids[order])
    first = next(pictures)
    shape = shape or _pixels(first, None).shape
    hold_to_limit(
        len(ids) * math.prod(shape),
        f"data.image_shape: {len(ids):,} images of {list(shape)}",
        "Make them smaller, or lower data.clients.",
    )
    pixels = np.empty((len(ids), *shape), np.uint8)
    jobs = zip(order, chain([first], pictures), strict=True)
    starts = range(0, len(ids), _AT_ONCE)
    with ThreadPoolExecutor() as pool:
        for _ in tracked(starts, len(starts), "Decoding images"):
            batch = list(islice(jobs, _AT_ONCE))
            shares = [batch[k : k + _PER_THREAD] for k in range(0, len(batch), _PER_THREAD)]
            list(pool.map(partial(_fill, pixels), shares))
    parts = np.split(pixels, np.cumsum([len(split.x) for split in splits.values()])[:-1])
    return {
        name: Split(part, split.y, split.offsets)
        for (name, split), part in zip(splits.items(), parts, strict=True)
    }


def is_ink_on_white(x: Array) -> bool:
    return x.shape[1:] == FEMNIST_SHAPE and bool(x[:: len(x) // 1000 + 1].mean() > 127.5)


def _fill(pixels: Array, jobs: Iterable[tuple[int, Picture]]) -> None:
    for row, picture in jobs:
        pixels[row] = _pixels(picture, pixels.shape[1:])


def _pixels(picture: Picture, shape: Sequence[int] | None) -> Array:
    from PIL import Image, ImageOps

    source = picture.source
    name = "the image" if isinstance(source, bytes) else source
    try:
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, "r", _FORMATS
        ) as image:
            ImageOps.exif_transpose(image, in_place=True)
            grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
            height, width, channels = shape or (image.height, image.width, 1 if grey else 3)
            if image.mode in ("I", "F"):
                raise InputError(
                    f"{picture.place}: {name} has 32-bit pixels, whose range is unknown. "
                    "Save it with 8 or 16 bits, or save the arrays as NPZ."
                )
            plain = _opaque(_eight_bit(image)).convert("L" if channels == 1 else "RGB")
            return np.asarray(plain.resize((width, height))).reshape(height, width, channels)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{picture.place}: there is no image {source!s}. Put it there.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError(
            f"{picture.place}: {name} is empty, cut short, too large or not one of "
            f"{', '.join(_FORMATS)}. Replace it."
        ) from None


def _opaque(image: "Image") -> "Image":
    """On white. Dropping the transparency would turn a drawing in black ink all black."""
    from PIL.Image import alpha_composite, new

    if not image.has_transparency_data:
        return image
    return alpha_composite(new("RGBA", image.size, "white"), image.convert("RGBA"))


def _eight_bit(image: "Image") -> "Image":
    """Pillow's own conversion of 16-bit grey would clip it at 255."""
    from PIL.Image import fromarray

    if not image.mode.startswith("I;16"):
        return image
    return fromarray((np.asarray(image) >> 8).astype(np.uint8))
