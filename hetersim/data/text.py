"""Text as token ids, with a vocabulary fitted on training rows alone."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import IGNORED, Split, offsets_of
from hetersim.errors import InputError

PADDING, UNKNOWN = 0, 1
ALPHABET = "\n !\"&'(),-.0123456789:;>?ABCDEFGHIJKLMNOPQRSTUVWXYZ[]abcdefghijklmnopqrstuvwxyz}"
"""LEAF's 80 characters for Shakespeare, in its order."""

_WORD = re.compile(r"\w+(?:['’]\w+)*|[^\w\s]")
_BLOCK = 1 << 16


class Lexicon(dict[str, int]):
    """Numbers strings in the order in which they are first seen."""

    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]

    def ids(self, words: Iterable[str]) -> Array:
        return np.fromiter(map(self.__getitem__, words), np.int32)


def word_lexicon() -> Lexicon:
    return Lexicon({"<PAD>": PADDING, "<UNK>": UNKNOWN})


def code_points(texts: Sequence[str], width: int, place: Callable[[int], str]) -> Array:
    """A row for each text, in the narrowest type that holds it. `place` names a text."""
    if set(map(len, texts)) - {width}:
        row = next(row for row, text in enumerate(texts) if len(text) != width)
        raise InputError(
            f"{place(row)}: {texts[row][:100]!r} has {len(texts[row])} characters, not {width}. "
            "Give windows of one length, each with the one character that follows it."
        )
    blocks = [np.empty(0, np.uint8)]
    for start in range(0, len(texts), _BLOCK):
        points = np.frombuffer("".join(texts[start : start + _BLOCK]).encode("utf-32-le"), "<u4")
        blocks.append(points.astype(np.min_scalar_type(points.max(initial=0))))
    return np.concatenate(blocks).reshape(len(texts), width)


def sentences(texts: Iterable[str], width: int, lexicon: Lexicon) -> Array:
    """The first `width` words of each text, padded in front so that the last step sees a word."""
    rows = ((["<PAD>"] * width + _words(text)[:width])[-width:] for text in texts)
    return lexicon.ids(chain.from_iterable(rows)).reshape(-1, width)


def next_words(texts: Iterable[str], width: int, lexicon: Lexicon) -> tuple[Array, Array, Ints]:
    """Rows of `width` words, the word after each, and the text that each row is from."""
    x: list[str] = []
    y: list[str] = []
    source: list[int] = []
    for number, words in enumerate(map(_words, texts)):
        padding = ["<PAD>"] * (-(len(words) + 1) % width)
        x += ["<BOS>", *words, *padding]
        y += [*words, "<EOS>", *padding]
        source += [number] * (len(x) // width - len(source))
    return lexicon.ids(x).reshape(-1, width), lexicon.ids(y).reshape(-1, width), np.array(source)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def sliding_windows(texts: Sequence[str], width: int) -> Split:
    """Every window of each client's text, and the character after it."""
    points = [code_points([text], len(text), str)[0] for text in texts]
    rows = [sliding_window_view(line, width + 1) for line in points if len(line) > width]
    joined = np.concatenate([np.empty((0, width + 1), np.uint8), *rows])
    sizes = np.array([max(len(line) - width, 0) for line in points])
    return Split(joined[:, :-1], joined[:, -1], offsets_of(sizes))


def token_counts(arrays: Iterable[Array], size: int) -> Ints:
    """How often each of `size` ids occurs."""
    counts = np.zeros(size, np.int64)
    for ids in arrays:
        for start in range(0, len(ids), _BLOCK):
            counts += np.bincount(ids[start : start + _BLOCK].ravel(), minlength=size)
    return counts


def commonest(counts: Ints, spell: Callable[[int], str], size: int) -> Array:
    """The new id of each old one: 2 up for the commonest, ties by spelling, and else `UNKNOWN`."""
    seen = (np.flatnonzero(counts[2:]) + 2).tolist()
    kept = sorted(seen, key=lambda old: (-counts[old], spell(old)))[: size - 2]
    table = np.full(len(counts), UNKNOWN, np.int32)
    table[PADDING] = PADDING
    table[kept] = np.arange(len(kept)) + 2
    return table


def alphabet_table(size: int) -> Array:
    """The id of each code point. As in LEAF, a character outside the alphabet is a space."""
    table = np.full(size, ALPHABET.index(" "), np.int8)
    table[list(map(ord, ALPHABET))] = np.arange(len(ALPHABET))
    return table


def renumbered(splits: Mapping[str, Split], table: Array, targets: bool) -> dict[str, Split]:
    """The splits with new ids, for their `targets` too if those are tokens."""

    def target(y: Array) -> Array:
        return np.where(y == PADDING, IGNORED, table[y].astype(np.int64)) if targets else y

    return {name: Split(table[s.x], target(s.y), s.offsets) for name, s in splits.items()}
