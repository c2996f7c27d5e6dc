"""Reading a log with one row for each task."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.errors import InputError, did_you_mean
from hetersim.files.csv import CsvTable, read_csv, read_parquet
from hetersim.files.layout import fold
from hetersim.files.source import plain_name
from hetersim.fleet.logs.saved import chosen_seed, chosen_variant, several_cells
from hetersim.fleet.readers.sources import files_of
from hetersim.fleet.readers.tables import Sheet, classes_of, mapped, united
from hetersim.scenario.schema.fleet import DeviceFile

ON_TIME, LATE, OFFLINE, SURPLUS = range(4)
STAGES = ("download_s", "compute_s", "upload_s")
COLUMNS = (
    *("device", "device_class", "samples", "bits", *STAGES, "outcome"),
    *("bytes_down", "bytes_up", "variant", "seed"),
)
_OUTCOMES = {
    **dict.fromkeys(("aggregated", "discarded", "ok", "success", "completed", "on-time"), ON_TIME),
    **dict.fromkeys(("late", "timeout"), LATE),
    **dict.fromkeys(("offline", "dropped"), OFFLINE),
    "surplus": SURPLUS,
}


@dataclass(frozen=True)
class TaskLog:
    names: Array
    classes: Array
    """Each device's class name."""
    device: Ints
    samples: Ints
    bits: Ints
    seconds: Floats
    """Tasks × stages, NaN where the log is blank."""
    sent: Floats
    """Tasks × (down, up), in bytes, NaN where the log does not say."""
    outcome: Ints


def read_log(file: DeviceFile, known_classes: list[str]) -> TaskLog:
    expected = mapped(file, COLUMNS)
    sheets = [Sheet(_read(path, expected), file) for path in files_of(file)]
    rows = _one_run(sheets, file)

    def column(read: Callable[[Sheet], Array]) -> Array:
        values: Array = np.concatenate([read(sheet) for sheet in sheets])[rows]
        return values

    codes, names = united([sheet.labels("device") for sheet in sheets])
    # In the order of their names' hashes, any first few devices are a fair sample of them all.
    logged = np.flatnonzero(np.bincount(codes[rows]))
    logged = logged[np.argsort([zlib.crc32(name.encode()) for name in names[logged]], stable=True)]
    place = np.zeros(len(names), np.int64)
    place[logged] = np.arange(len(logged))
    device = place[codes[rows]]
    class_codes, class_names = classes_of(sheets, known_classes)
    class_of = np.zeros(len(logged), np.int64)
    class_of[device] = class_codes[rows]
    for twice in device[class_of[device] != class_codes[rows]][:1]:
        raise InputError(
            f"{file.path}: device {names[logged[twice]]!r} is in two classes. Give it one, or, "
            "if these are several runs, add a variant or a seed column."
        )
    return TaskLog(
        names=names[logged],
        classes=class_names[class_of],
        device=device,
        samples=column(lambda sheet: _whole(sheet, "samples", 1, 10**9)),
        bits=column(lambda sheet: _whole(sheet, "bits", 2, 32)),
        seconds=column(_seconds),
        sent=column(_sent),
        outcome=column(_outcomes),
    )


def _read(path: Path, expected: list[str]) -> CsvTable:
    is_parquet = plain_name(path).suffix.lower() in (".parquet", ".pq")
    return read_parquet(path) if is_parquet else read_csv(path, expected)


def _one_run(sheets: list[Sheet], file: DeviceFile) -> Bools:
    """The rows of the chosen variant and seed, in a table that has such columns."""
    rows = np.ones(sum(map(len, sheets)), np.bool_)
    if "variant" in sheets[0]:
        codes, variants = united([sheet.labels("variant") for sheet in sheets])
        rows &= (variants == chosen_variant(variants.tolist(), file))[codes]
        for swept in (name for name in sheets[0].table.header if "." in name):
            if np.ptp(united([sheet.table.labels(swept) for sheet in sheets])[0][rows]):
                raise several_cells(file)
    if "seed" in sheets[0]:
        seeds = np.concatenate([sheet.table.numbers(sheet.theirs("seed")) for sheet in sheets])
        rows &= seeds == chosen_seed(np.unique(seeds[rows]).tolist(), file)
    return rows


def _whole(sheet: Sheet, column: str, least: int, most: int) -> Ints:
    values = sheet.amounts(column)
    fits = (least <= values) & (values <= most) & (values == np.floor(values))
    sheet.require(fits, column, f"is out of range. Give a whole number from {least} to {most:,}.")
    return values.astype(np.int64)


def _outcomes(sheet: Sheet) -> Ints:
    codes, words = sheet.labels("outcome")
    known = {fold(word): outcome for word, outcome in _OUTCOMES.items()}
    for code, word in enumerate(words):
        if fold(word) not in known:
            sheet.require(codes != code, "outcome", f"is unknown. {did_you_mean(word, _OUTCOMES)}")
    return np.array([known[fold(word)] for word in words])[codes]


def _seconds(sheet: Sheet) -> Floats:
    unfinished, columns = _outcomes(sheet) != ON_TIME, []
    for stage in STAGES:
        sheet.theirs(stage)
        columns.append(sheet.amounts(stage, optional=True))
        sheet.require(
            unfinished | ~np.isnan(columns[-1]),
            stage,
            "is no time, though the task was on time. Give one, or delete the row.",
        )
    return np.column_stack(columns)


def _sent(sheet: Sheet) -> Floats:
    return np.column_stack([sheet.amounts(f"bytes_{way}", optional=True) for way in ("down", "up")])
