"""Reading a results folder. It runs no user's code and unpickles nothing."""

import os
from pathlib import Path

from hetersim.errors import InputError
from hetersim.results.manifest import RUNS, read_manifest, read_receipt
from hetersim.results.parts import finished_runs
from hetersim.results.results import Results


def load(path: str | os.PathLike[str]) -> Results:
    """The finished runs of a folder. Their tables are read when they are first used."""
    folder = Path(path).expanduser()
    manifest = read_manifest(folder)
    home = folder.absolute() / RUNS
    runs = finished_runs(
        manifest, lambda run: read_receipt(home / run), lambda run, part: home / run / part
    )
    if not runs:
        raise InputError(f"{folder}: no run has finished. Run the scenario again to carry on.")
    return Results(runs, manifest.name, manifest.description)
