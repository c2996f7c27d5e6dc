"""Finding one run's `tasks` table in a results folder."""

from pathlib import Path
from typing import Any

from hetersim.errors import InputError, did_you_mean
from hetersim.fleet.readers.records import read_json
from hetersim.scenario.schema.fleet import DeviceFile

_MANIFEST = "manifest.json"


def is_results_folder(path: Path) -> bool:
    return (path / _MANIFEST).is_file()


def saved_tasks(file: DeviceFile) -> list[Path]:
    """The Parquet parts of the run that the settings choose."""
    folder = Path(file.path)
    try:
        manifest = read_json(folder / _MANIFEST)
        variants = [case["variant"] for case in manifest["cases"]]
        variant = chosen_variant(list(dict.fromkeys(variants)), file)
        if variants.count(variant) > 1:
            raise several_cells(file)
        fingerprint = manifest["cases"][variants.index(variant)]["fingerprint"]
        run = folder / "runs" / f"{fingerprint}-{chosen_seed(manifest['seeds'], file)}"
        if not (run / "run.json").is_file():
            raise InputError(f"{folder}: that run has not finished. Run its scenario again.")
        names = [Path(part["name"]).name for part in read_json(run / "run.json")["parts"]]
    except (KeyError, TypeError, IndexError, AttributeError):
        raise InputError(f"{folder}: not a whole results folder. Check the path.") from None
    if not (parts := [run / name for name in names if name.startswith("tasks-")]):
        raise InputError(f"{folder}: that run has no tasks. Choose another.")
    return parts


def chosen_variant(variants: list[str], file: DeviceFile) -> str:
    if file.variant is None and len(variants) == 1:
        return variants[0]
    if file.variant not in variants:
        problem = "several variants" if file.variant is None else f"no variant {file.variant!r}"
        raise InputError(
            f"{file.path}: it holds {problem}. Set variant to one of them. "
            f"{did_you_mean(file.variant or '', variants)}"
        )
    return file.variant


def chosen_seed(seeds: list[Any], file: DeviceFile) -> int:
    """Each seed deals other devices, so a fleet comes from one."""
    numbers = sorted(map(int, seeds))
    if file.seed is not None and file.seed not in numbers:
        raise InputError(
            f"{file.path}: it holds no seed {file.seed}. {did_you_mean('', map(str, numbers))}"
        )
    return numbers[0] if file.seed is None else file.seed


def several_cells(file: DeviceFile) -> InputError:
    return InputError(
        f"{file.path}: it holds a sweep. Save the rows of one cell from `results.tasks` as CSV or "
        "Parquet, and name that file."
    )
