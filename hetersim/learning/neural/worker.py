"""What trains and scores a model on one thread."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hetersim.arrays import Array, Floats, Ints
from hetersim.data.dataset import Split
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Params
from hetersim.learning.neural.building import dtype_of, layout_of, weight_names
from hetersim.learning.neural.samples import batches_of, inputs_of
from hetersim.learning.neural.state import CPU, keyed
from hetersim.learning.neural.traits import Traits
from hetersim.luck import Purpose, fork


@dataclass(frozen=True)
class Recipe:
    """How every client trains."""

    split: Split
    learning_rate: float
    batch_size: int
    proximal_mu: float
    clip_norm: float | None
    whole_weights: bool
    """Whether clients upload their weights rather than their changes."""


class Worker(ABC):
    """Owns a copy of the module, so that workers share nothing that they change."""

    capacity = 1
    """The most jobs that it trains at once."""

    def __init__(
        self, module: nn.Module, traits: Traits, recipe: Recipe, device: torch.device = CPU
    ) -> None:
        self.module = copy.deepcopy(module).to(device)
        self.traits, self.recipe, self.device = traits, recipe, device
        self.layout, self.dtype = layout_of(module), dtype_of(module)
        self.weight_names = weight_names(module)

    @abstractmethod
    def fit(self, params: Params, jobs: Jobs) -> None:
        """Send `params` to jobs that share their widths, longest first, and train them."""

    @abstractmethod
    def upload(self, params: Params, jobs: Jobs, weights: Floats, total: Params) -> Floats:
        """Add the weighted changes of the jobs just trained to `total`, and give each ‖change‖²."""

    @abstractmethod
    def scoring(self, params: Params, bits: int, job: Jobs | None) -> AbstractContextManager[None]:
        """Let `outputs` use `params` at a width, as they reach `job` if there is one."""

    @abstractmethod
    def outputs(self, x: Tensor) -> Tensor:
        """The model's outputs, while `scoring`."""

    @abstractmethod
    def trial(self, x: Array, y: Array) -> dict[str, Tensor]:
        """The gradients of one batch on the first model, by which a fast path is checked."""

    def inputs(self, x: Array) -> Tensor:
        return inputs_of(x, self.dtype, self.traits.channels_last, self.device)

    def batches(self, jobs: Jobs, job: int) -> Iterator[Ints]:
        batches = batches_of(self.recipe.split, jobs, job, self.recipe.batch_size)
        return (rows for rows in batches if len(rows) > 1 or self.traits.takes_one_sample)

    def luck(self, key: int, step: int) -> AbstractContextManager[Any]:
        """Key the draws of one forward pass, if the model makes any."""
        if not self.traits.draws:
            return nullcontext()
        return keyed(fork(fork(key, Purpose.DROPOUT.value), step), self.device)


def clip_scale(squared_norm: Tensor, limit: float) -> Tensor:
    """The factor that brings a gradient's norm down to the limit."""
    return limit / squared_norm.sqrt().clamp(min=limit)
