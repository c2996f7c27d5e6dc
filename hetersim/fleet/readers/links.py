"""Link traces: rates in Mbit/s, down and up."""

from dataclasses import replace
from pathlib import Path

from hetersim.errors import InputError
from hetersim.files.source import files_in
from hetersim.fleet.readers.formats import hinting_at_format
from hetersim.fleet.readers.records import read_json, read_records
from hetersim.fleet.readers.units import MBPS
from hetersim.fleet.traces import Traces, TraceSet
from hetersim.scenario.schema.fleet import LinkFile

COLUMNS = (
    *("trace", "time_s", "down_mbps", "up_mbps"),
    *("period_s", "up_period_s", "down_cv", "up_cv"),
)


def read_links(file: LinkFile) -> TraceSet:
    readers = {"csv": _csv, "flash": _flash, "mahimahi": _mahimahi, "two-column": _two_column}
    with hinting_at_format(file, "links"):
        links = readers[file.format](file)
    if len(links.channels) == 1:
        [down] = links.channels
        return replace(links, channels=(down, scaled(down, file.up_ratio or 1.0)))
    return links


def scaled(traces: Traces, factor: float) -> Traces:
    if factor == 1:
        return traces
    spans, steps = traces.spans.copy(), traces.steps.copy()
    for column in (spans["area"], steps["area"], steps["value"]):
        column *= factor
    return Traces(spans, steps)


def _flash(file: LinkFile) -> TraceSet:
    """Each network's mean and standard deviation, in kilobytes a second."""
    records = read_records(file.path, read_json)
    channels = []
    for direction in ("down", "up"):
        mean, sd = records.positive(f"{direction}_u"), records.numbers(f"{direction}_sigma")
        records.require(sd >= 0, f"{direction}_sigma", "0 or more")
        channels.append(Traces.constant(mean * MBPS["kB/s"], sd / mean))
    return TraceSet(records.names, tuple(channels))


def _csv(file: LinkFile) -> TraceSet:
    from hetersim.fleet.readers.steps import Series, read_steps
    from hetersim.fleet.readers.tables import read_sheets

    sheets = read_sheets(file, COLUMNS)
    series = [Series("down_mbps", cv="down_cv")]
    if file.up_ratio is None:
        for sheet in sheets:
            if "up_mbps" not in sheet and "down_mbps" in sheet:
                raise InputError(
                    f"{sheet.table.path}: there is no column 'up_mbps'. Add it, set "
                    'columns = {up_mbps = "its name"}, or set up_ratio to derive it from down_mbps.'
                )
        series.append(Series("up_mbps", ("period_s", "up_period_s"), "up_cv"))
    elif any("up_mbps" in sheet for sheet in sheets):
        raise InputError(f"{file.path}: it gives upload rates, and up_ratio is set. Drop one.")
    return read_steps(sheets, file, series)


def _two_column(file: LinkFile) -> TraceSet:
    from hetersim.files.csv import read_bare
    from hetersim.fleet.readers.steps import Series, read_steps
    from hetersim.fleet.readers.tables import Sheet

    paths = files_in(Path(file.path))
    sheets = [Sheet(read_bare(path, ("time_s", "down_mbps")), file) for path in paths]
    return read_steps(sheets, file, [Series("down_mbps")], own_clocks=True)


def _mahimahi(file: LinkFile) -> TraceSet:
    from hetersim.fleet.readers.mahimahi import read_mahimahi

    return read_mahimahi(file)
