"""The figures of results in the AQFL and QA-FedAvg-LMS papers, from the bundled scenarios."""

import io
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hetersim.api import run_into
from hetersim.errors import InputError
from hetersim.experiment.batch import Batch
from hetersim.experiment.progress import say
from hetersim.files.atomic import write_atomically
from hetersim.report import figures
from hetersim.report.sheet import Sheet
from hetersim.report.view import NothingToDrawError
from hetersim.scenario.load import load_study

_NEURAL = ("femnist", "celeba", "shakespeare", "reddit")
_QUALITY = partial(figures.curves, metrics=["accuracy", "cosine"])
_FIGURES: dict[str, dict[str, Callable[[figures.View], Sheet]]] = {
    "qa-lms-curves": {
        "lms-figure-2": partial(figures.curves, metrics=["msd_db"]),
        "lms-figure-4": figures.device_errors,
    },
    "qa-lms-snr": {"lms-figure-3": figures.sweep_lines},
    **{
        f"{prefix}-{name}": {f"aqfl-figure-{number}-{name}": draw}
        for name in ("synthetic", *_NEURAL)
        for prefix, number, draw in (("aqfl", 4, figures.curves), ("bits", 3, _QUALITY))
    },
}
"""By scenario, and then by the name of their files."""


def rebuild(
    out: Path, leaf: Path | None, overrides: Mapping[str, Any], jobs: int | None, overwrite: bool
) -> Iterator[Path]:
    """Run the scenarios in `out/runs`, and give each figure's PDF as it is saved in `out`."""
    benchmarks = []
    for batch in _batches(leaf, overrides, jobs):
        name = batch.study.name
        folder = out / "runs" / (f"{name}-timing" if batch.timing_only else name)
        results, _ = run_into(batch, folder, overwrite, report=None)
        for file, draw in _FIGURES[name].items():
            yield from _saved(partial(draw, figures.View(results)), out / file)
        if name.startswith("aqfl"):
            benchmarks.append(results)
    yield from _saved(partial(figures.normalised, benchmarks), out / "aqfl-figure-1")


def _batches(leaf: Path | None, overrides: Mapping[str, Any], jobs: int | None) -> list[Batch]:
    """All are loaded first, so that bad input does not surface hours later."""
    found = {name: leaf / name for name in _NEURAL if leaf and (leaf / name).is_dir()}
    if leaf and not found:
        raise InputError(f"--leaf: {leaf} holds none of the folders {', '.join(_NEURAL)}.")
    absent = [name for name in _NEURAL if name not in found]
    if absent:
        say(
            f"Note: with no data for {', '.join(absent)}, Figure 4 shows only their tasks on time, "
            "and Figures 1 and 3 leave them out. Give --leaf to train them."
        )
    batches = []
    for scenario in _FIGURES:
        prefix, _, name = scenario.partition("-")
        if prefix != "bits" or name not in absent:
            data = {"data.path": str(found[name])} if name in found else {}
            study = load_study(scenario, {**data, **overrides})
            batches.append(Batch(study, name in absent, jobs, cluster=None, quiet=False))
    return batches


def _saved(draw: Callable[[], Sheet], stem: Path) -> Iterator[Path]:
    try:
        sheet = draw()
    except NothingToDrawError as reason:
        say(f"Note: {stem.name} is left out. {reason}")
        return
    for kind in ("png", "pdf"):
        sheet.savefig(picture := io.BytesIO(), format=kind)
        write_atomically(stem.with_suffix(f".{kind}"), picture.getvalue())
    yield stem.with_suffix(".pdf")
