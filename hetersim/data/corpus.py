"""Samples as a reader finds them, before anything is held out or fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hetersim.arrays import Array
from hetersim.data.dataset import Split

Content = Literal["numbers", "images", "characters", "words"]


@dataclass(frozen=True)
class Corpus:
    splits: Mapping[str, Split]
    """`train`, and whichever other splits the files themselves set apart."""
    content: Content
    """What `x` holds: numbers, the ids of images, code points, or the ids of words."""
    names: Array | None = None
    lexicon: Sequence[str] = ()
    """The word or image file that each id stands for."""
    in_order: bool = False
    """Whether neighbouring samples are related, so that a random split would leak."""
    notes: Sequence[str] = ()
