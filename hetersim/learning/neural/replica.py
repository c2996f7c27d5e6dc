"""Training one client at a time on a CPU core."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array, Floats
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Role
from hetersim.learning.learner import Params
from hetersim.learning.neural import rounding
from hetersim.learning.neural.layers.dense import Factors
from hetersim.learning.neural.layers.memory import aligned
from hetersim.learning.neural.layers.tuning import tune
from hetersim.learning.neural.samples import mean_loss
from hetersim.learning.neural.traits import Traits
from hetersim.learning.neural.worker import Recipe, Worker, clip_scale
from hetersim.learning.quantizer import add_upload, round_dithered
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD


class Replica(Worker):
    """SGD steps the float `masters`. The module computes with them, or with `rounded` copies."""

    def __init__(self, module: nn.Module, traits: Traits, recipe: Recipe, tuned: bool) -> None:
        super().__init__(module, traits, recipe)
        self.pending: list[Factors] = []
        if tuned:
            tune(self.module, None if recipe.clip_norm else self.pending, traits.channels_last)
        self.parameters = dict(self.module.named_parameters())
        self.names: dict[Tensor, str] = {
            parameter: name for name, parameter in self.parameters.items()
        }
        self.trainable = {n: p for n, p in self.parameters.items() if p.requires_grad}
        self.masters = {n: self._room(p).copy_(p.detach()) for n, p in self.parameters.items()}
        self.rounded = {name: self._room(self.masters[name]) for name in self.weight_names}
        self.first_buffers = dict(module.named_buffers())
        self.dithered = self._room(torch.empty(self.layout.size, dtype=self.dtype)).numpy()
        self.received = self.dithered

    def fit(self, params: Params, jobs: Jobs) -> None:
        split, bits = self.recipe.split, jobs.bits[0, COMPUTE]
        self._receive(params, jobs)
        self.module.train()
        with self._computing_at(bits):
            for step, rows in enumerate(self.batches(jobs, 0)):
                if step and bits < FLOAT_BITS:
                    self._round([name for name in self.rounded if name in self.trainable], bits)
                self._descend(self._gradients(split.x[rows], split.y[rows], jobs.keys[0], step))

    def upload(self, params: Params, jobs: Jobs, weights: Floats, total: Params) -> Floats:
        trained, squared_norm = self._own(), 0.0
        for number, (tensor, span) in enumerate(self.layout.spans()):
            quantized = tensor.role is Role.WEIGHT
            squares = add_upload(
                trained[tensor.name].to(self.dtype).numpy().ravel(),
                self.received[span],
                params[span],
                jobs.bits[0, UPLOAD] if quantized else FLOAT_BITS,
                self.recipe.whole_weights,
                jobs.keys[0],
                number,
                weights[0],
                total[span],
            )
            squared_norm += 0 if tensor.role is Role.BUFFER else squares
        return np.array([squared_norm])

    @contextmanager
    def scoring(self, params: Params, bits: int, job: Jobs | None) -> Iterator[None]:
        self._receive(params, job)
        self.module.eval()
        with self._computing_at(bits), torch.no_grad():
            yield

    def outputs(self, x: Tensor) -> Tensor:
        return self.module(x)  # type: ignore[no-any-return]

    def trial(self, x: Array, y: Array) -> dict[str, Tensor]:
        self.module.train()
        with self._computing_at(FLOAT_BITS):
            gradients = {n: g.to_dense() for n, g in self._gradients(x, y, 0, 0).items()}
        for factors in self.pending:
            name, whole = self.names[factors.weight], torch.zeros_like(factors.weight)
            factors.add_to(whole.numpy(), 1)
            gradients[name] = whole + gradients.get(name, 0)
        return gradients

    def _own(self) -> dict[str, Tensor]:
        """Buffers are looked up anew, since a module may rebind them."""
        buffers = {name: self.module.get_buffer(name).detach() for name in self.first_buffers}
        return self.masters | buffers

    def _room(self, like: Tensor) -> Tensor:
        """An empty tensor. A convolution's weights are stored in the order of its images."""
        order = (0, 2, 3, 1) if like.ndim == 4 and self.traits.channels_last else range(like.ndim)
        array = aligned(like.detach().numpy(), *(like.shape[axis] for axis in order))
        return torch.from_numpy(array.transpose(np.argsort(order)))

    def _receive(self, params: Params, job: Jobs | None) -> None:
        self.received = params
        if job is not None and job.bits[0, DOWNLOAD] < FLOAT_BITS:
            self.received = self.dithered
            for number, (tensor, span) in enumerate(self.layout.spans()):
                bits = job.bits[0, DOWNLOAD] if tensor.role is Role.WEIGHT else FLOAT_BITS
                round_dithered(params[span], bits, job.keys[0], number, self.dithered[span])
        flat = torch.from_numpy(self.received)
        self.anchors = {t.name: flat[span].view(t.shape) for t, span in self.layout.spans()}
        own = self._own()
        for name, values in (self.first_buffers | self.anchors).items():
            own[name].copy_(values)

    @contextmanager
    def _computing_at(self, bits: int) -> Iterator[None]:
        rounded = self.rounded if bits < FLOAT_BITS else {}
        self._round(list(rounded), bits)
        for name, values in (self.masters | rounded).items():
            self.parameters[name].data = values
        with rounding.activations_rounded(self.module, bits, rounding.nearest):
            yield

    def _round(self, names: list[str], bits: int) -> None:
        for name in names:
            rounding.nearest_into(self.masters[name], bits, self.rounded[name])

    def _gradients(self, x: Array, y: Array, key: int, step: int) -> dict[str, Tensor]:
        """Those of large dense layers go to `pending` instead."""
        self.pending.clear()
        with self.luck(key, step):
            outputs = self.module(self.inputs(x))
        parameters = list(self.trainable.values())
        gradients = torch.autograd.grad(mean_loss(outputs, y), parameters, allow_unused=True)
        return {n: g for n, g in zip(self.trainable, gradients, strict=True) if g is not None}

    def _descend(self, gradients: dict[str, Tensor]) -> None:
        """w ← w − η·(the clipped gradient + μ·(w − the w that was received))."""
        recipe, masters = self.recipe, self.masters
        rate = recipe.learning_rate
        if recipe.proximal_mu:
            for name in self.trainable:
                masters[name].lerp_(self.anchors[name], rate * recipe.proximal_mu)
        if recipe.clip_norm:
            squares = torch.stack([_squared_norm(gradient) for gradient in gradients.values()])
            rate *= float(clip_scale(squares.sum(), recipe.clip_norm))
        if gradients:
            stepped = [masters[name] for name in gradients]
            torch._foreach_add_(stepped, list(gradients.values()), alpha=-rate)
        for factors in self.pending:
            factors.add_to(masters[self.names[factors.weight]].numpy(), -rate)


def _squared_norm(gradient: Tensor) -> Tensor:
    values = (gradient.coalesce().values() if gradient.is_sparse else gradient).flatten()
    return values @ values
