"""`hetersim run`."""

from pathlib import Path
from typing import Annotated

import typer

from hetersim.cli.options import (
    JobsOption,
    OverwriteOption,
    ScenarioArgument,
    SetOption,
    TimingOnlyOption,
)
from hetersim.errors import BatchError


def run(
    scenario: ScenarioArgument,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The results folder. Default: results/NAME-HASH."),
    ] = None,
    assignments: SetOption = None,
    timing_only: TimingOnlyOption = False,
    jobs: JobsOption = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help='A Dask scheduler, or "local" to start a cluster.'),
    ] = None,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Write no report.html or figures.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Run a scenario's variants and compare them. Running it again resumes."""
    from hetersim.cli.reporter import reporter
    from hetersim.scenario.load import load_study
    from hetersim.scenario.overrides import parse_assignments

    study = load_study(scenario, parse_assignments(assignments))  # a slip need not wait for Numba
    with reporter(ahead=not no_report and jobs != 1) as report:
        from hetersim.api import run_into
        from hetersim.cli.summary import summary_text
        from hetersim.experiment.batch import Batch
        from hetersim.results.report_files import PAGE

        batch = Batch(study, timing_only, jobs, cluster, quiet=False)
        try:
            results, folder = run_into(batch, out, overwrite, None if no_report else report)
        except BatchError as error:
            if error.results is not None:
                typer.echo(summary_text(error.results))
            raise
    typer.echo(summary_text(results))
    batch.say(f"Results: {folder}" if no_report else f"Report: {folder / PAGE}")
