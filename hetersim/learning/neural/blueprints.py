"""What timing needs to know of a neural model. The paper's four are described without PyTorch."""

import importlib.util

from hetersim.data.dataset import Dataset
from hetersim.errors import InputError, how_to_install
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.learner import Blueprint
from hetersim.scenario.schema import Scenario


def _layer(name: str, *shape: int) -> list[Tensor]:
    return [
        Tensor(f"{name}.weight", shape, Role.WEIGHT),
        Tensor(f"{name}.bias", shape[:1], Role.BIAS),
    ]


def _normalised(number: int, channels: int) -> list[Tensor]:
    scales = [Tensor(f"norm{number}.{part}", (32,), Role.BIAS) for part in ("weight", "bias")]
    return _layer(f"conv{number}", 32, channels, 3, 3) + scales


def _lstm(name: str, inputs: int) -> list[Tensor]:
    return [
        Tensor(f"{name}.weight_ih_l0", (1024, inputs), Role.WEIGHT),
        Tensor(f"{name}.weight_hh_l0", (1024, 256), Role.WEIGHT),
        Tensor(f"{name}.bias_ih_l0", (1024,), Role.BIAS),
    ]


def _language_model(tokens: int, width: int) -> list[Tensor]:
    embedding = Tensor("embedding.weight", (tokens, width), Role.WEIGHT)
    return [embedding, *_lstm("lstm1", width), *_lstm("lstm2", 256), *_layer("out", tokens, 256)]


_TENSORS = {
    "femnist-cnn": [
        *_layer("conv1", 32, 1, 5, 5),
        *_layer("conv2", 64, 32, 5, 5),
        *_layer("dense", 2048, 3136),
        *_layer("out", 62, 2048),
    ],
    "celeba-cnn": [
        *_normalised(1, 3),
        *_normalised(2, 32),
        *_normalised(3, 32),
        *_normalised(4, 32),
        *_layer("out", 2, 1152),
    ],
    "shakespeare-lstm": _language_model(80, 8),
    "reddit-lstm": _language_model(10_000, 256),
}


def describe(scenario: Scenario, data: Dataset, timing_only: bool) -> Blueprint:
    """The model's blueprint. Unless it is only timed, the model is also tried on the data."""
    kind = scenario.model.kind
    if timing_only and isinstance(kind, str) and kind in _TENSORS:
        return Blueprint(Layout(tuple(_TENSORS[kind])), measured_as=kind)
    if importlib.util.find_spec("torch") is None:
        fix = how_to_install("torch", "torch")
        raise InputError(f"model.kind names a neural model, which needs PyTorch. {fix}")
    if scenario.data.kind == "gaussian" and not timing_only:
        raise InputError(
            'data.kind: "gaussian" is a stream that only model.kind "lms" can train on. '
            "Choose other data, or that model."
        )
    from hetersim.learning.neural.survey import survey

    return survey(scenario, data, timing_only)
