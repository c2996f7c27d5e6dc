"""Compute traces: a factor on a device's usual speed, which load and throttling change."""

from hetersim.fleet.readers.formats import hinting_at_format
from hetersim.fleet.readers.steps import Series, read_steps
from hetersim.fleet.readers.tables import read_sheets
from hetersim.fleet.traces import TraceSet
from hetersim.scenario.schema.fleet import ComputeFile

COLUMNS = ("trace", "time_s", "speed", "period_s")


def read_compute(file: ComputeFile) -> TraceSet:
    with hinting_at_format(file, "compute"):
        return read_steps(read_sheets(file, COLUMNS), file, [Series("speed")])
