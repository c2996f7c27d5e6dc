"""What an LMS scenario costs, and whether it can work, before anything runs."""

import math
from fractions import Fraction

from hetersim.data.dataset import Dataset
from hetersim.errors import InputError
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.learner import Blueprint
from hetersim.learning.lms.signals import Signals, signals_of
from hetersim.learning.lms.theory import StepBounds, tightest
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.data import Gaussian, Leaf, Table
from hetersim.scenario.schema.learning import Training

MAX_WEIGHTS = 2**22
"""Of all the trials together."""
MAX_TABLE_FEATURES = 2048
MAX_CALIBRATIONS = 50_000_000
"""Devices × trials, each of which takes 24 bytes."""
_POWERS = (1e-12, 1e12)
"""Signals whose squares and products float32 holds with room to spare."""

_ONE_STEP = "an LMS task is one step on one sample"
_UNUSED_TRAINING = {
    "epochs": _ONE_STEP,
    "batch_size": _ONE_STEP,
    "partial_work": _ONE_STEP,
    "proximal_mu": "its one step starts at the server's model, where FedProx's pull is zero",
    "clip_norm": "only neural models clip their gradients",
}


def describe(scenario: Scenario, data: Dataset, timing_only: bool) -> Blueprint:
    taps, parts = _shape(scenario, data)
    _check_training(scenario.training)
    notes: tuple[str, ...] = ()
    if not timing_only:
        _check_size(scenario, data, taps * parts)
        if isinstance(scenario.data, Gaussian):
            _check_stream(scenario.data)
        notes = _step_notes(scenario, data) + _compensation_notes(scenario, taps)
    return Blueprint(
        Layout((Tensor("w", (parts, taps), Role.WEIGHT),)),
        multiply_adds=parts**2 * taps,
        task_samples=1,
        conversions=parts * (taps + 1),
        notes=notes,
    )


def step_bounds(scenario: Scenario, data: Dataset, signals: Signals) -> StepBounds:
    """The bounds for the fewest updates that a step may have, and the least stable ADC."""
    widths, reporting = _adc_widths(scenario), _fewest_reporting(scenario, data)
    return tightest(signals.step_bounds(width, reporting) for width in widths)


def _shape(scenario: Scenario, data: Dataset) -> tuple[int, int]:
    """The filter's taps, and the real numbers in each."""
    if isinstance(scenario.data, Gaussian):
        return scenario.data.features, 2 if scenario.data.complex else 1
    if not isinstance(scenario.data, Table | Leaf) or data.shape is None:
        raise InputError(
            f'model.kind "lms" fits a number to features, which data.kind "{scenario.data.kind}" '
            'does not give. Use data.kind "gaussian" or "table".'
        )
    if len(data.shape) != 1 or data.vocabulary:
        found = "is text" if data.vocabulary else f"has shape {data.shape}"
        raise InputError(
            f'model.kind "lms" needs a flat row of numbers, but a sample in {scenario.data.path} '
            f"{found}. Give it one, or choose a neural model."
        )
    return data.shape[0], 1


def _check_training(training: Training) -> None:
    for name, reason in _UNUSED_TRAINING.items():
        value = getattr(training, name)
        if value != Training.model_fields[name].default and (name, value) != ("batch_size", 1):
            raise InputError(
                f'training.{name} does not apply to model.kind "lms": {reason}. Remove it.'
            )


def _check_size(scenario: Scenario, data: Dataset, size: int) -> None:
    trials = scenario.model.trials
    if trials * size > MAX_WEIGHTS:
        raise InputError(
            f"model.trials: {trials:,} trials of {size:,} weights pass the limit of "
            f"{MAX_WEIGHTS:,} weights. Use at most {MAX_WEIGHTS // size:,} trials, and more seeds."
        )
    if data.splits and size > MAX_TABLE_FEATURES:
        raise InputError(
            f"data.features: {size:,} features pass the limit of {MAX_TABLE_FEATURES:,} for "
            'model.kind "lms" on a table. List fewer.'
        )
    if calibrates(scenario) and trials * data.clients > MAX_CALIBRATIONS:
        raise InputError(
            f'model.compensation "calibrated" keeps running means for each of {data.clients:,} '
            f"devices in {trials:,} trials, past the limit of {MAX_CALIBRATIONS:,} in all. "
            "Lower model.trials or data.clients."
        )


def calibrates(scenario: Scenario) -> bool:
    return scenario.model.compensation == "calibrated" and scenario.sensing.adc_bits is not None


def _check_stream(data: Gaussian) -> None:
    if data.snr_db is not None and data.noise_variance[0] == 0:
        raise InputError(
            "data.snr_db scales the noise, and a device with none has no finite ratio. "
            "Raise the low end of data.noise_variance above 0."
        )
    least, most = _POWERS
    limits = {
        "input_variance": (data.input_variance[1], least, most),
        "noise_variance": (data.noise_variance[1], 0, most),
        "target_norm": (data.target_norm, math.sqrt(least), math.sqrt(most)),
        "snr_db": (data.snr_db or 0, 10 * math.log10(least), 10 * math.log10(most)),
    }
    for name, (value, low, high) in limits.items():
        if not low <= value <= high:
            raise InputError(f"data.{name} reaches {value:g}. Keep it from {low:g} to {high:g}.")


def _adc_widths(scenario: Scenario) -> set[int | None]:
    bits = scenario.sensing.adc_bits
    return set(bits.values()) if isinstance(bits, dict) else {bits}


def _fewest_reporting(scenario: Scenario, data: Dataset) -> int:
    rounds, fleet = scenario.round, scenario.fleet
    select = min(rounds.wanted(data.clients), int((data.sizes > 0).sum()))
    if rounds.mode == "buffered":
        return rounds.buffered(data.clients)
    patient = math.isinf(rounds.deadline_s) and rounds.deadline_quantile is None
    if patient and fleet.availability == "always" and not fleet.failure_rate:
        return select
    return max(1, math.ceil(Fraction(repr(rounds.update_fraction)) * select))


def _step_notes(scenario: Scenario, data: Dataset) -> tuple[str, ...]:
    if not scenario.aggregation.is_plain_mean:
        return ()
    step = scenario.training.learning_rate
    bounds = step_bounds(scenario, data, signals_of(scenario, data))
    if step < bounds.mean_square:
        return ()
    reporting = _fewest_reporting(scenario, data)
    cohort = "1 device reports" if reporting == 1 else f"{reporting:,} devices report"
    mean = f"{bounds.mean:.3g}, the bound on the mean"
    mean_square = f"{bounds.mean_square:.3g}, the mean-square bound where {cohort}"
    if step < bounds.mean:
        verdict = f"is below {mean}, but past {mean_square}, so the filter may diverge"
    else:
        verdict = f"is past {mean}, so the filter will diverge. Keep it below {mean_square}"
    return (f"training.learning_rate {step:g} {verdict}.",)


def _compensation_notes(scenario: Scenario, taps: int) -> tuple[str, ...]:
    if taps > 1 or scenario.model.compensation != "qa" or scenario.sensing.adc_bits is None:
        return ()
    return (
        'model.compensation "qa" takes the variance across a sample\'s features, and one feature '
        'has none, so its weights are biased. "calibrated" averages over time.',
    )
