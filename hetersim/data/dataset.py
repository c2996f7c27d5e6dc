"""A federated data set in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.errors import InputError
from hetersim.files.source import MAX_BYTES, read_bytes

IGNORED = -1
"""A target that counts for nothing, such as the padding after a sentence."""
LARGEST = np.finfo(np.float32).max
MAX_DATA_BYTES = 16 << 30
"""The most that a data set's arrays may take."""


@dataclass(frozen=True)
class Split:
    """Every client's samples, end to end: client `k` has rows `offsets[k]:offsets[k + 1]`.

    Both arrays are C-contiguous and may be read-only. `x` is uint8 for images (rows × height ×
    width × channels, 255 meaning 1.0), a signed integer for tokens, and otherwise float32 in the
    shape that a model reads.
    `y` is int64 for labels (one a row, or one a token), and float32 for regression targets.
    """

    x: Array
    y: Array
    offsets: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)


@dataclass(frozen=True)
class Dataset:
    sizes: Ints
    """Training samples of each client. A client with none is never selected."""
    splits: Mapping[str, Split] = field(default_factory=dict)
    """`train`, `test` and perhaps `validation`; empty where only sizes are known or needed."""
    shape: tuple[int, ...] | None = None
    """The shape of one sample, where it is known."""
    classes: int | None = None
    """The number of labels, or None for regression."""
    unknown: int | None = None
    """The label that stands for any rare word. Predicting it is never right."""
    vocabulary: int | None = None
    """The number of token ids, where `x` holds tokens."""
    names: Array | None = None
    """The clients' names, where they have any."""
    notes: tuple[str, ...] = ()
    """What users should be told once, such as how many rows were left out."""
    images: bool = False
    """Whether `x` holds images as bytes."""

    @property
    def clients(self) -> int:
        return len(self.sizes)


def offsets_of(sizes: Ints) -> Ints:
    """Where each client's rows start, and where the last one's end."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def hold_to_limit(size: int, cause: str, fix: str) -> None:
    """Refuse to make arrays of more than `MAX_DATA_BYTES`."""
    if size > MAX_DATA_BYTES:
        raise InputError(
            f"{cause} would take {size / 2**30:,.1f} GiB, over the limit of "
            f"{MAX_DATA_BYTES >> 30} GiB. {fix}"
        )


def refuse_huge(files: Iterable[Path]) -> None:
    """Refuse any file that is too large to read whole, before time is spent on hashing it."""
    for file in files:
        if file.stat().st_size > MAX_BYTES:
            read_bytes(file)  # Raises, and names the limit.
