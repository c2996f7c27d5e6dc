"""Users' tables under our column names and in our units."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError, did_you_mean
from hetersim.files.cells import matches
from hetersim.files.csv import CsvTable, read_csv
from hetersim.files.source import files_in
from hetersim.fleet.names import coded
from hetersim.fleet.readers.sources import trace_name
from hetersim.fleet.readers.units import MBPS, SECONDS
from hetersim.fleet.segments import is_in_order
from hetersim.scenario.schema.fleet import DeviceFile, TraceFile

_LARGEST = 1e12
_OTHER_UNITS = {
    "time_unit": r"((?<![A-Za-z])(?i:ms|us|µs|min|h)|Ms)\W*$|(?i:milli|micro|minutes|hours)",
    "rate_unit": r"(?i:([kg]|(?<![a-z]))(bps|bit/?s|b/s)|[kg]bit|byte)|MBps|MB/s",
}
"""What shows in a column's name that its unit is not ours."""


class Sheet:
    """One file's table, whose columns go by our names."""

    def __init__(self, table: CsvTable, file: DeviceFile | TraceFile) -> None:
        self.table = table
        self._file = file

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, column: str) -> bool:
        return column in self._file.columns or column in self.table

    @property
    def names_traces(self) -> bool:
        return "trace" in self or "device" in self

    def theirs(self, column: str) -> str:
        """The file's name for one of our columns."""
        name = self._file.columns.get(column, column)
        if name not in self.table:
            raise InputError(
                f"{self.table.path}: there is no column {name!r}. "
                f"{did_you_mean(name, (known[:60] for known in self.table.header))} "
                f'Rename it, or set columns = {{{column} = "its name"}}.'
            )
        return self.table.find(name)

    def require(self, good: Bools, column: str, problem: str) -> None:
        self.table.require(good, self.theirs(column), problem)

    def labels(self, column: str) -> tuple[Ints, Array]:
        codes, names = self.table.labels(self.theirs(column))
        self.require((names != "")[codes], column, "names nothing. Give every row a name.")
        if "\n" in (text := "".join(names)) or "# " in text:
            self.require(
                ~matches(self.table.cells(self.theirs(column)), r"^# |\n"),
                column,
                "is a comment, or runs over several lines. Delete the row, or check its quotes.",
            )
        return codes, names

    def traces(self) -> tuple[Ints, Array]:
        """Each row's trace. A file with no such column is one trace, named after the file."""
        if self.names_traces:
            return self.labels("trace" if "trace" in self else "device")
        return np.zeros(len(self), np.int64), np.array([trace_name(self.table.path)], object)

    def amounts(self, column: str, *, optional: bool = False) -> Floats:
        """Numbers from 0 up, in our units. An `optional` one is NaN where it is not given."""
        if optional and column not in self:
            return np.full(len(self), np.nan)
        name = self.theirs(column)
        if column.endswith("_s") and not optional:
            values = self.table.seconds(name)
            self._refuse_serial_dates(values, column)
        else:
            values = self.table.numbers(name, optional=optional)
        self.require(~(values < 0), column, "is negative. Give 0 or more.")
        values *= self._unit(column)
        self.require(~(values > _LARGEST), column, "is too large. Check the column's unit.")
        return values

    def measured(self, column: str) -> Floats:
        """NaN for an empty cell or a dash, as loggers write for a sample that they missed.

        A written NaN is more often the trace of a failed calculation, and is refused.
        """
        name = self.theirs(column)
        values = self.amounts(column, optional=True)
        if (absent := np.isnan(values)).any():
            blank = matches(self.table.cells(name), "^-*$")
            self.require(blank | ~absent, column, "is no number. Give one, or leave it empty.")
        return values

    def _refuse_serial_dates(self, values: Floats, column: str) -> None:
        """Spreadsheets count days from 1900, with the time of day as a fraction."""
        like_days = values.min() > 40_000 and values.max() < 55_000 and np.ptp(values) < 400
        if like_days and "time_unit" not in self._file.model_fields_set:
            self.require(
                values == np.floor(values),
                column,
                'may be a spreadsheet\'s date. Save it as a date, or set time_unit = "s".',
            )

    def refuse_midnight(self, falls: Bools, column: str) -> None:
        """Where times of day with no date fall, the day may have changed."""
        name = self.theirs(column)
        if self.table.is_time(name) and not self.table.is_date(name):
            self.require(
                ~falls, column, "may be past midnight. Give dates too, or go on as in 25:00:00."
            )

    def _unit(self, column: str) -> float:
        name = self.theirs(column)
        if column.endswith("_s") and not self.table.is_time(name):
            key, factors = "time_unit", SECONDS
        elif column.endswith("_mbps"):
            key, factors = "rate_unit", MBPS
        else:
            return 1.0
        unit = getattr(self._file, key)
        if key not in self._file.model_fields_set and re.search(_OTHER_UNITS[key], name):
            raise InputError(
                f"{self.table.path}: by its name, column {name!r} may not be in {unit}. Set {key}."
            )
        return factors[unit]


def read_sheets(file: DeviceFile | TraceFile, columns: Sequence[str]) -> list[Sheet]:
    """The CSV files at the path, of which we may read these columns."""
    expected = mapped(file, columns)
    return [Sheet(read_csv(path, expected), file) for path in files_in(Path(file.path))]


def mapped(file: DeviceFile | TraceFile, columns: Sequence[str]) -> list[str]:
    """The file's names for our columns."""
    for unknown in file.columns.keys() - set(columns):
        raise InputError(
            f"{file.path}: columns maps {unknown!r}, which is not one of our columns. "
            f'{did_you_mean(unknown, columns)} Write columns = {{ours = "yours"}}.'
        )
    return [file.columns.get(column, column) for column in columns]


def traces_of(sheets: Sequence[Sheet], time_s: Floats) -> tuple[Ints, Array]:
    """Each row's trace, and the names: as they come, or by name if the rows are in no order."""
    trace, names = united([sheet.traces() for sheet in sheets])
    if is_in_order(trace, time_s) or (time_s[1:] >= time_s[:-1]).all():
        return trace, names
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    order = np.array(sorted(range(len(names)), key=padded.__getitem__))
    return np.argsort(order)[trace], names[order]


def classes_of(sheets: Sequence[Sheet], known: Collection[str]) -> tuple[Ints, Array]:
    """Each row's class, and the names, in which `le` and `LE.` are the known class `LE`."""
    codes, names = united([sheet.labels("device_class") for sheet in sheets])
    spelling = {name.casefold(): name for name in known}
    spelled = [
        name if name in known else spelling.get(name.casefold().rstrip("."), name) for name in names
    ]
    distinct, code_of = coded(np.array(spelled, object))
    return code_of[codes], np.array(distinct, object)


def united(labels: Sequence[tuple[Ints, Array]]) -> tuple[Ints, Array]:
    """The labels of several files as one column, in which equal names are one."""
    if len(labels) == 1:
        return labels[0]
    index: dict[str, int] = {}
    codes = [
        np.array([index.setdefault(name, len(index)) for name in names])[rows]
        for rows, names in labels
    ]
    return np.concatenate(codes), np.array(list(index), object)
