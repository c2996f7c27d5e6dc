"""`hetersim plan`."""

import itertools
import math
import shlex
from pathlib import Path
from typing import Annotated

import typer

from hetersim.cli.options import ScenarioArgument, SetOption


def plan(
    scenario: ScenarioArgument,
    aggregated: Annotated[
        float, typer.Option(metavar="SHARE", help="The least share of every class's updates used.")
    ] = 0.95,
    commit_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="The least share of rounds that commit.")
    ] = 0.0,
    max_deadline_s: Annotated[
        float, typer.Option(metavar="SECONDS", help="The longest deadline to consider.")
    ] = math.inf,
    min_bits: Annotated[int, typer.Option(metavar="BITS", help="The narrowest width.")] = 8,
    prefer: Annotated[
        str, typer.Option(metavar="WHAT", help="Pick by least time, least energy or most bits.")
    ] = "time",
    variant: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from this variant. Default: the shared settings."),
    ] = None,
    assignments: SetOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The scenario to write. Default: NAME-planned.toml."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Search deadline, over-selection and precision for a goal, and write the scenario."""
    import tomli_w

    from hetersim.cli.plan_text import plan_text
    from hetersim.experiment import plan as planning
    from hetersim.files.atomic import write_atomically
    from hetersim.scenario.overrides import parse_assignments
    from hetersim.scenario.values import saveable

    if out is not None:
        from hetersim.cli.trace_files import refuse_to_replace

        refuse_to_replace(out, overwrite)
    found = planning.plan(
        scenario,
        parse_assignments(assignments),
        aggregated=aggregated,
        commit_rate=commit_rate,
        max_deadline_s=max_deadline_s,
        min_bits=min_bits,
        prefer=prefer,
        variant=variant,
    )
    for note in found.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(plan_text(found))
    if found.scenario is None:
        raise typer.Exit(1)
    heading = "# Planned from timing-only runs. Accuracy was not checked.\n"
    content = (heading + tomli_w.dumps(saveable(found.scenario, none={}))).encode(errors="replace")
    out = out or _default_file(found.name, content, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    typer.echo(f"\nWrote {out}. To run it:\n  hetersim run {shlex.quote(str(out))}")


def _default_file(name: str, content: bytes, overwrite: bool) -> Path:
    """An earlier plan may have been edited since, so it is kept."""
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    files = (Path(f"{name}-planned{ending}.toml") for ending in endings)
    return next(
        file
        for file in files
        if not file.exists() or (file.is_file() and (overwrite or file.read_bytes() == content))
    )
