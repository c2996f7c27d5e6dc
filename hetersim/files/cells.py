"""Numbers and times from columns of text, as people and spreadsheets write them.

Arrow imports pandas as soon as it converts a Python value or hands an array to NumPy. To spare
that time, columns are only matched against patterns here, and reach NumPy through DLPack.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetersim.arrays import Array, Bools, Floats

Cells: TypeAlias = Any
"""An Arrow array of text with no nulls."""

_MISSING = r"(?i)^(|-+|\?|na|n/a|#n/a|nan|null|none)$"
_EXPONENT = r"([eE][+-]?\d+)?"
_GROUPING = "[ \u00a0\u202f'’]"
_CLOCK = (
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
_STAMP = (
    r"^(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d{1,2})[-/.](?P<c>\d{1,4})" rf"(?:[T_, ]+{_CLOCK})?$"
)
_DURATION = r"^(?P<hour>\d+):(?P<minute>[0-5]\d):(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?$"
_OTHER_TIME = r"\d:\d\d|[A-Za-z]{3}.*\d{4}$"
"""A duration, or a date in a form that is then refused as a time and not as a number."""


class CellError(ValueError):
    """A cell that cannot be read. The message goes on from the cell's quoted text."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def to_numpy(values: Any) -> Array:
    """A writable copy of an Arrow array of numbers or truth values that has no nulls."""
    if pa.types.is_boolean(values.type):
        return to_numpy(values.cast(pa.uint8())).view(np.bool_)
    return np.array(np.from_dlpack(values))


def from_numpy(values: Array) -> Any:
    """An Arrow view of a NumPy array of numbers."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def trimmed(cells: Cells) -> Cells:
    """The cells without spaces around them. Bytes from 194 on begin Unicode's other spaces."""
    text = _bytes(cells)
    plain = not len(text) or (text.min() > ord(" ") and text.max() < 194)
    return cells if plain else pc.utf8_trim_whitespace(cells)


def matches(cells: Cells, pattern: str) -> Bools:
    return to_numpy(pc.match_substring_regex(cells, pattern))


def is_missing(cells: Cells) -> Bools:
    return matches(cells, _MISSING)


def marks_shown(cells: Cells) -> set[str]:
    """The decimal marks that some cell proves: `2,5` and `1.234,5` do, and `1,234` does not."""
    shown = set()
    for mark, other in (".,", ",."):
        proof = (
            rf"^[+-]?(\d*[{mark}](\d{{1,2}}|\d{{4,}})|(0|\d{{4,}})?[{mark}]\d+"
            rf"|\d{{1,3}}(([{other}]|{_GROUPING})\d{{3}})+[{mark}]\d+"
            rf"|\d*[{mark}]\d+[eE][+-]?\d+){_EXPONENT}$"
        )
        if _holds(cells, mark) and any(matches(some, proof).any() for some in (cells[:999], cells)):
            shown.add(mark)
    return shown


def is_numeric(cells: Cells) -> bool:
    """Whether most of the first values look like numbers."""
    cells = cells[:10_000]
    numbers = matches(cells, r"^[+−-]?[\d.,]*\d[.,]?([eE][+-]?\d+)?$")
    numbers &= ~matches(cells, r"\.\d\d?\.")
    return bool(2 * numbers.sum() > (~is_missing(cells)).sum())


def parse_numbers(cells: Cells, separator: str, file_marks: Callable[[], set[str]]) -> Floats:
    """Each cell's number, and NaN where it is missing.

    The decimal mark is the one that the column proves, or else the file's other numbers.
    """
    if not _holds(cells, ",." if separator != "," else ","):
        return _with_mark(cells, ".")
    marks = marks_shown(cells) or _marks_beside_millions(cells)
    if not marks:
        marks = file_marks()
        # Semicolons go with decimal commas, so the points elsewhere may be in versions or dates.
        if separator == ";" and marks == {"."} and _holds(cells, ","):
            marks = set()
    if len(marks) == 1:
        return _with_mark(cells, *marks)
    doubtful = matches(cells, rf"^[+-]?[\d.,]*[{',.' if separator == ';' else ','}]\d+$")
    if doubtful.any():
        raise CellError(
            int(doubtful.argmax()),
            "could hold a decimal mark or a thousands separator. Save the file with commas "
            "between fields, decimal points and no thousands separators.",
        )
    return _with_mark(cells, ".")


def is_time(cells: Cells) -> bool:
    """Whether the first cell is a date or a time on the clock, and not a number."""
    return bool(matches(cells[:1], _STAMP).any() or matches(cells[:1], _OTHER_TIME).any())


def is_date(cells: Cells) -> bool:
    return bool(matches(cells[:1], _STAMP).any())


def parse_times(cells: Cells) -> Floats:
    """Seconds since 1970 for dates, in UTC if they name a zone; seconds for `h:mm:ss`."""
    for zone in (None, "UTC"):
        if _casts(cells[:100], kind := pa.timestamp("us", zone)):
            try:
                return to_numpy(cells.cast(kind).cast(pa.int64())) / 1e6
            except pa.ArrowInvalid:
                break
    dated = is_date(cells)
    parts = pc.extract_regex(cells, _STAMP if dated else _DURATION)
    _require(to_numpy(parts.is_valid()), "is not a time. Write it as in 2024-01-31 23:59:00.")
    hour, minute, second = (_digits(parts, name) for name in ("hour", "minute", "second"))
    places = to_numpy(pc.binary_length(parts.field("fraction")))
    seconds = 60 * minute + second + _digits(parts, "fraction") / 10.0**places
    if not dated:
        return 3600 * hour + seconds
    _require((hour <= 24) & (minute < 60) & (second <= 60), "is no time of day. Correct it.")
    hour = np.where(matches(parts.field("half"), "."), hour % 12, hour)
    hour += 12 * matches(parts.field("half"), "[Pp]")
    ahead = 3600 * _digits(parts, "hours") + 60 * _digits(parts, "minutes")
    ahead[matches(parts.field("sign"), "-")] *= -1
    return 86_400 * _days(parts) + 3600 * hour + seconds - ahead


def _marks_beside_millions(cells: Cells) -> set[str]:
    """A mark that comes twice in a number groups its digits, which leaves the other one."""
    twice = r"^[+-]?\d{{1,3}}([{}]\d{{3}}){{2,}}$"
    return {mark for mark, other in (".,", ",.") if matches(cells, twice.format(other)).any()}


def _with_mark(cells: Cells, mark: str) -> Floats:
    if mark == "," and not _holds(cells, "."):
        cells, mark = pc.replace_substring(cells, ",", "."), "."
    if mark == "." and _casts(cells[:100], pa.float64()):
        try:
            return to_numpy(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    grouping = f"([{'.' if mark == ',' else ','}]|{_GROUPING})"
    whole = rf"(\d+|[1-9]\d?\d?({grouping}\d{{3}})+)"
    number = rf"^[+−-]?({whole}([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"
    for part in (cells[:100], cells):
        _require(
            matches(part, f"{number}|{_MISSING}"), "is not a number. Write digits with no unit."
        )
    cells = pc.replace_substring_regex(cells, _MISSING, "nan")
    cells = pc.replace_substring_regex(cells, rf"{grouping}|^\+", "")
    cells = pc.replace_substring(pc.replace_substring(cells, mark, "."), "−", "-")
    return to_numpy(cells.cast(pa.float64()))


def _days(parts: Any) -> Floats:
    """Days since 1970. Dates that end in their year must show which of day and month is first."""
    a, b, c = (_digits(parts, name) for name in "abc")
    if a[0] > 31:
        year, month, day = a, b, c
    elif (a > 12).any() or matches(parts.field("mark"), r"\.").all():
        day, month, year = a, b, c
    elif (b > 12).any() or (a == b).all():
        month, day, year = a, b, c
    else:
        raise CellError(0, "could be day first or month first. Write dates as in 2024-01-31.")
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
    real = (year >= 1000) & (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    _require(real, "is not a date. Write it as in 2024-01-31.")
    return np.asarray(dates.astype(np.int64), np.float64)


def _digits(parts: Any, name: str) -> Floats:
    """A group of digits as numbers, 0 where it is absent."""
    return to_numpy(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()))


def _holds(cells: Cells, characters: str) -> bool:
    """Whether any cell holds one of these ASCII characters."""
    return any((_bytes(cells) == ord(character)).any() for character in characters)


def _bytes(cells: Cells) -> Array:
    """All the cells' text, end to end, without a copy."""
    _, offsets, data = cells.buffers()
    if not len(cells) or not data:
        return np.zeros(0, np.uint8)
    first, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return np.frombuffer(data, np.uint8)[first:end]


def _casts(cells: Cells, kind: Any) -> bool:
    """Try a few cells first: a cast that fails on every cell is very slow."""
    try:
        cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _require(good: Bools, problem: str) -> None:
    if not good.all():
        raise CellError(int(good.argmin()), problem)
