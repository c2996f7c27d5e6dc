"""Training many clients at once under `torch.vmap`: on a GPU, or where a model is so small that
Python's own work would be most of each step."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from hetersim.arrays import Array, Floats, Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Role
from hetersim.learning.learner import Params
from hetersim.learning.neural import twin
from hetersim.learning.neural.building import tensors_of
from hetersim.learning.neural.layers.tuning import make_batchable
from hetersim.learning.neural.rounding import activations_rounded
from hetersim.learning.neural.samples import counted, losses_of
from hetersim.learning.neural.traits import Traits
from hetersim.learning.neural.worker import Recipe, Worker, clip_scale
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD

Tensors = dict[str, Tensor]


class Cohort(Worker):
    """Each tensor that a client changes has a leading axis of clients.

    With a capacity of one it does without `vmap`, and so runs any module on a GPU.
    """

    def __init__(
        self, module: nn.Module, traits: Traits, recipe: Recipe, device: torch.device, capacity: int
    ) -> None:
        super().__init__(module, traits, recipe, device)
        self.capacity = capacity
        make_batchable(self.module, unroll=capacity > 1)
        # Names come from the original, since moving a module to a device can untie its tensors.
        self.places, moved = _places(module), tensors_of(self.module)
        self.first = {name: moved[name] for name in tensors_of(module)}
        parameters = dict(module.named_parameters())
        self.trainable = [name for name, tensor in parameters.items() if tensor.requires_grad]
        self.frozen = [name for name, tensor in parameters.items() if not tensor.requires_grad]
        self.buffers = [name for name in self.first if name not in parameters]
        self.received: Tensors = {}
        self.own: Tensors = {}

    def fit(self, params: Params, jobs: Jobs) -> None:
        bits, clients = int(jobs.bits[0, COMPUTE]), len(jobs.keys)
        self.received = self._sent(params, jobs)
        self._start(self.received, clients)
        frozen = self._rounded({name: self.first[name] for name in self.frozen}, bits)
        split = self.recipe.split
        schedule = itertools.zip_longest(*(self.batches(jobs, job) for job in range(clients)))
        with activations_rounded(self.module, bits, twin.whole_nearest):
            for step, batches in enumerate(schedule):
                for who, rows, real in self._groups(batches):
                    with self.luck(jobs.keys[who][0], step):
                        gradients = self._gradients(
                            who, split.x[rows], split.y[rows], real, frozen, bits
                        )
                    self._descend(who, gradients)

    def upload(self, params: Params, jobs: Jobs, weights: Floats, total: Params) -> Floats:
        served, shares = self._on_device(params), self._on_device(weights).to(self.dtype)
        squared_norms = torch.zeros(len(weights), dtype=torch.float64, device=self.device)
        for number, (tensor, span) in enumerate(self.layout.spans()):
            bits = int(jobs.bits[0, UPLOAD]) if tensor.role is Role.WEIGHT else FLOAT_BITS
            trained = self.own[tensor.name].reshape(len(weights), -1)
            if self.recipe.whole_weights:
                changes = twin.stochastic(trained, bits, jobs.keys, number) - served[span]
            else:
                changes = trained - self.received[tensor.name].reshape(trained.shape)
                changes = twin.stochastic(changes, bits, jobs.keys, number)
            total[span] += (shares @ changes).cpu().numpy()
            if tensor.role is not Role.BUFFER:
                squared_norms += changes.square().sum(1)
        return squared_norms.cpu().numpy()

    @contextmanager
    def scoring(self, params: Params, bits: int, job: Jobs | None) -> Iterator[None]:
        sent = {name: values[0].clone() for name, values in self._sent(params, job).items()}
        self.own = self._rounded(self.first | sent, bits)
        self.module.eval()
        with activations_rounded(self.module, bits, twin.whole_nearest), torch.no_grad():
            yield

    def outputs(self, x: Tensor) -> Tensor:
        return self._call(self.own, x)[0]

    def trial(self, x: Array, y: Array) -> Tensors:
        clients = min(self.capacity, 2)
        self._start({}, clients)
        x, y = np.stack([x] * clients), np.stack([y] * clients)
        real = np.ones(x.shape[:2], bool)
        with self.luck(0, 0):
            gradients = self._gradients(slice(clients), x, y, real, {}, FLOAT_BITS)
        return {name: gradient[-1].cpu() for name, gradient in gradients.items()}

    def _on_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _sent(self, params: Params, jobs: Jobs | None) -> Tensors:
        keys = np.zeros(1, np.int64) if jobs is None else jobs.keys
        served, sent = self._on_device(params), {}
        for number, (tensor, span) in enumerate(self.layout.spans()):
            bits = FLOAT_BITS
            if jobs is not None and tensor.role is Role.WEIGHT:
                bits = int(jobs.bits[0, DOWNLOAD])
            rows = twin.dithered(served[span], bits, keys, number)
            sent[tensor.name] = rows.view(len(keys), *tensor.shape)
        return sent

    def _start(self, received: Tensors, clients: int) -> None:
        self.module.train()
        self.own = {}
        for name in self.trainable + self.buffers:
            first = self.first[name]
            self.own[name] = first.new_empty(clients, *first.shape).copy_(received.get(name, first))

    def _rounded(self, tensors: Tensors, bits: int) -> Tensors:
        names = (name for name in self.weight_names if name in tensors)
        return tensors | {name: twin.whole_nearest(tensors[name], bits) for name in names}

    def _groups(self, batches: tuple[Ints | None, ...]) -> Iterator[tuple[Any, Ints, Array]]:
        """Clients that can step together, with their rows and which of those are real.

        A short batch is filled up with its own rows again, which changes no range, unless that
        would change what the model makes of the others.
        """
        sizes = np.array([0 if rows is None else len(rows) for rows in batches])
        lengths = sizes if self.traits.mixes_in_training else np.where(sizes, sizes.max(), 0)
        for length in np.unique(lengths[lengths > 0]):
            who = np.flatnonzero(lengths == length)
            rows = np.concatenate([batches[client] for client in who])
            places, size = np.arange(length), sizes[who, None]
            filled = rows[size.cumsum(0) - size + places % size]
            yield slice(len(who)) if who[-1] < len(who) else who, filled, places < size

    def _gradients(
        self, who: Any, x: Array, y: Array, real: Array, frozen: Tensors, bits: int
    ) -> Tensors:
        """Of each client's mean loss, with respect to its rounded weights."""
        own = {name: tensor[who] for name, tensor in self.own.items()}
        for name in self.trainable:
            if bits < FLOAT_BITS and name in self.weight_names:
                own[name] = twin.nearest(own[name].flatten(1), bits).view(own[name].shape)
            own[name].requires_grad_()
        inputs = self.inputs(x.reshape(-1, *x.shape[2:]))
        inputs = inputs.view(*x.shape[:2], *inputs.shape[1:])
        outputs = self._forward(own, frozen, inputs)
        counts = counted(y).reshape(*real.shape, -1) & real[..., None]
        shares = counts / np.maximum(counts.sum((1, 2), keepdims=True), 1)
        losses = losses_of(outputs, self._on_device(y))
        leaves = [own[name] for name in self.trainable]
        seed = self._on_device(shares.reshape(y.shape)).to(losses.dtype)
        gradients = torch.autograd.grad((losses * seed).sum(), leaves, allow_unused=True)
        for name in self.buffers:
            self.own[name][who] = own[name].detach()
        return {n: g for n, g in zip(self.trainable, gradients, strict=True) if g is not None}

    def _forward(self, own: Tensors, frozen: Tensors, inputs: Tensor) -> Tensor:
        def one(own: Tensors, x: Tensor) -> tuple[Tensor, Tensors]:
            return self._call(frozen | own, x)

        if self.capacity > 1:
            outputs, buffers = torch.vmap(one, randomness="different")(own, inputs)
        else:
            outputs, buffers = one({name: tensor[0] for name, tensor in own.items()}, inputs[0])
        own.update(buffers)
        return outputs

    def _call(self, tensors: Tensors, x: Tensor) -> tuple[Tensor, Tensors]:
        """The module's outputs with these tensors, and its buffers, which it may have rebound."""
        placed = {place: tensors[name] for place, name in self.places.items() if name in tensors}
        outputs = functional_call(self.module, placed, (x,), tie_weights=False)
        return outputs, {name: placed[name] for name in self.buffers}

    def _descend(self, who: Any, gradients: Tensors) -> None:
        """w ← w − η·(the clipped gradient + μ·(w − the w that was received))."""
        recipe = self.recipe
        if recipe.proximal_mu:
            pull = recipe.learning_rate * recipe.proximal_mu
            for name in self.trainable:
                self.own[name][who] = self.own[name][who].lerp(self.received[name][who], pull)
        if recipe.clip_norm:
            squares = [g.reshape(len(g), -1).square().sum(1) for g in gradients.values()]
            scale = clip_scale(torch.stack(squares).sum(0), recipe.clip_norm)
            gradients = {n: g * scale.view(-1, *[1] * (g.ndim - 1)) for n, g in gradients.items()}
        for name, gradient in gradients.items():
            self.own[name][who] = self.own[name][who].sub_(gradient, alpha=recipe.learning_rate)


def _places(module: nn.Module) -> dict[str, str]:
    """Each place that holds a tensor, and the tensor's first name.

    `functional_call` can find tied tensors itself, but it swaps a layer that has two names twice,
    and then restores the wrong tensor, which unties it.
    """
    names: dict[Tensor, str] = {}
    return {
        place: names.setdefault(tensor, place)
        for prefix, layer in module.named_modules()
        for members in (layer.named_parameters, layer.named_buffers)
        for place, tensor in members(prefix, recurse=False, remove_duplicate=False)
    }
