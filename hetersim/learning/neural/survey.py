"""A module's blueprint, and the check that it fits the data."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetersim import plugins
from hetersim.arrays import Array
from hetersim.data.dataset import Dataset
from hetersim.errors import InputError
from hetersim.learning.learner import Blueprint
from hetersim.learning.neural.building import benchmark_of, blamed, build, dtype_of, layout_of
from hetersim.learning.neural.rounding import CONVOLUTIONS, LOOKUPS, TRANSPOSED
from hetersim.learning.neural.samples import example, input_shape, inputs_of, mean_loss
from hetersim.learning.neural.state import CPU, borrowed, keyed
from hetersim.learning.neural.traits import traits_of
from hetersim.scenario.schema import Scenario

_TRIAL_SAMPLES = 7
_LONE_SAMPLES = (
    "The model cannot train on a batch of one sample, so such batches are skipped. "
    "They still cost time."
)


def survey(scenario: Scenario, data: Dataset, timing_only: bool) -> Blueprint:
    benchmark = benchmark_of(scenario)
    notes: tuple[str, ...] = ()
    fix = "Make the model fit the data."
    if benchmark:
        fix = f"It reads {benchmark.reads}. Choose other data, or another model."
    with borrowed():
        module = build(scenario, data, seed=0)
        with blamed(scenario, f"on samples of shape {input_shape(data)}", fix), keyed(0):
            multiply_adds = _multiply_adds(module, data) if data.shape else None
            if not timing_only:
                device_of(scenario)
                notes = _try(module, scenario, data, fix)
    measured_as = str(scenario.model.kind) if benchmark else None
    return Blueprint(layout_of(module), measured_as, multiply_adds, notes=notes)


def device_of(scenario: Scenario) -> torch.device:
    wanted = scenario.training.device
    if wanted != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if wanted == "cuda":
        raise InputError(
            f'training.device is "cuda", but PyTorch {torch.__version__} finds no GPU. '
            'Install a CUDA build of PyTorch, or set it to "auto".'
        )
    return CPU


def trial_batch(data: Dataset) -> tuple[Array, Array]:
    """A few training samples from all over the data."""
    train = data.splits["train"]
    rows = np.linspace(0, len(train.y) - 1, _TRIAL_SAMPLES).astype(np.int64)
    return train.x[rows], train.y[rows]


def _try(module: nn.Module, scenario: Scenario, data: Dataset, fix: str) -> tuple[str, ...]:
    """Take one step with a copy, and give what users should know."""
    (x, y), trained = trial_batch(data), copy.deepcopy(module).train()
    if data.vocabulary:
        x.flat[0] = data.vocabulary - 1
    outputs = trained(inputs_of(x, dtype_of(module)))
    if wanted := _unmet(outputs, y, data.classes):
        given = (
            f"shape {tuple(outputs.shape)}"
            if isinstance(outputs, Tensor)
            else f"a {type(outputs).__name__}"
        )
        raise InputError(
            f"model.kind: for {len(x)} samples {plugins.name_of(scenario.model.kind)} returns "
            f"{given}, but the data needs a tensor of shape {wanted}. {fix}"
        )
    mean_loss(outputs, y).backward()  # type: ignore[no-untyped-call]
    if traits_of(module, x).takes_one_sample:
        return ()
    if scenario.training.batch_size == 1:
        raise InputError(
            "training.batch_size is 1, but the model fails on a batch of one sample, as batch "
            "normalisation does. Use 2 or more."
        )
    return (_LONE_SAMPLES,)


def _unmet(outputs: Any, y: Array, classes: int | None) -> str | None:
    """The shape that the targets call for, if the outputs lack it."""
    shape = tuple(outputs.shape) if isinstance(outputs, Tensor) else ()
    one_each = shape in (y.shape, (*y.shape, 1))
    if classes is None:
        return None if one_each else f"{y.shape}, a number for each target"
    if (one_each and classes <= 2) or (shape[:-1] == y.shape and shape[-1] >= classes):
        return None
    return f"{(*y.shape, classes)}, a score for each label from 0 to {classes - 1}"


def _multiply_adds(module: nn.Module, data: Dataset) -> float:
    """Of one sample: each layer's weights, times the positions at which it uses them."""
    module, x = copy.deepcopy(module).eval(), example(data, dtype_of(module))
    counts = []

    def count(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        whole = isinstance(layer, nn.MultiheadAttention)
        weights = sum(p.numel() for p in layer.parameters(recurse=whole) if p.ndim > 1)
        counts.append(weights * _positions(layer, inputs, output) if weights else 0)

    for layer in module.modules():
        layer.register_forward_hook(count)
    with torch.no_grad():
        module(x)
    return max(sum(counts) / len(x), 1)


def _positions(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> int:
    if isinstance(layer, CONVOLUTIONS):
        return int(output.numel() // layer.out_channels)
    if isinstance(layer, TRANSPOSED):
        return int(inputs[0].numel() // layer.in_channels)
    if isinstance(layer, (*LOOKUPS, nn.LayerNorm)):
        return 0
    while isinstance(output, tuple):
        output = output[0]
    return math.prod(output.shape[:-1]) if isinstance(output, Tensor) else 0
