"""An LSTM whose recurrent products suit small batches, and one that `torch.vmap` can batch."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hetersim.arrays import Array
from hetersim.learning.neural.layers import recurrence
from hetersim.learning.neural.layers.memory import aligned, aligned_zeros, fills_panels, packed
from hetersim.learning.neural.layers.products import (
    FEW_ROWS,
    SOME_ROWS,
    Matrix,
    add_product,
    by_entry,
    by_panel,
)

State: TypeAlias = tuple[Tensor, Tensor]
Sweep: TypeAlias = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor], State]
"""From x, W, U, b, h and c to every step's h and the last c. Time comes first."""


def suits(layer: nn.LSTM) -> bool:
    return layer.proj_size == 0 and fills_panels(layer.hidden_size, next(layer.parameters()))


def forward(layer: nn.LSTM, sweep: Sweep, input: Any, hx: State | None = None) -> Any:
    """What `nn.LSTM` gives, with `sweep` running each layer in each direction."""
    batched = isinstance(input, Tensor) and input.ndim == 3 and input.numel() > 0
    if not batched or layer.proj_size:
        return nn.LSTM.forward(layer, input, hx)
    directions = ("", "_reverse") if layer.bidirectional else ("",)
    if hx is None:
        zeros = input.new_zeros(layer.get_expected_hidden_size(input, None))
        hx = zeros, zeros
    layer.check_forward_args(input, hx, None)
    x = input.transpose(0, 1) if layer.batch_first else input
    hidden: list[Tensor] = []
    cells: list[Tensor] = []
    for level in range(layer.num_layers):
        x = functional.dropout(x, layer.dropout, layer.training) if level else x
        outputs = []
        for reverse in directions:
            weights = _weights(layer, f"l{level}{reverse}")
            h, c = sweep(
                x.flip(0) if reverse else x, *weights, hx[0][len(cells)], hx[1][len(cells)]
            )
            outputs.append(h.flip(0) if reverse else h)
            hidden.append(h[-1])
            cells.append(c)
        x = torch.cat(outputs, 2) if layer.bidirectional else outputs[0]
    return x.transpose(0, 1) if layer.batch_first else x, (torch.stack(hidden), torch.stack(cells))


def _weights(layer: nn.LSTM, which: str) -> tuple[Tensor, Tensor, Tensor]:
    w, u = getattr(layer, f"weight_ih_{which}"), getattr(layer, f"weight_hh_{which}")
    if not layer.bias:
        return w, u, w.new_zeros(len(w))
    return w, u, getattr(layer, f"bias_ih_{which}") + getattr(layer, f"bias_hh_{which}")


def unrolled(x: Tensor, w: Tensor, u: Tensor, b: Tensor, h: Tensor, c: Tensor) -> State:
    """A sweep made of operations that `torch.vmap` knows, which PyTorch's own LSTM is not."""
    hidden = []
    for z in functional.linear(x, w, b):
        i, f, g, o = (z + h @ u.T).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        hidden.append(h)
    return torch.stack(hidden), c


def compiled(x: Tensor, w: Tensor, u: Tensor, b: Tensor, h: Tensor, c: Tensor) -> State:
    return _Sweep.apply(x.contiguous(), w, u, b, h, c)  # type: ignore[no-any-return,no-untyped-call]


def _product(left: Array, right: Array, base: Array) -> Array:
    """base + left·right. OpenBLAS runs some of these shapes at a third of its usual speed."""
    if not fills_panels(len(base), base):
        return base + left @ right  # type: ignore[no-any-return]
    out = aligned(left, len(left), len(base))
    add_product(by_entry(left), packed(right), by_panel(out), base, SOME_ROWS)
    return out


class _Sweep(torch.autograd.Function):
    """Only the products with U wait for the step before. The others take all steps at once."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, u: Tensor, b: Tensor, h: Tensor, c: Tensor
    ) -> State:
        steps, samples, units = len(x), *h.shape
        gates = _product(x.flatten(0, 1).numpy(), w.numpy().T, b.numpy())
        gates = gates.reshape(steps, samples, -1)
        hidden, cells, squashed = aligned(gates, 3, steps + 1, samples, units)
        hidden[0], cells[0] = h.numpy(), c.numpy()
        fraction = recurrence.tanh_fraction(gates.dtype)
        recurrence.run_forward(gates, packed(u.numpy().T), hidden, cells, squashed[1:], fraction)
        ctx.save_for_backward(x, w, u, *map(torch.from_numpy, (gates, hidden, cells, squashed[1:])))
        return torch.from_numpy(hidden[1:].copy()), torch.from_numpy(cells[-1].copy())

    @staticmethod
    def backward(ctx: Any, of_outputs: Tensor, of_last_cell: Tensor) -> tuple[Tensor, ...]:
        x, w, u, gates, hidden, cells, squashed = (saved.numpy() for saved in ctx.saved_tensors)
        of_hidden, of_cell = aligned(x, *hidden.shape), of_last_cell.numpy().copy()
        of_hidden[0], of_hidden[1:] = 0, of_outputs.numpy()
        of_z = aligned(x, *gates.shape)
        recurrence.run_backward(gates, packed(u), cells, squashed, of_hidden, of_cell, of_z)
        sizes = _largest_by_step(of_z)
        of_w, of_u = (_weight_gradient(of_z, sizes, inputs) for inputs in (x, hidden[:-1]))
        of_z = of_z.reshape(-1, len(w))
        of_x = _product(of_z, w, np.zeros_like(w[0])).reshape(x.shape)
        return tuple(map(torch.from_numpy, (of_x, of_w, of_u, of_z.sum(0), of_hidden[0], of_cell)))


def _largest_by_step(values: Array) -> Array:
    steps = values.reshape(len(values), -1)
    return np.maximum(steps.max(1), -steps.min(1)).astype(np.float64)  # type: ignore[no-any-return]


def _weight_gradient(of_z: Array, sizes: Array, inputs: Array) -> Array:
    """Σ ∂zᵀ·input over the steps.

    A gradient often fades as it goes back in time. The first steps are left out if their largest
    terms add up to less than the rounding error of the largest term of all.
    """
    bounds = sizes * _largest_by_step(inputs)
    first = np.count_nonzero(bounds.cumsum() < np.finfo(of_z.dtype).epsneg * bounds.max())
    of_z, inputs = (values[first:].reshape(-1, values.shape[2]) for values in (of_z, inputs))
    if not fills_panels(inputs.shape[1], inputs):
        return of_z.T @ inputs
    total = aligned_zeros(of_z, of_z.shape[1], inputs.shape[1])
    values, by_row, by_gate = by_entry(of_z)
    left = Matrix(values, by_gate, by_row)
    add_product(left, by_panel(inputs), by_panel(total), values[:0], FEW_ROWS)
    return total
