"""From `model.kind` to a module, and from a module to the tensors that travel."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from hetersim import plugins
from hetersim.data.dataset import Dataset
from hetersim.errors import InputError
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.neural.models import BENCHMARKS, Benchmark
from hetersim.learning.neural.samples import example, input_shape
from hetersim.learning.neural.state import CPU, keyed
from hetersim.luck import Purpose, fork
from hetersim.scenario.schema import Scenario

_NORMS = (nn.LayerNorm, nn.RMSNorm)


def benchmark_of(scenario: Scenario) -> Benchmark | None:
    kind = scenario.model.kind
    return BENCHMARKS.get(kind) if isinstance(kind, str) else None


@contextmanager
def blamed(scenario: Scenario, when: str, fix: str | None = None) -> Iterator[None]:
    """Report what a model raises as bad input. One of ours is blamed only where there is a fix."""
    try:
        yield
    except (InputError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        if fix is None and benchmark_of(scenario):
            raise
        fix = fix or "Fix the module."
        name, cause = plugins.name_of(scenario.model.kind), plugins.described(error)
        raise InputError(f"model.kind: {name} failed {when}, with {cause}. {fix}") from error


def build(scenario: Scenario, data: Dataset, seed: int) -> nn.Module:
    """A module of our own on the CPU, whose random start depends on the seed alone."""
    kind, benchmark = scenario.model.kind, benchmark_of(scenario)
    factory = (
        benchmark.build if benchmark else plugins.resolve(kind, "model.kind", scenario.module_path)
    )
    with blamed(scenario, "while it was built"), keyed(fork(seed, Purpose.INIT.value)):
        module = factory if isinstance(factory, nn.Module) else factory(**_asked(factory, data))
        if not isinstance(module, nn.Module):
            raise InputError(
                f"model.kind: {plugins.name_of(kind)} returned {type(module).__name__}. "
                "Return a torch.nn.Module."
            )
        if any(isinstance(layer, torch.jit.ScriptModule) for layer in module.modules()):
            raise InputError(
                f"model.kind: {plugins.name_of(kind)} holds TorchScript, whose layers can be "
                "neither counted nor rounded. Return the module as it was before torch.jit."
            )
        _detach_derived(module)
        module = copy.deepcopy(module).to(CPU)
        for layer in module.modules():
            if isinstance(layer, nn.TransformerEncoder):
                layer.use_nested_tensor = False  # They can be neither counted nor rounded.
        if any(map(nn.parameter.is_lazy, module.parameters())):
            with torch.no_grad():
                module.eval()(example(data, dtype_of(module)))
    _check(module, plugins.name_of(kind))
    return module


def _asked(factory: Callable[..., Any], data: Dataset) -> dict[str, Any]:
    """Those facts about the data that a factory names as parameters."""
    facts = {"shape": input_shape(data), "classes": data.classes, "vocabulary": data.vocabulary}
    asked = {}
    for name, parameter in inspect.signature(factory).parameters.items():
        required = parameter.default is parameter.empty
        if name in facts and (required or facts[name] is not None):
            asked[name] = facts[name]
        elif required and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise InputError(
                f"model.kind: {plugins.name_of(factory)} asks for {name!r}, but a factory is given "
                "only shape, classes and vocabulary. Rename it, or give it a default."
            )
    return asked


def _detach_derived(module: nn.Module) -> None:
    """`weight_norm` and the like cache a tensor that cannot be copied while it has a graph."""
    for layer in module.modules():
        for name, value in vars(layer).items():
            if isinstance(value, torch.Tensor) and not value.is_leaf:
                vars(layer)[name] = value.detach()


def _check(module: nn.Module, name: str) -> None:
    types = {parameter.dtype for parameter in module.parameters()}
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"model.kind: {name} has nothing to train. Leave a parameter unfrozen.")
    if types not in ({torch.float32}, {torch.float64}):
        raise InputError(
            f"model.kind: {name} has parameters of type {', '.join(sorted(map(str, types)))}. "
            "Return module.float(); narrower widths are set by precision.bits."
        )


def dtype_of(module: nn.Module) -> torch.dtype:
    return next((parameter.dtype for parameter in module.parameters()), torch.float32)


def weight_names(module: nn.Module) -> list[str]:
    """The parameters that are quantized, frozen or not: all but biases and normalisation's."""
    return [
        name
        for name, parameter in module.named_parameters()
        if parameter.ndim > 1
        and "bias" not in name.rpartition(".")[2]
        and not isinstance(module.get_submodule(name.rpartition(".")[0]), _NORMS)
    ]


def layout_of(module: nn.Module) -> Layout:
    """Trainable parameters, tied ones once, and then the float buffers that a module saves."""
    weights, saved = set(weight_names(module)), module.state_dict()
    parameters = [
        Tensor(name, tuple(parameter.shape), Role.WEIGHT if name in weights else Role.BIAS)
        for name, parameter in module.named_parameters()
        if parameter.requires_grad
    ]
    buffers = [
        Tensor(name, tuple(buffer.shape), Role.BUFFER)
        for name, buffer in module.named_buffers()
        if name in saved and buffer.is_floating_point()
    ]
    return Layout((*parameters, *buffers))


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """Every parameter and buffer by name, sharing memory with the module."""
    named = (*module.named_parameters(), *module.named_buffers())
    return {name: tensor.detach() for name, tensor in named}
