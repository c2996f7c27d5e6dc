"""The sections on what is learned: `model`, `training`, `sensing` and `evaluation`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetersim.scenario.schema.base import (
    Count,
    NonNegative,
    Plugin,
    Positive,
    PositiveOrInf,
    Section,
    key,
)
from hetersim.scenario.schema.choice import built_in_or_own

BENCHMARK_MODELS = ("femnist-cnn", "celeba-cnn", "shakespeare-lstm", "reddit-lstm")

AdcBits = Annotated[int, Field(ge=1, le=16)]


class Model(Section):
    kind: Annotated[
        str | Plugin, built_in_or_own("logistic", "lms", "sized", *BENCHMARK_MODELS)
    ] = key(
        ...,
        "`logistic`, `lms`, `femnist-cnn`, `celeba-cnn`, `shakespeare-lstm`, `reddit-lstm`, "
        '`sized` (for timing only), or `"my_module:build"`.',
    )
    parameters: Annotated[int, Field(ge=1, le=10**13)] | None = key(
        None, "For `sized`: the number of weights."
    )
    compensation: Literal["none", "qa", "calibrated"] = key(
        "qa", "For `lms`: how the filter makes up for the ADC: `none`, `qa` or `calibrated`."
    )
    trials: Annotated[int, Field(ge=1, le=100_000)] = key(
        1, "For `lms`: independent trials, which share one schedule."
    )

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        if self.kind == "sized" and self.parameters is None:
            raise ValueError('kind "sized" needs a size. Set model.parameters.')
        for name, kind in MODEL_KEY_OWNERS.items():
            if self.kind != kind and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f'{name} is only for kind "{kind}". Remove it.')
        return self


MODEL_KEY_OWNERS = {"parameters": "sized", "compensation": "lms", "trials": "lms"}


class Training(Section):
    learning_rate: Positive = key(0.01, "SGD's rate, or the LMS step size μ.")
    batch_size: Count = key(10, "Samples a step.")
    epochs: Annotated[int, Field(ge=1, le=100_000)] = key(1, "Passes over a task's samples.")
    max_samples: Count | None = key(None, "Most samples a task uses. Default: all.")
    proximal_mu: NonNegative = key(0.0, "FedProx's pull towards the model that was received.")
    partial_work: bool = key(False, "A device that would be late stops early and uploads.")
    clip_norm: PositiveOrInf | None = key(
        None, "Limit on a neural model's gradient norm. Default: 5 for `reddit-lstm`, else `inf`."
    )
    device: Literal["auto", "cpu", "cuda"] = key(
        "auto", "Where neural models train: `cpu`, `cuda`, or `auto` for a GPU if there is one."
    )


class Sensing(Section):
    adc_bits: AdcBits | dict[str, AdcBits] | None = key(
        None, "ADC width, 1 to 16: one number, or a table by class. Default: unquantized."
    )
    adc_step_j: NonNegative = key(
        1e-12, "Walden's figure of merit: a conversion costs this × 2^bits joules. Assumed."
    )
    reference_bits: AdcBits = key(
        16, "The width that unquantized sensing is charged as, and `adc_energy_ratio` compares to."
    )

    def bits_of(self, device_class: str) -> int | None:
        """A class's ADC width, or None where it senses unquantized."""
        return self.adc_bits[device_class] if isinstance(self.adc_bits, dict) else self.adc_bits


class Evaluation(Section):
    every: Count | None = key(
        None, "Rounds between evaluations. Default: 1% of `rounds`. The last round always has one."
    )
    max_clients: Count = key(3500, "Most clients evaluated; they are drawn once, by seed.")
    max_samples: Count | None = key(
        None, "Most samples of a client that a neural model scores, evenly spaced. Default: all."
    )
    precision: Literal["float", "device"] = key(
        "float", "Evaluate the `float` model, or at each `device`'s own width."
    )
    train: Literal["last", "always"] = key(
        "last", "Evaluate the train split at the `last` evaluation only, or `always`."
    )
    clients: Literal["last", "always"] = key(
        "last", "Keep `clients` rows for the `last` evaluation only, or `always`."
    )
