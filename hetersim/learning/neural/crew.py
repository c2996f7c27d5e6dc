"""The fastest kind of worker that gives a module's own gradients, one for each thread."""

import collections
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.building import tensors_of
from hetersim.learning.neural.cohort import Cohort
from hetersim.learning.neural.layers.memory import keep_freed_memory
from hetersim.learning.neural.replica import Replica
from hetersim.learning.neural.state import CPU, borrowed
from hetersim.learning.neural.traits import Traits
from hetersim.learning.neural.worker import Recipe, Worker

Item = TypeVar("Item")
Hire = Callable[[], Worker]

_FEWEST_CLIENTS, _MOST_CLIENTS = 4, 64
"""That are trained at once, if more than one is."""
_CPU_VALUES, _GPU_VALUES = 2**20, 2**26
"""The most values in all their models."""
_CPU_MULTIPLY_ADDS = 2e7
"""Of their forward pass on a CPU, past which Python's share of a step no longer matters."""


def choose(
    module: nn.Module,
    traits: Traits,
    recipe: Recipe,
    device: torch.device,
    multiply_adds: float,
    trial: tuple[Array, Array],
) -> Hire:
    """A fast path is taken only if it matches plain autograd on the trial batch."""
    size = sum(tensor.numel() for tensor in tensors_of(module).values())
    room = _GPU_VALUES / size
    if device == CPU:
        room = min(_CPU_VALUES / size, _CPU_MULTIPLY_ADDS / (multiply_adds * recipe.batch_size))
    batched = partial(Cohort, module, replace(traits, channels_last=False), recipe, device)
    plain: Hire = (
        partial(Replica, module, traits, recipe, False) if device == CPU else partial(batched, 1)
    )
    fast: list[Hire] = []
    recurrent = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
    if room >= _FEWEST_CLIENTS * (4 if recurrent and device == CPU else 1):
        fast.append(partial(batched, min(int(room), _MOST_CLIENTS)))
    if device == CPU:
        fast.append(partial(Replica, module, traits, recipe, True))
    expected = plain().trial(*trial)
    return next((hire for hire in fast if _matches(hire, trial, expected)), plain)


def _matches(hire: Hire, trial: tuple[Array, Array], expected: dict[str, Tensor]) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")  # vmap would loop
            worker = hire()
            found = worker.trial(*trial)
    except Exception:
        return False
    if found.keys() != expected.keys():
        return False
    if worker.traits.draws and worker.capacity > 1:
        return True  # a batch of clients draws other numbers than one client does
    miss = sum((found[name] - expected[name]).square().sum() for name in expected)
    return bool(miss <= 1e-4 * sum(gradient.square().sum() for gradient in expected.values()))


class Crew:
    """Workers that take items from one queue. They are hired when first needed."""

    def __init__(self, hire: Hire, threads: int) -> None:
        keep_freed_memory()
        self._hire, self._threads, self._workers = hire, threads, [hire()]
        self._pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))

    @property
    def capacity(self) -> int:
        return self._workers[0].capacity

    def share(self, work: Callable[[Worker, Iterator[Item]], None], items: Sequence[Item]) -> None:
        """Call `work` on each thread. If one fails, the rest stop after their present item."""
        queue, count = iter(items), min(self._threads, len(items))

        def shift(worker: Worker) -> None:
            try:
                with np.errstate(all="ignore"):  # a run that diverges is reported as such
                    work(worker, queue)
            finally:
                collections.deque(queue, maxlen=0)

        with borrowed():
            self._workers += [self._hire() for _ in range(count - len(self._workers))]
            others = [self._pool.submit(shift, worker) for worker in self._workers[1:count]]
            try:
                shift(self._workers[0])
            finally:
                wait(others)
        for other in others:
            other.result()
