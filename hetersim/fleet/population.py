"""Who the devices are: classes with shares, or the rows of a devices file."""

from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.errors import InputError
from hetersim.fleet.classes import DeviceClass, class_shares, device_class
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.fleet import KIND
from hetersim.fleet.joining import join_devices, join_log
from hetersim.fleet.names import coded
from hetersim.fleet.traces import SECOND_US
from hetersim.fleet.workload import Workload
from hetersim.scenario.schema import Scenario
from hetersim.widths import COMPUTE, DOWNLOAD, UPLOAD


@dataclass(frozen=True)
class Population:
    """The fleet's devices, before the seed has dealt them anything."""

    classes: tuple[DeviceClass, ...]
    """From the slowest to the fastest."""
    kinds: Array
    names: Array | None
    kind_of: Array | None = None
    """Each device's kind, where a file fixes it."""
    counts: Ints | None = None
    """Otherwise, how many devices each class has."""
    has_rates: bool = False
    """Whether the kinds carry their own link rates."""
    notes: tuple[str, ...] = ()


def from_shares(
    scenario: Scenario, workload: Workload, clients: int, names: Array | None
) -> Population:
    shares = class_shares(scenario)
    classes = [device_class(name, scenario, workload) for name in shares]
    for timeless in (each.name for each in classes if each.batch_s is None):
        raise InputError(
            f"fleet.profiles: class {timeless!r} has no batch time for this model. "
            f"Set fleet.profiles.{timeless}.batch_s."
        )
    classes.sort(key=lambda each: (-(each.batch_s or 0), each.name))
    ends = np.cumsum([shares[each.name] for each in classes])
    counts = np.diff(np.rint(ends / ends[-1] * clients).astype(np.int64), prepend=0)
    return Population(tuple(classes), _kinds(classes, scenario, workload), names, counts=counts)


def from_table(
    table: DeviceTable, scenario: Scenario, workload: Workload, sizes: Ints, names: Array | None
) -> Population:
    assert scenario.fleet.devices is not None
    path = scenario.fleet.devices.path
    class_names, class_of = coded(table.classes)
    classes = [device_class(name, scenario, workload) for name in class_names]
    kinds = _kinds(classes, scenario, workload).take(class_of)
    _give(kinds, COMPUTE, table.batch_s, table.batch_sd_s)
    if table.failure_rate is not None:
        given = ~np.isnan(table.failure_rate)
        kinds["failure_rate"][given] = table.failure_rate[given]
    has_rates = scenario.fleet.links is None and table.down_mbps is not None
    if has_rates:
        kinds["rate"][:, [DOWNLOAD, UPLOAD]] = np.nan
        _give(kinds, DOWNLOAD, table.down_mbps, table.down_sd_mbps)
        _give(kinds, UPLOAD, table.up_mbps, table.up_sd_mbps)
    for row, stage in np.argwhere(np.isnan(kinds["rate"]))[:1]:
        column = ("down_mbps", "batch_s", "up_mbps")[stage]
        raise InputError(f"{path}: device {str(table.names[row])!r} has no {column}. Give it one.")

    slowest_first = np.argsort(
        np.bincount(class_of, kinds["rate"][:, COMPUTE]) / np.bincount(class_of), kind="stable"
    )
    kinds["device_class"] = np.argsort(slowest_first)[class_of]
    if table.samples is None:
        rows, device_names, notes = join_devices(table.names, len(sizes), names, path)
    else:
        samples = workload.samples(sizes)
        rows, device_names, notes = join_log(table.names, table.samples, samples, names, path)
    kind_of = rows.astype(np.int32)
    ordered = tuple(classes[index] for index in slowest_first)
    return Population(ordered, kinds, device_names, kind_of, None, has_rates, table.notes + notes)


def _kinds(classes: list[DeviceClass], scenario: Scenario, workload: Workload) -> Array:
    kinds = np.zeros(len(classes), KIND)
    sensing = scenario.sensing
    for index, each in enumerate(classes):
        if isinstance(sensing.adc_bits, dict) and each.name not in sensing.adc_bits:
            raise InputError(f"sensing.adc_bits: class {each.name!r} has no width. Give it one.")
        adc_bits = sensing.bits_of(each.name) or sensing.reference_bits
        batch_s = each.batch_s or np.nan
        kinds[index] = (
            index,
            (1, 1 / (batch_s * SECOND_US), 1),
            (0, each.batch_sd_s / batch_s, 0),
            scenario.fleet.failure_rate,
            each.compute_w,
            each.radio_w,
            workload.conversions * sensing.adc_step_j * 2**adc_bits,
        )
    return kinds


def _give(kinds: Array, stage: int, mean: Floats | None, sd: Floats | None) -> None:
    """Replace the class's figures wherever a device has its own."""
    if mean is None:
        return
    given = ~np.isnan(mean)
    kinds["rate"][given, stage] = (1 / (mean * SECOND_US) if stage == COMPUTE else mean)[given]
    kinds["cv"][given, stage] = 0 if sd is None else np.nan_to_num(sd / mean)[given]
