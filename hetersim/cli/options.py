"""Arguments and options that several commands take."""

from typing import Annotated

import typer

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a bundled scenario's name.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key, as in round.deadline_s=30. It may be repeated.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="The most cores to use. Default: all."),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Discard the runs that the folder holds.")
]
TimingOnlyOption = Annotated[
    bool, typer.Option("--timing-only", help="Simulate time and costs, and train nothing.")
]
