"""An LSTM whose recurrent products suit small batches, and one that `torch.vmap` can batch."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from hetersim.arrays import Array
from hetersim.learning.neural.layers import recurrence
from hetersim.learning.neural.layers.memory import aligned, fills_panels, packed
from hetersim.learning.neural.layers.products import (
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


def _product(left: Array, right: Matrix, base: Array) -> Array:
    out = aligned(left, len(left), len(base))
    add_product(by_entry(left), right, by_panel(out), base, SOME_ROWS)
    return out


class _Sweep(torch.autograd.Function):
    """Only the products with U wait for the step before. The others take all steps at once."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, u: Tensor, b: Tensor, h: Tensor, c: Tensor
    ) -> State:
        steps, samples, units = len(x), *h.shape
        gates = _product(x.flatten(0, 1).numpy(), packed(w.numpy().T), b.numpy())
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
        of_z = of_z.reshape(-1, len(w))
        of_x = (of_z @ w).reshape(x.shape)
        of_w, of_u = (of_z.T @ inputs.reshape(len(of_z), -1) for inputs in (x, hidden[:-1]))
        return tuple(map(torch.from_numpy, (of_x, of_w, of_u, of_z.sum(0), of_hidden[0], of_cell)))
