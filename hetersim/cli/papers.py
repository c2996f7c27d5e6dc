"""`hetersim papers`."""

from pathlib import Path
from typing import Annotated

import typer

from hetersim.cli.options import JobsOption, OverwriteOption, SetOption


def papers(
    leaf: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder that holds any of femnist, celeba, shakespeare and reddit, as LEAF's "
            "data/ does. A benchmark with no data is only timed.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "results/papers"
    ),
    assignments: SetOption = None,
    jobs: JobsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Rebuild the figures of the AQFL and QA-FedAvg-LMS papers. Running it again resumes."""
    from hetersim.papers import rebuild
    from hetersim.scenario.overrides import parse_assignments

    for figure in rebuild(out, leaf, parse_assignments(assignments), jobs, overwrite):
        typer.echo(figure)
