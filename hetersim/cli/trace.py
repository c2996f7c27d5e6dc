"""`hetersim trace show`, `convert` and `generate`."""

import io
import json
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hetersim.errors import InputError

MAX_GENERATED_ROWS = 20_000_000
_PICTURES = (".png", ".pdf", ".svg")

app = typer.Typer(
    help="Inspect and plot traces, convert them to our CSV, or make some.", no_args_is_help=True
)
generate = typer.Typer(help="Make traces, as our CSV.", no_args_is_help=True)


class Kind(StrEnum):
    LINKS = "links"
    AVAILABILITY = "availability"
    COMPUTE = "compute"
    DEVICES = "devices"


Source = Annotated[Path, typer.Argument(metavar="PATH", help="A file or a folder.")]
Out = Annotated[Path, typer.Argument(metavar="OUT", help="The CSV file to write; .gz packs it.")]
KindOption = Annotated[Kind | None, typer.Option(help="What it holds. Default: as it seems.")]
FormatOption = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="As in a scenario. Default: as it seems."),
]
KeysOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A key as in a scenario, such as rate_unit=kbit/s or columns.time_s=Timestamp.",
    ),
]
ScenarioOption = Annotated[
    str | None,
    typer.Option(
        "--scenario", metavar="SCENARIO", help="For devices: gives the model and the batch size."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
Count = Annotated[int, typer.Option("--traces", min=1, max=100_000, help="How many to make.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="The same seed gives the same file.")]
Steps = Annotated[int, typer.Option(min=1, max=1_000_000, help="Steps in each trace.")]
StepSeconds = Annotated[float, typer.Option(min=0.001, max=3600, help="The length of a step.")]


@app.command()
def show(
    path: Source,
    kind: KindOption = None,
    form: FormatOption = None,
    sets: KeysOption = None,
    scenario: ScenarioOption = None,
    plot: Annotated[
        Path | None,
        typer.Option("--plot", "--out", metavar="FILE", help="Draw plots, as PNG, PDF or SVG."),
    ] = None,
) -> None:
    """Describe traces or devices in figures, and plot them."""
    from hetersim.cli.trace_files import HANDLING, read_any, write
    from hetersim.results.export import printable

    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"{plot}: end the name of the plot in {', '.join(_PICTURES)}.")
    found, content = read_any(path, kind, form, sets, scenario)
    _tell(content.notes)
    heading, figures, panels = HANDLING[found].portrait(content)
    typer.echo(heading)
    for label, text in figures.items():
        typer.echo(f"  {label:<{max(map(len, figures))}}  {printable(text)}")
    if plot and not panels:
        raise InputError(f"{path}: it gives no batch times or rates to plot. Leave --plot out.")
    if plot:
        from hetersim.report.traces import plot_traces

        picture = io.BytesIO()
        plot_traces(heading, panels).savefig(picture, format=plot.suffix[1:].lower())
        write(plot, picture.getvalue())
        typer.echo(f"Wrote {plot}", err=True)


@app.command()
def convert(
    path: Source,
    out: Out,
    kind: KindOption = None,
    form: FormatOption = None,
    sets: KeysOption = None,
    scenario: ScenarioOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Write any traces or devices as our CSV, which replays the same."""
    from hetersim.cli.trace_files import read_any, refuse_to_replace

    refuse_to_replace(out, overwrite)
    found, content = read_any(path, kind, form, sets, scenario)
    _tell(content.notes)
    _save(found, content, out)


app.add_typer(generate, name="generate")


@generate.command()
def availability(
    out: Out,
    traces: Count = 1000,
    days: Annotated[int, typer.Option(help="Days after which a trace repeats.")] = 7,
    online_share: Annotated[
        float | None, typer.Option(help="Mean share of the time online. Default: FLASH's.")
    ] = None,
    time_zone: Annotated[
        list[float] | None, typer.Option(help="Hours ahead of the clock. It may be repeated.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Phones that charge mostly at night: the `diurnal` model."""
    from hetersim.cli.trace_files import refuse_to_replace, validated
    from hetersim.fleet.diurnal import diurnal
    from hetersim.scenario.schema.fleet import Diurnal, Fleet

    refuse_to_replace(out, overwrite)
    keys = {"traces": traces, "days": days, "online_share": online_share, "time_zones": time_zone}
    settings = validated(Diurnal, {key: value for key, value in keys.items() if value is not None})
    _save("availability", diurnal(Fleet(diurnal=settings), seed), out)


@generate.command()
def links(
    out: Out,
    traces: Count = 20,
    steps: Steps = 600,
    step_s: StepSeconds = 1.0,
    outage_share: Annotated[
        float, typer.Option(min=0, max=0.9, help="Share of the time with no link.")
    ] = 0.02,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Mobile links that fade and cut out."""
    from hetersim.fleet.generate import generate_links

    _check(out, overwrite, traces * steps, step_s, outage_share)
    _save("links", generate_links(traces, steps, step_s, outage_share, seed), out)


@generate.command()
def compute(
    out: Out,
    traces: Count = 20,
    steps: Steps = 360,
    step_s: StepSeconds = 10.0,
    slow_share: Annotated[
        float, typer.Option(min=0, max=0.9, help="Share of the time under load.")
    ] = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Speeds with spells of load or throttling."""
    from hetersim.fleet.generate import generate_compute

    _check(out, overwrite, traces * steps, step_s, slow_share)
    _save("compute", generate_compute(traces, steps, step_s, slow_share, seed), out)


def _check(out: Path, overwrite: bool, rows: int, *numbers: float) -> None:
    from hetersim.cli.trace_files import refuse_to_replace

    refuse_to_replace(out, overwrite)
    if any(map(math.isnan, numbers)):
        raise InputError("an option is NaN. Give a number.")
    if rows > MAX_GENERATED_ROWS:
        raise InputError(
            f"--traces times --steps is {rows:,}, over the limit of {MAX_GENERATED_ROWS:,}. "
            "Ask for fewer."
        )


def _save(kind: str, content: Any, out: Path) -> None:
    from hetersim.cli.trace_files import HANDLING, write

    write(out, HANDLING[kind].as_csv(content))
    quoted = json.dumps(str(out), ensure_ascii=False)
    typer.echo(f"Wrote {out}. Replay it with:\n  fleet.{kind} = {{ path = {quoted} }}")


def _tell(notes: tuple[str, ...]) -> None:
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
