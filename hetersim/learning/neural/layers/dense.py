"""A large dense layer under a small batch, whose gradient is never built.

With inputs x and output gradients δ, the gradient δᵀx is as large as the weights but has the rank
of the batch. Keeping the two factors lets SGD add it straight to the weights. Units that a ReLU
has silenced for the whole batch are skipped.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array, Ints
from hetersim.learning.neural.layers.memory import (
    aligned_copy,
    aligned_zeros,
    fills_panels,
    panel_width,
)
from hetersim.learning.neural.layers.products import (
    FEW_ROWS,
    WHOLE,
    Matrix,
    add_dots,
    add_product,
    by_entry,
    by_panel,
)

_FEWEST_WEIGHTS = 1 << 17
_MOST_ROWS = 40
"""Past these, BLAS is as fast."""


class Factors(NamedTuple):
    """The gradient `deltas · inputs` of some rows of a weight."""

    weight: Tensor
    units: Ints
    deltas: Array
    inputs: Array

    def add_to(self, target: Array, scale: float) -> None:
        deltas, inputs = by_entry(scale * self.deltas), by_panel(self.inputs)
        add_product(deltas, inputs, _rows(target, self.units), deltas.values[:0], WHOLE)


def suits(layer: nn.Linear) -> bool:
    return fills_panels(layer.in_features, layer.weight) and layer.weight.numel() >= _FEWEST_WEIGHTS


def forward(layer: nn.Linear, pending: list[Factors] | None, input: Tensor) -> Tensor:
    """The backward pass leaves the weight's gradient in `pending`, if that is a list."""
    weight, bias = layer.weight, layer.bias
    few = input.ndim == 2 and 0 < len(input) <= _MOST_ROWS and input.shape[1] == weight.shape[1]
    if not (few and input.dtype == weight.dtype and weight.is_contiguous()):
        return nn.Linear.forward(layer, input)
    output: Tensor = _Product.apply(input, weight, pending)  # type: ignore[no-untyped-call]
    return output.contiguous() if bias is None else output + bias


def _rows(weights: Array, units: Ints) -> Matrix:
    values, rows, columns = by_panel(weights)
    return Matrix(values, rows[units], columns)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, pending: list[Factors] | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pending = pending
        rows, weights = x.numpy(), weight.numpy()
        fives = rows.take(np.arange(-(-len(rows) // 5) * 5), 0, mode="clip")
        interleaved = fives.reshape(len(fives) // 5, 5, -1, panel_width(rows) // 2).swapaxes(1, 2)
        out = np.zeros((len(fives), len(weights) + 1), rows.dtype)
        add_dots(aligned_copy(interleaved), weights, out)
        return torch.from_numpy(out[: len(rows), :-1])

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        x, weight = ctx.saved_tensors
        units = np.flatnonzero(delta.numpy().any(0))
        deltas = np.ascontiguousarray(delta.numpy().T[units])
        of_x = of_weight = None
        if ctx.needs_input_grad[0]:
            total = aligned_zeros(deltas, *x.shape)
            values, by_unit, by_sample = by_entry(deltas)
            left, right = Matrix(values, by_sample, by_unit), _rows(weight.numpy(), units)
            add_product(left, right, by_panel(total), values[:0], FEW_ROWS)
            of_x = torch.from_numpy(total)
        if ctx.needs_input_grad[1] and ctx.pending is None:
            of_weight = delta.T @ x
        elif ctx.needs_input_grad[1]:
            ctx.pending.append(Factors(weight, units, deltas, aligned_copy(x.numpy())))
        return of_x, of_weight, None
