"""The command line: thin commands over the Python API. Each imports what it needs when it runs."""

import gc
import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hetersim.cli import check, papers, plan, report, run, scenarios, trace
from hetersim.errors import BatchError, InputError
from hetersim.version import VERSION


class _Commands(TyperGroup):
    """Turns what stops a command into one message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a name may be in any script
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, status = f"Error: {error}", 2
        except BatchError as error:
            message, status = f"Error: {error}", 1
        except MemoryError:
            message, status = "Error: memory ran out. Use fewer clients, or a smaller input.", 1
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            message, status = f"Error: {where}{error.strerror or error}.", 1
        except KeyboardInterrupt as interrupt:
            message, status = " ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]), 130
        typer.echo(message, err=True)
        raise typer.Exit(status)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(report.report)
app.command()(check.check)
app.command()(plan.plan)
app.command()(papers.papers)
app.command()(scenarios.scenarios)
app.command()(scenarios.init)
app.add_typer(trace.app, name="trace")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"hetersim {VERSION}")
        raise typer.Exit


@app.callback()
def _hetersim(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Simulate federated learning on unequal devices.

    Start with: hetersim run aqfl-synthetic
    """


def main() -> None:
    # Runs share the cores, so a pool of BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects that a command makes are modules' and live on. Collect seldom, and not at exit.
    gc.set_threshold(100_000)
    try:
        app(prog_name="hetersim")
    finally:
        gc.freeze()
