"""Devices one by one: from our CSV, from FedScale's measurements or from a log of tasks."""

from typing import Any

import numpy as np

from hetersim.arrays import Floats
from hetersim.errors import InputError
from hetersim.files.pickles import read_pickle
from hetersim.fleet.classes import ORDINARY, class_shares, known_classes
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.readers.formats import hinting_at_format
from hetersim.fleet.readers.records import read_records, uncollected
from hetersim.fleet.readers.tables import Sheet, classes_of, read_sheets, united
from hetersim.fleet.workload import Workload
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import DeviceFile

SPREADS = {"batch_s": "batch_sd_s", "down_mbps": "down_sd_mbps", "up_mbps": "up_sd_mbps"}
FIGURES = (*SPREADS, *SPREADS.values(), "failure_rate")
COLUMNS = ("device", "device_class", *FIGURES)

_NEEDS = {sd: mean for mean, sd in SPREADS.items()} | {
    "down_mbps": "up_mbps",
    "up_mbps": "down_mbps",
}
"""Columns that make sense only beside another."""
_TRAINING_OVER_INFERENCE = 3
_FEDSCALE_KBIT = 1024


def read_devices(scenario: Scenario, workload: Workload) -> DeviceTable:
    file = scenario.fleet.devices
    assert file is not None
    with hinting_at_format(file, "devices"):
        if file.format == "csv":
            return _csv(file, known_classes(scenario))
        if file.format == "fedscale":
            return _fedscale(file, class_shares(scenario), workload.batch_size)
        from hetersim.fleet.logs.rebuild import rebuild_fleet

        return rebuild_fleet(file, scenario, workload)


def _csv(file: DeviceFile, known: list[str]) -> DeviceTable:
    sheets = read_sheets(file, COLUMNS)
    rows, names = united([sheet.labels("device") for sheet in sheets])
    if len(names) < len(rows):
        twin = names[np.bincount(rows).argmax()]
        raise InputError(f"{file.path}: device {twin!r} has several rows. Keep one of them.")
    given = [column for column in FIGURES if any(column in sheet for sheet in sheets)]
    for column in given:
        sheets[0].theirs(_NEEDS.get(column, column))
    figures: dict[str, Any] = {
        column: np.concatenate([_figures(sheet, column) for sheet in sheets]) for column in given
    }
    classes = np.full(len(names), ORDINARY, object)
    if not given or any("device_class" in sheet for sheet in sheets):
        codes, class_names = classes_of(sheets, known)
        classes = class_names[codes]
    return DeviceTable(names, classes, **figures, notes=_unused(sheets, file))


def _figures(sheet: Sheet, column: str) -> Floats:
    if column not in sheet:
        return np.full(len(sheet), np.nan)
    values = sheet.measured(column)
    if column in SPREADS:
        sheet.require(values != 0, column, "must be above 0. Give the device's real figure.")
        if (spread := SPREADS[column]) in sheet:
            alone = np.isnan(values) & ~np.isnan(sheet.measured(spread))
            sheet.require(~alone, spread, f"is a spread with no mean. Give {column} too.")
    if column == "failure_rate":
        sheet.require(~(values > 1), column, "is no chance. Give a number from 0 to 1.")
    return values


def _unused(sheets: list[Sheet], file: DeviceFile) -> tuple[str, ...]:
    """Name the other columns where a usual one is absent, in case one of them was meant as it."""
    sheet = sheets[0]
    absent = [column for column in ("device_class", *SPREADS) if column not in sheet]
    used = {sheet.theirs(column) for column in COLUMNS if column in sheet}
    others = [name for name in sheet.table.header if name not in used]
    if not (absent and others):
        return ()
    return (
        f"{file.path}: there is no {', '.join(absent)}, so the defaults apply. Columns "
        f"{', '.join(map(repr, others[:10]))} are not read; `columns` can map them.",
    )


@uncollected()
def _fedscale(file: DeviceFile, shares: dict[str, float], batch_size: int) -> DeviceTable:
    """`computation` is the inference time of one sample, in milliseconds."""
    records = read_records(file.path, read_pickle)
    batch_s = records.positive("computation") * _TRAINING_OVER_INFERENCE * batch_size / 1000
    mbps = records.positive("communication") * _FEDSCALE_KBIT / 1e6

    # The file names no classes, so the bundled ones go by rank, from the slowest devices on.
    # Devices of one speed share the class of the middle one.
    _, speed_of, counts = np.unique(-batch_s, return_inverse=True, return_counts=True)
    slower_share = ((counts.cumsum() - counts / 2) / len(batch_s))[speed_of]
    codes = np.searchsorted(np.cumsum(list(shares.values()))[:-1], slower_share)
    classes = np.array(list(shares), object)[codes]
    return DeviceTable(records.names, classes, batch_s, down_mbps=mbps, up_mbps=mbps)
