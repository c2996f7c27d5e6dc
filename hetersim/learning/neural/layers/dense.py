"""A large dense layer under a small batch, whose gradient is never built.

With inputs x and output gradients δ, the gradient δᵀx is as large as the weights but has the rank
of the batch. Keeping the two factors lets SGD add it straight to the weights.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.layers import products
from hetersim.learning.neural.layers.products import EVERY, add_product, in_place, scattered

_FEWEST_WEIGHTS = 1 << 16
_MOST_ROWS = 40
"""Past these, BLAS is as fast."""


class Factors(NamedTuple):
    """The gradient `deltas · inputs` of a weight."""

    weight: Tensor
    deltas: Array
    inputs: Array

    def add_to(self, target: Array, scale: float) -> None:
        terms = scattered(scale * self.deltas)
        add_product(terms, in_place(self.inputs), target, target, EVERY, EVERY)


def suits(layer: nn.Linear) -> bool:
    whole = products.fills_panels(layer.in_features, layer.weight.itemsize)
    return whole and layer.weight.numel() >= _FEWEST_WEIGHTS


def forward(layer: nn.Linear, pending: list[Factors] | None, input: Tensor) -> Tensor:
    """The backward pass leaves the weight's gradient in `pending`, if that is a list."""
    few = input.ndim == 2 and 0 < len(input) <= _MOST_ROWS
    if not (few and input.shape[1] == layer.in_features and input.dtype == layer.weight.dtype):
        return nn.Linear.forward(layer, input)
    output: Tensor = _Product.apply(input, layer.weight, pending)  # type: ignore[no-untyped-call]
    return output.contiguous() if layer.bias is None else output + layer.bias


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, pending: list[Factors] | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pending = pending
        return torch.from_numpy(products.times_transposed(x.numpy(), weight.numpy()))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        x, weight = ctx.saved_tensors
        of_x = of_weight = None
        if ctx.needs_input_grad[0]:
            of_x = x.new_zeros(x.shape)
            terms, total = scattered(delta.contiguous().numpy()), of_x.numpy()
            add_product(terms, in_place(weight.numpy()), total, total, 16, EVERY)
        if ctx.needs_input_grad[1] and ctx.pending is None:
            of_weight = delta.T @ x
        elif ctx.needs_input_grad[1]:
            ctx.pending.append(
                Factors(weight, delta.numpy().T.copy(), products.aligned_copy(x.numpy()))
            )
        return of_x, of_weight, None
