"""`hetersim scenarios` and `hetersim init`."""

import shlex
import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from hetersim.scenario.bundled import copy_bundled, descriptions


def scenarios() -> None:
    """List the bundled scenarios."""
    described = descriptions()
    indent = max(map(len, described), default=0) + 2
    width = max(shutil.get_terminal_size(fallback=(1000, 0)).columns - indent, 30)
    for name, description in described.items():
        lines = textwrap.wrap(description, width)
        typer.echo(typer.style(name.ljust(indent), bold=True) + f"\n{' ' * indent}".join(lines))


def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A bundled scenario's name.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The copy. Default: NAME.toml.")
    ] = None,
) -> None:
    """Copy a bundled scenario, and its traces, to edit. Nothing is overwritten."""
    file = file or Path()
    made = copy_bundled(name, file / f"{name}.toml" if file.is_dir() else file)
    typer.echo(f"Wrote {' and '.join(map(str, made))}. Edit it, then:")
    typer.echo(f"  hetersim run {shlex.quote(str(made[0]))}")
