"""How a module behaves, found by running copies of it on a few samples."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.building import dtype_of
from hetersim.learning.neural.samples import inputs_of
from hetersim.learning.neural.state import keyed


@dataclass(frozen=True)
class Traits:
    draws: bool
    """Whether it uses PyTorch's random numbers, as dropout does."""
    channels_last: bool
    """Whether it takes images stored pixel by pixel, which is faster but which `view` rejects."""
    takes_one_sample: bool
    """Whether it can train on a batch of one, which `BatchNorm1d` cannot."""
    mixes_in_training: bool
    """Whether a sample's output or a buffer depends on the rest of the batch."""
    mixes_in_evaluation: bool


def traits_of(module: nn.Module, x: Array) -> Traits:
    """`x` holds three samples or more. Raises whatever the module raises on them."""
    module, dtype = _awake(module), dtype_of(module)
    plain = inputs_of(x, dtype)
    draws = _draws(module.train(), plain) | _draws(module.eval(), plain)
    mixes_in_evaluation = _mixes(module, plain, plain[:2])
    buffers = [buffer.clone() for buffer in module.buffers()]
    mixes = _mixes(module.train(), plain, torch.cat([plain[:2], plain[:-2]]))
    tracks = not all(map(torch.equal, buffers, module.buffers()))
    return Traits(
        draws,
        channels_last=_runs(_channels_last(module), inputs_of(x, dtype, channels_last=True)),
        takes_one_sample=_runs(module, plain[:1]),
        mixes_in_training=mixes or tracks or mixes_in_evaluation,
        mixes_in_evaluation=mixes_in_evaluation,
    )


def _awake(module: nn.Module) -> nn.Module:
    """A copy in which no parameter is all zeros, which would hide what the layers before it do."""
    module = copy.deepcopy(module)
    with keyed(0):
        for parameter in module.parameters():
            if not parameter.any():
                parameter.data.uniform_(0.05, 0.1)
    return module


def _channels_last(module: nn.Module) -> nn.Module:
    module = copy.deepcopy(module)
    for parameter in module.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.clone(memory_format=torch.channels_last)
    return module


def _outputs(module: nn.Module, x: Tensor) -> Tensor:
    with keyed(0), torch.no_grad():
        return module(x.clone())  # type: ignore[no-any-return]


def _draws(module: nn.Module, x: Tensor) -> bool:
    with keyed(0), torch.no_grad():
        before = torch.get_rng_state()
        module(x.clone())
        return not torch.equal(before, torch.get_rng_state())


def _mixes(module: nn.Module, x: Tensor, other: Tensor) -> bool:
    """Whether the first two outputs differ between two batches that begin alike."""
    ours, theirs = _outputs(module, x)[:2], _outputs(module, other)[:2]
    return bool((ours - theirs).norm() > 1e-5 * ours.norm())


def _runs(module: nn.Module, x: Tensor) -> bool:
    try:
        _outputs(module, x)
    except Exception:
        return False
    return True
