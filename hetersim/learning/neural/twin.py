"""The quantizer in PyTorch's operations, for tensors that are batched or on a GPU.

It has the grid and the noise of `hetersim.learning.quantizer`, and a test holds the two equal.
Each row of the last axis is a tensor of its own.
"""

import torch
from torch import Tensor

from hetersim.arrays import Ints
from hetersim.learning.quantizer import SMALLEST_STEP, noise_key
from hetersim.luck import Purpose
from hetersim.widths import FLOAT_BITS

_LOW_32 = 0xFFFFFFFF


def _snapped(rows: Tensor, bits: int, noise: Tensor | float, removed: Tensor | float) -> Tensor:
    low = rows.amin(-1, keepdim=True).clamp(max=0).double()
    high = rows.amax(-1, keepdim=True).clamp(min=0).double()
    step = ((high - low) / (2**bits - 1)).clamp(min=SMALLEST_STEP)
    lowest = (low / step).round()
    grid = step, 1 / step, lowest, lowest + (2**bits - 1)
    step, per_step, lowest, highest = (part.to(rows.dtype) for part in grid)
    codes = (rows * per_step + noise).round().maximum(lowest).minimum(highest)
    snapped: Tensor = step * (codes - removed)
    return snapped


def _noise(like: Tensor, task_keys: Ints, purpose: Purpose, tensor: int) -> Tensor:
    """`quantizer.noise_at` for each task and value, with int64 standing in for uint32."""
    keys = like.new_tensor(
        [[noise_key(key, purpose.value, tensor)] for key in task_keys], dtype=torch.int64
    )
    z = (torch.arange(like.shape[-1], device=like.device) + (keys & _LOW_32)) & _LOW_32
    z = ((z ^ (z >> 16)) * 0x21F0AAAD ^ (keys >> 32)) & _LOW_32
    z = (z ^ (z >> 15)) * 0x735A2D97 & _LOW_32
    centred = (z ^ (z >> 15)).to(torch.int32) >> 12
    return (centred.to(like.dtype) + 0.5) * 2.0**-20


def nearest(rows: Tensor, bits: int) -> Tensor:
    return rows if bits >= FLOAT_BITS else _snapped(rows, bits, 0, 0)


def whole_nearest(values: Tensor, bits: int) -> Tensor:
    """Round a tensor of any shape over its whole range."""
    return nearest(values.flatten(), bits).view(values.shape)


def dithered(values: Tensor, bits: int, task_keys: Ints, tensor: int) -> Tensor:
    """A row for each task: what it recovers of the flat `values`."""
    if bits >= FLOAT_BITS:
        return values.expand(len(task_keys), -1)
    noise = _noise(values, task_keys, Purpose.DITHER, tensor)
    return _snapped(values, bits, noise, noise)


def stochastic(rows: Tensor, bits: int, task_keys: Ints, tensor: int) -> Tensor:
    """What the server decodes of each task's row."""
    if bits >= FLOAT_BITS:
        return rows
    return _snapped(rows, bits, _noise(rows, task_keys, Purpose.ROUNDING, tensor), 0)
