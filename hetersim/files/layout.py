"""Where a CSV file's table starts, and what separates its fields."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

_SEPARATORS = "\t;|,"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_NUMBER = re.compile(r'"?[+-]?\.?\d[\d.,:/_eETZ"+-]*')
_TITLES = 30
_LINES_SEEN = 100
_CHARACTERS_SEEN = 1 << 22


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    """One name for each field of a row, empty where a column has none."""
    line: int
    """The header's line, from 1."""
    start: int
    """The place in the text of the line after the header."""


def fold(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Time (s)` is `time_s`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def is_blank(text: str) -> bool:
    return not text.strip(' \t\r\n\u00a0,;|"')


def find_layout(text: str, expected: Collection[str]) -> Layout | None:
    """The header is the line that names most expected columns, or else the table's first line."""
    lines = []
    for number, line in enumerate(_LINE.finditer(text, 0, _CHARACTERS_SEEN), 1):
        if not is_blank(line[1]):
            lines.append((number, line))
            if len(lines) == _LINES_SEEN:
                break
    if not lines:
        return None
    splits = {mark: [_split(line[1], mark) for _, line in lines] for mark in _SEPARATORS}
    separator, place = _by_names(splits, expected) or _by_shape(splits)
    header, *rows = splits[separator][place:]
    # Rows may end in a separator that the header lacks, or the reverse.
    width = _usual([len(row) for row in rows]) if rows else len(header)
    full = [row for row in [header, *rows] if row is header or len(row) == width]
    if not any(cell for row in full for cell in row[min(width, len(header)) :]):
        header = (header + [""] * width)[:width]
    names = ["" if is_blank(name) else unicodedata.normalize("NFC", name) for name in header]
    number, line = lines[place]
    return Layout(separator, names, number, line.end())


def with_tabs(text: str) -> str:
    """The same lines, with one tab wherever spaces or a semicolon separate two values."""
    text = text.replace(" ", "\t").replace(";", "\t").replace(",\t", "\t")
    while "\t\t" in text:
        text = text.replace("\t\t", "\t")
    for end in "\r\n":
        text = text.replace(f"\t{end}", end).replace(f"{end}\t", end)
    return text.strip("\t")


def bare_layout(text: str, columns: Sequence[str]) -> Layout | None:
    """Rows start at the first line that looks like one, even if damaged. Titles may come first."""
    for number, line in enumerate(islice(_LINE.finditer(text), _TITLES)):
        numbers = [_NUMBER.fullmatch(word) is not None for word in line[1].split("\t")]
        short = len(numbers) <= len(columns) + 1 and not line[1].startswith("#\t")
        if all(numbers) or line[1][:1].isdigit() or (short and any(numbers)):
            separator = "\t" if "\t" in line[1] or len(columns) == 1 else ","
            return Layout(separator, list(columns), number, line.start())
    return None


def _by_names(
    splits: dict[str, list[list[str]]], expected: Collection[str]
) -> tuple[str, int] | None:
    wanted = {fold(name) for name in expected}
    best, most = None, 0
    for separator in reversed(_SEPARATORS):
        for place, row in enumerate(splits[separator][:_TITLES]):
            found = len(wanted.intersection(map(fold, row))) if wanted else 0
            if found > most:
                best, most = (separator, place), found
        if most == len(wanted):
            break
    return best


def _by_shape(splits: dict[str, list[list[str]]]) -> tuple[str, int]:
    """Commas come last, since they may be decimal marks in a file with another separator."""
    for separator, rows in splits.items():
        widths = [len(row) for row in rows]
        width = _usual(widths)
        if width > 1 and 2 * widths.count(width) >= len(rows):
            filled = [sum(not is_blank(cell) for cell in row) for row in rows]
            usual = _usual(filled)
            # A header may leave one column unnamed, as pandas does its index.
            return separator, next(
                place
                for place, count in enumerate(filled)
                if count >= usual or (count >= max(2, usual - 1) and widths[place] == width)
            )
    return ",", 0


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = [line]
    return [cell.strip() for cell in cells]


def _usual(counts: list[int]) -> int:
    """The commonest count, and the largest of those that tie."""
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]
