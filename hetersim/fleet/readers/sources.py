"""Which files a fleet's settings name."""

from pathlib import Path

from hetersim.files.source import files_in, plain_name
from hetersim.fleet.logs.saved import is_results_folder, saved_tasks
from hetersim.scenario.schema.fleet import DeviceFile, TraceFile


def files_of(section: DeviceFile | TraceFile) -> list[Path]:
    """Every file that reading this section opens."""
    path = Path(section.path)
    if section.format == "mahimahi" and path.is_file() and direction(path):
        pair = (file for file in files_in(path.parent) if direction(file))
        return [file for file in pair if trace_name(file) == trace_name(path)]
    if isinstance(section, DeviceFile) and section.format == "task-log" and is_results_folder(path):
        return saved_tasks(section)
    return files_in(path)


def trace_name(path: Path) -> str:
    """A file's name without the endings that say what it holds."""
    name = plain_name(path)
    known = name.suffix.lower() in (".csv", ".tsv", ".txt", ".log", ".down", ".up")
    return name.stem if known else name.name


def direction(path: Path) -> str | None:
    """Which half of a Mahimahi pair a file is, if it is one."""
    return {".down": "down", ".up": "up"}.get(plain_name(path).suffix.lower())
