"""`hetersim report`."""

from pathlib import Path
from typing import Annotated

import typer

from hetersim.errors import InputError


def report(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Results folders, or CSVs of clients' accuracies."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where to write. Default: the one folder given, or else results/report-NAME.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="VARIANT", help="Compare with this variant. Default: the first."),
    ] = None,
    target: Annotated[
        float | None,
        typer.Option(
            metavar="ACCURACY",
            help="Show the cost of reaching this, from 0 to 1. Default: 95% of the baseline's.",
        ),
    ] = None,
) -> None:
    """Write a fairness report from saved results, without running anything."""
    from hetersim.cli.summary import summary_text
    from hetersim.report import write_report
    from hetersim.results.accuracies import read_accuracies
    from hetersim.results.export import printable
    from hetersim.results.folder import load

    sources = list({source.resolve(): source for source in sources}.values())
    experiments = [read_accuracies(each) if _is_table(each) else load(each) for each in sources]
    names = [results.name for results in experiments]
    for results, source in zip(experiments, sources, strict=True):
        if names.count(results.name) > 1 and source.is_dir():
            results.name = source.resolve().name
    if baseline is not None:
        experiments = [results.with_baseline(baseline) for results in experiments]
    page = write_report(experiments, _destination(sources, out), target)
    typer.echo("\n\n".join(map(summary_text, experiments)))
    for note in dict.fromkeys(note for results in experiments for note in results.notes):
        typer.echo(f"Note: {printable(note)}", err=True)
    typer.echo(f"Report: {page}", err=True)


def _is_table(source: Path) -> bool:
    from hetersim.results.manifest import MANIFEST

    if source.is_file() and (source.parent / MANIFEST).is_file():
        raise InputError(f"{source}: it is part of a results folder. Name {source.parent} itself.")
    return source.is_file() or (source.suffix.lower() == ".csv" and not source.exists())


def _destination(sources: list[Path], out: Path | None) -> Path:
    """The folder to write in, which may hold no other experiment's results."""
    from hetersim.report.page import slug
    from hetersim.results.manifest import MANIFEST

    paths = [source.resolve() for source in sources]
    if len(paths) == 1 and paths[0].is_dir() and (out or sources[0]).resolve() == paths[0]:
        return out or sources[0]
    out = out or Path("results", "report-" + slug(" ".join(path.stem for path in paths)))
    if (out / MANIFEST).exists():
        raise InputError(f"{out}: it holds results of its own. Give --out a new folder.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: it is a file. Give --out a folder.")
    return out
