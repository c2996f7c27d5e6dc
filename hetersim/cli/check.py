"""`hetersim check`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from hetersim.cli.options import ScenarioArgument, SetOption, TimingOnlyOption

if TYPE_CHECKING:
    from hetersim.experiment.check import Forecast
    from hetersim.experiment.prediction import Prediction

_SHOWN_CLASSES = 8


def check(
    scenario: ScenarioArgument, assignments: SetOption = None, timing_only: TimingOnlyOption = False
) -> None:
    """Validate a scenario, and predict success by class, run time and memory."""
    from hetersim.experiment import check as checking
    from hetersim.scenario.overrides import parse_assignments

    forecast = checking.check(scenario, parse_assignments(assignments), timing_only=timing_only)
    for note in forecast.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo("\n\n".join(_blocks(forecast)))


def _blocks(forecast: "Forecast") -> Iterator[str]:
    from hetersim.cli.text import amount, paragraph, table
    from hetersim.results.metrics import BYTES, PERCENT, SECONDS, Unit
    from hetersim.results.overview import counted

    predictions = forecast.predictions
    fullest_first = sorted((each.success_by_class for each in predictions), key=len, reverse=True)
    classes = list(dict.fromkeys(name for each in fullest_first for name in each))[:_SHOWN_CLASSES]
    rows = [
        [
            _name(each),
            amount(each.success_rate, PERCENT),
            *(amount(each.success_by_class.get(name, math.nan), PERCENT) for name in classes),
            amount(each.commit_rate, PERCENT),
            amount(each.mean_bits, (Unit(""),)),
            amount(each.time_s, SECONDS),
            amount(each.run_s, SECONDS),
        ]
        for each in predictions
    ]
    yield paragraph(f"{forecast.name} is valid. Predicted for one run of each variant:")
    rest = ["Rounds|commit", "Mean|bits", "Simulated|time", "Run|time"]
    yield table(["Variant", "On time|all", *(f"|{name}" for name in classes), *rest], rows)
    memory = forecast.memory_bytes
    yield paragraph(
        f"In all, {counted(forecast.runs, 'run')} on {counted(forecast.cores, 'core')}: "
        f"about {amount(forecast.run_s, SECONDS)} plus start-up and the report, "
        + (f"{amount(memory, BYTES)} of memory a core, " if math.isfinite(memory) else "")
        + f"and {amount(forecast.disk_bytes, BYTES)} of tables."
    )
    yield from map(paragraph, _warnings(predictions))


def _name(prediction: "Prediction") -> str:
    from hetersim.scenario.explain import shown

    return " ".join([prediction.variant, *map(shown, prediction.cell.values())])


def _warnings(predictions: "tuple[Prediction, ...]") -> Iterator[str]:
    starved = [each for each in predictions if each.too_few_rate > 0.5]
    failing = [each for each in predictions if each.commit_rate < 0.5 and each not in starved]
    if starved:
        yield (
            f"Most rounds find too few devices under {', '.join(map(_name, starved))}. "
            "Lower round.min_selected, or check the fleet's availability."
        )
    if failing:
        yield (
            f"Most rounds fail under {', '.join(map(_name, failing))}. Lengthen round.deadline_s, "
            "lower round.update_fraction, or let hetersim plan search for a setting."
        )
