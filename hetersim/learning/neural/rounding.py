"""Rounding inside a forward pass."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from hetersim.learning.quantizer import round_nearest
from hetersim.widths import FLOAT_BITS

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
LOOKUPS = (nn.Embedding, nn.EmbeddingBag)
WEIGHT_LAYERS = (
    *CONVOLUTIONS,
    *TRANSPOSED,
    *LOOKUPS,
    nn.Linear,
    nn.RNNBase,
    nn.RNNCellBase,
    nn.MultiheadAttention,
)


def nearest_into(values: Tensor, bits: int, out: Tensor) -> Tensor:
    """The quantizer on views of two CPU tensors that lie in memory in the same order."""
    round_nearest(values.numpy().ravel("K"), bits, out.numpy().ravel("K"))
    return out


def nearest(values: Tensor, bits: int) -> Tensor:
    out = torch.empty_like(values)
    dense = values if values.stride() == out.stride() else torch.empty_like(out).copy_(values)
    return nearest_into(dense, bits, out)


@contextmanager
def activations_rounded(
    module: nn.Module, bits: int, to_nearest: Callable[[Tensor, int], Tensor]
) -> Iterator[None]:
    """Round what enters each weight layer over the batch's own range.

    The first layer to run reads the data, which is not an activation. Gradients pass straight
    through.
    """
    hidden = False

    def begin(*_: Any) -> None:
        nonlocal hidden
        hidden = False

    def rounded(x: Any) -> Any:
        if isinstance(x, nn.utils.rnn.PackedSequence):
            return x._replace(data=rounded(x.data))
        if isinstance(x, Tensor) and x.is_floating_point() and x.numel():
            return to_nearest(x.detach(), bits) + (x - x.detach())
        return x

    def enter(layer: nn.Module, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
        nonlocal hidden
        data = ("query", "key", "value") if isinstance(layer, nn.MultiheadAttention) else ("input",)
        names, hidden = data if hidden else (), True
        named = named | {name: rounded(named[name]) for name in names if name in named}
        return (*map(rounded, inputs[: len(names)]), *inputs[len(names) :]), named

    hooks = []
    if bits < FLOAT_BITS:
        layers = (layer for layer in module.modules() if isinstance(layer, WEIGHT_LAYERS))
        hooks.append(module.register_forward_pre_hook(begin))
        hooks += [layer.register_forward_pre_hook(enter, with_kwargs=True) for layer in layers]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
