"""What the `hetersim trace` commands share: reading any file of a fleet, and writing a new one."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import ValidationError

from hetersim.errors import InputError
from hetersim.files.atomic import write_atomically
from hetersim.fleet import portraits, writing
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.logs.saved import is_results_folder
from hetersim.fleet.readers.availability import read_availability
from hetersim.fleet.readers.compute import read_compute
from hetersim.fleet.readers.devices import read_devices
from hetersim.fleet.readers.formats import likely_formats
from hetersim.fleet.readers.links import read_links
from hetersim.fleet.traces import TraceSet
from hetersim.fleet.workload import Workload
from hetersim.scenario.explain import explain
from hetersim.scenario.layers import applied, layer_of
from hetersim.scenario.load import load_study
from hetersim.scenario.overrides import parse_assignments
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.base import Section
from hetersim.scenario.schema.fleet import AvailabilityFile, ComputeFile, DeviceFile, LinkFile

Settings = TypeVar("Settings", bound=Section)


class Handling(NamedTuple):
    portrait: Callable[[Any], portraits.Portrait]
    as_csv: Callable[[Any], bytes]


HANDLING: dict[str, Handling] = {
    "links": Handling(portraits.links_portrait, writing.links_csv),
    "availability": Handling(portraits.availability_portrait, writing.availability_csv),
    "compute": Handling(portraits.compute_portrait, writing.compute_csv),
    "devices": Handling(portraits.devices_portrait, writing.devices_csv),
}
_KIND_OF_FORMAT: dict[str | None, str] = {
    "mahimahi": "links",
    "two-column": "links",
    "task-log": "devices",
}


def read_any(
    path: Path, kind: str | None, form: str | None, sets: list[str] | None, scenario: str | None
) -> tuple[str, TraceSet | DeviceTable]:
    """Read a file or a folder, whose kind and format are guessed unless they are given."""
    keys = {"path": str(path)} | applied({}, layer_of(parse_assignments(sets)))
    keys |= {"format": form} if form else {}
    mapped = keys["columns"] if isinstance(keys.get("columns"), dict) else {}
    likely = [("devices", "task-log")] if is_results_folder(path) else likely_formats(path, mapped)
    kind = kind or _KIND_OF_FORMAT.get(form) or (likely[0][0] if likely else None)
    if kind is None:
        raise InputError(
            f"{path}: it is empty, or in no format that hetersim recognises. Give --kind and "
            "--format, or map a table's columns, as in --set columns.time_s=Timestamp."
        )
    keys.setdefault("format", next((name for of, name in likely if of == kind), "csv"))
    if kind == "links":
        return kind, read_links(validated(LinkFile, keys))
    if kind == "availability":
        return kind, read_availability(validated(AvailabilityFile, keys))
    if kind == "compute":
        return kind, read_compute(validated(ComputeFile, keys))
    return kind, _devices(validated(DeviceFile, keys), scenario)


def validated(section: type[Settings], keys: dict[str, Any]) -> Settings:
    try:
        return section.model_validate(keys)
    except ValidationError:
        raise InputError(explain(section, keys).message) from None


def refuse_to_replace(out: Path, overwrite: bool) -> None:
    if out.is_dir():
        raise InputError(f"{out}: it is a folder. Name a file to write.")
    if out.exists() and not overwrite:
        raise InputError(f"{out}: it exists already. Name another file, or add --overwrite.")


def write(out: Path, content: bytes) -> None:
    """Write a file, gzipped if its name ends in `.gz`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    packed = out.suffix.lower() == ".gz"
    write_atomically(out, gzip.compress(content, 6, mtime=0) if packed else content)


def _devices(file: DeviceFile, source: str | None) -> DeviceTable:
    """Batch times depend on a scenario's batch size, and a log's rates on its model's size."""
    if source is None:
        if file.format == "task-log":
            raise InputError(
                f"{file.path}: a log's times only make sense with its model and batch size. "
                "Name the scenario that has them with --scenario."
            )
        bare = {
            "data": {"kind": "counts"},
            "model": {"kind": "logistic"},
            "fleet": {"devices": file},
        }
        scenario = Scenario.model_validate(bare)
        batch_size = scenario.training.batch_size
        return read_devices(scenario, Workload(np.zeros(33, np.int64), batch_size, 1, (True,) * 3))

    from hetersim.experiment.inputs import prepare

    scenario = load_study(source).cases[0].scenario
    fleet = scenario.fleet.model_copy(update={"devices": file, "classes": None, "skew": 0.0})
    scenario = scenario.model_copy(update={"fleet": fleet})
    return read_devices(scenario, prepare(scenario, timing_only=True).depot.workload)
