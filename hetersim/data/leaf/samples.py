"""One client's `x` and `y`, from JSON to arrays."""

import struct
from itertools import chain, starmap
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from hetersim.arrays import Array
from hetersim.data.corpus import Content
from hetersim.data.dataset import LARGEST
from hetersim.data.images import FEMNIST_SHAPE, is_image_name
from hetersim.data.needs import Needs, label_problem, wrong_labels
from hetersim.data.text import Lexicon, code_points, word_lexicon
from hetersim.errors import InputError

X = TypeVar("X")
Y = TypeVar("Y")


class _Samples(msgspec.Struct, Generic[X, Y]):
    x: list[X]
    y: list[Y]


class _Comment(msgspec.Struct):
    target_tokens: list[list[str]]


class SampleReader:
    """Reads clients one by one. The first sample settles what all of them hold."""

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        self.content: Content | None = None
        self.shape: tuple[int, ...] = ()
        self.lexicon = Lexicon()

    def read(self, raw: msgspec.Raw, place: str) -> tuple[Array, Array] | None:
        """The client's arrays, or None if it has no samples. `place` names it in messages."""
        if self.content is None and (x := _decode(raw, Any, Any, place).x):
            self._settle(x[0], place)
        if self.content is None:
            return None
        read = {
            "numbers": self._numbers,
            "images": self._images,
            "characters": self._characters,
            "words": self._words,
        }[self.content]
        arrays = read(raw, place)
        return arrays if len(arrays[0]) else None

    def _settle(self, sample: Any, place: str) -> None:
        while isinstance(sample, list) and sample:
            self.shape += (len(sample),)
            sample = sample[0]
        if len(self.shape) <= 3 and not isinstance(sample, str | list):
            self.content = "numbers"
        elif isinstance(sample, str) and len(self.shape) == 2:
            self.content, self.shape, self.lexicon = "words", self.shape[1:], word_lexicon()
        elif isinstance(sample, str) and sample and not self.shape:
            self.content = "images" if is_image_name(sample) else "characters"
            self.shape = (len(sample),)
        else:
            raise InputError(
                f"{place}: x starts with {sample!r:.40}, but a sample must be numbers nested at "
                "most three deep, an image's name, a window of text or rows of tokens. "
                'Save other data as a table, with data.kind = "table".'
            )

    def _numbers(self, raw: msgspec.Raw, place: str) -> tuple[Array, Array]:
        sample_type: Any = float
        for _ in self.shape:
            sample_type = list[sample_type]
        samples = _decode(raw, sample_type, float, place)
        shape = self.shape or (1,)
        rows = samples.x if self.shape else [[value] for value in samples.x]
        for width in shape[:-1]:
            rows = list(chain.from_iterable(_of_width(rows, width, place)))
        pack = struct.Struct(f"={shape[-1]}f").pack
        try:
            packed = b"".join(starmap(pack, _of_width(rows, shape[-1], place)))
        except OverflowError:
            raise _too_large(place) from None
        x = np.frombuffer(packed, np.float32).reshape(-1, *shape)
        return _as_pixels(x), self._targets(samples.y, place)

    def _images(self, raw: msgspec.Raw, place: str) -> tuple[Array, Array]:
        samples = _decode(raw, str, float, place)
        return self.lexicon.ids(samples.x), self._targets(samples.y, place)

    def _characters(self, raw: msgspec.Raw, place: str) -> tuple[Array, Array]:
        samples = _decode(raw, str, str, place)
        x = code_points(samples.x, self.shape[0], lambda row: f"{place}, x[{row}]")
        return x, code_points(samples.y, 1, lambda row: f"{place}, y[{row}]")[:, 0]

    def _words(self, raw: msgspec.Raw, place: str) -> tuple[Array, Array]:
        samples = _decode(raw, list[list[str]], _Comment, place)
        targets = [comment.target_tokens for comment in samples.y]
        if list(map(len, samples.x)) != list(map(len, targets)):
            raise InputError(f"{place}: x and target_tokens differ in rows. Give a row for each.")
        return self._tokens(samples.x, place), self._tokens(targets, place)

    def _tokens(self, comments: list[list[list[str]]], place: str) -> Array:
        rows = _of_width(list(chain.from_iterable(comments)), self.shape[0], place)
        return self.lexicon.ids(chain.from_iterable(rows)).reshape(-1, *self.shape)

    def _targets(self, values: list[float], place: str) -> Array:
        y = np.array(values, np.float64)
        if self.needs.regression:
            if (np.abs(y) > LARGEST).any():
                raise _too_large(place)
            return y
        if len(wrong := wrong_labels(y, self.needs.classes)):
            problem = label_problem(y[wrong[0]], self.needs.classes)
            raise InputError(f"{place}, y[{wrong[0]}]: {problem}")
        return y.astype(np.int64)


def _decode(raw: msgspec.Raw, x_type: Any, y_type: Any, place: str) -> _Samples[Any, Any]:
    try:
        samples = msgspec.json.decode(raw, type=_Samples[x_type, y_type])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = str(error).replace(" - at `$.", " at `")
        raise InputError(f"{place}: {cause}. Correct it, or remove the client.") from None
    if len(samples.x) != len(samples.y):
        raise InputError(
            f"{place}: x has {len(samples.x)} samples, but y has {len(samples.y)}. "
            "Give one target for each sample."
        )
    return samples


def _too_large(place: str) -> InputError:
    return InputError(f"{place}: it holds a number too large for float32. Correct or scale it.")


def _of_width(rows: list[Any], width: int, place: str) -> list[Any]:
    if others := set(map(len, rows)) - {width}:
        raise InputError(
            f"{place}: a row has {others.pop()} values, but the data's first row has {width}. "
            "Give every sample one shape."
        )
    return rows


def _as_pixels(x: Array) -> Array:
    """FEMNIST's rows, 784 multiples of 1/255 given to 3 decimals or more, as images of bytes."""
    if x.shape[1:] != (784,) or not len(x) or x.min() < 0 or x.max() > 1:
        return x
    levels: Array = np.rint(x * 255)
    if np.abs(x * 255 - levels).max() > 0.13:
        return x
    return levels.astype(np.uint8).reshape(-1, *FEMNIST_SHAPE)
