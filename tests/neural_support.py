"""Small data, learners on a chosen path, and the plain loop that every path must equal."""

import copy
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from hetersim.data.dataset import IGNORED, Dataset, Split, offsets_of
from hetersim.learning.jobs import Jobs, first_epoch, next_epoch
from hetersim.learning.layout import Role
from hetersim.learning.learner import Setting
from hetersim.learning.neural import learner as neural
from hetersim.learning.neural.blueprints import describe
from hetersim.learning.neural.cohort import Cohort
from hetersim.learning.neural.replica import Replica
from hetersim.learning.quantizer import add_upload, round_dithered

from support import scenario

torch.set_num_threads(1)  # On tensors this small, more threads only wait for each other.

SIZES = np.array([23, 7, 10, 12, 2, 15])
MIXED_BITS = [(32, 32, 32), (8, 8, 8), (16, 16, 16), (32, 32, 4), (8, 8, 8), (32, 32, 32)]
PATHS = ("plain", "tuned", "batched", "unbatched")


def dataset(kind, shape, classes=5, sizes=SIZES):
    """Of features, images, tokens (a label a row), sentences (a label a token) or numbers."""
    rng, rows = np.random.default_rng(1), int(np.sum(sizes))
    x, y = rng.normal(size=(rows, *shape)).astype(np.float32), rng.integers(classes, size=rows)
    facts = {"classes": classes}
    if kind == "images":
        x, facts["images"] = rng.integers(256, size=x.shape, dtype=np.uint8), True
    elif kind == "numbers":
        y, facts["classes"] = x.sum(1), None
    elif kind in ("tokens", "sentences"):
        x, facts["vocabulary"] = rng.integers(classes, size=x.shape, dtype=np.int32), classes
    if kind == "sentences":
        y = np.roll(x, -1, 1).astype(np.int64)
        y[np.arange(shape[0]) >= rng.integers(1, shape[0] + 1, (rows, 1))] = IGNORED
    split = Split(x, y, offsets_of(np.array(sizes)))
    return Dataset(np.array(sizes), {"train": split, "test": split}, tuple(shape), **facts)


def settings(kind, **sections):
    sections["training"] = {"learning_rate": 0.1, "device": "cpu"} | sections.get("training", {})
    return scenario(model={"kind": kind}, **sections)


def learner_of(kind, data, path=None, threads=1, seed=0, **sections):
    """With no `path`, the learner takes the one that it would choose."""

    def choose(module, traits, recipe, device, *_):
        if path in ("plain", "tuned"):
            return partial(Replica, module, traits, recipe, path == "tuned")
        traits = replace(traits, channels_last=False)
        return partial(Cohort, module, traits, recipe, device, 4 if path == "batched" else 1)

    chosen = settings(kind, **sections)
    blueprint, classes = describe(chosen, data, False), np.zeros(data.clients, np.int8)
    with mock.patch.object(neural, "choose", choose if path else neural.choose):
        return neural.NeuralLearner(
            Setting(chosen, data, blueprint, seed, ("M",), classes, threads)
        )


def jobs_of(data, bits=32, epochs=1):
    devices, bits = np.arange(data.clients), np.broadcast_to(bits, (data.clients, 3)).copy()
    return Jobs(devices, 1000 + devices, data.sizes, epochs * -(-data.sizes // 10), bits)


def shares(data):
    return data.sizes / data.sizes.sum()


def rounded(tensor, bits):
    """To nearest on the grid over the tensor's range and zero, with a straight-through gradient."""
    if bits == 32:
        return tensor
    values = tensor.detach()
    low, high = min(float(values.min()), 0), max(float(values.max()), 0)
    step = (high - low) / (2**bits - 1)
    codes = (values * (1 / step)).round().clamp(round(low / step), round(low / step) + 2**bits - 1)
    return step * codes + (tensor - values)


@contextmanager
def computing_at(module, bits):
    """Weights are rounded, and so is what enters every weight layer but the first."""
    calls = []

    def enter(layer, inputs):
        calls.append(layer)
        return inputs if len(calls) == 1 else (rounded(inputs[0], bits), *inputs[1:])

    kinds = nn.Linear | nn.Conv2d | nn.Embedding | nn.RNNBase
    hooks = [m.register_forward_pre_hook(enter) for m in module.modules() if isinstance(m, kinds)]
    masters = {weight: weight.data for weight in module.parameters() if weight.ndim > 1}
    for weight, master in masters.items():
        weight.data = rounded(master, bits)
    yield
    for weight, master in masters.items():
        weight.data = master
    for hook in hooks:
        hook.remove()


def inputs_of(x):
    x = torch.tensor(x)
    if x.dtype == torch.uint8:
        x = x.permute(0, 3, 1, 2).contiguous().double() / 255
    return x.double() if x.is_floating_point() else x.long()


def forward(module, x, bits):
    with computing_at(module, bits):
        return module(inputs_of(x))


def loss_of(outputs, y, reduction="mean"):
    y = torch.tensor(y)
    if y.is_floating_point():
        return mse_loss(outputs.flatten(), y.double(), reduction=reduction)
    return cross_entropy(
        outputs.flatten(0, -2), y.flatten(), ignore_index=IGNORED, reduction=reduction
    )


def receive(learner, params, bits=32, key=0):
    """A module that holds `params` as a client recovers them, and those as a flat array."""
    module, received = copy.deepcopy(learner._module), params.copy()
    for number, (tensor, span) in enumerate(learner.setting.blueprint.layout.spans()):
        if tensor.role is Role.WEIGHT:
            round_dithered(params[span], bits, key, number, received[span])
        module.state_dict()[tensor.name].copy_(torch.tensor(received[span]).view(tensor.shape))
    return module, received


def plain_round(learner, params, jobs, weights):
    """One client at a time, by autograd, in float64."""
    setting, total, norms = learner.setting, np.zeros_like(params), []
    whole = setting.scenario.precision.upload == "weights"
    for device, key, samples, steps, bits, weight in zip(*jobs, weights, strict=True):
        module, received = receive(learner, params, bits[0], key)
        split = setting.data.splits["train"]
        rows = first_epoch(key, split.offsets[device], split.sizes[device], samples)
        _local_sgd(module.train(), setting.scenario.training, split, rows, key, steps, bits[1])
        norms.append(0)
        for number, (tensor, span) in enumerate(setting.blueprint.layout.spans()):
            trained = module.state_dict()[tensor.name].numpy().flatten()
            width = bits[2] if tensor.role is Role.WEIGHT else 32
            given = received[span], params[span], width, whole, key, number, weight, total[span]
            norms[-1] += add_upload(trained, *given) * (tensor.role is not Role.BUFFER)
    return total, np.array(norms)


def _local_sgd(module, training, split, rows, key, steps, bits):
    trainable = [p for p in module.parameters() if p.requires_grad]
    anchors = [p.detach().clone() for p in trainable]
    per_epoch = -(-len(rows) // 10)
    for step in range(steps):
        epoch, batch = divmod(step, per_epoch)
        if epoch and not batch:
            next_epoch(key, rows, epoch)
        chosen = rows[10 * batch : 10 * batch + 10]
        with computing_at(module, bits):
            loss = loss_of(module(inputs_of(split.x[chosen])), split.y[chosen])
            gradients = torch.autograd.grad(loss, trainable)
        norm = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
        scale = min(1, (training.clip_norm or np.inf) / norm)
        for parameter, gradient, anchor in zip(trainable, gradients, anchors, strict=True):
            pull = training.proximal_mu * (parameter.data - anchor)
            parameter.data -= training.learning_rate * (scale * gradient + pull)
