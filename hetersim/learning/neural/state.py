"""Borrowing PyTorch's global state, and handing it back to the calling program as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

CPU = torch.device("cpu")
_GENERATORS = threading.RLock()


@contextmanager
def keyed(key: int, device: torch.device = CPU) -> Iterator[None]:
    """Make PyTorch's draws depend on `key` alone. Threads take turns at its generators.

    A module on a GPU may still draw on the CPU, as stochastic depth often does.
    """
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    with _GENERATORS:
        theirs = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(int(key) % 2**64)
            yield
        finally:
            for generator, state in zip(generators, theirs, strict=True):
                generator.set_state(state)


@contextmanager
def borrowed() -> Iterator[None]:
    """Run each operation on one thread, so that sums have one order, and with gradients on."""
    theirs = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(theirs)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
