"""What the fleet needs to know of the model and its training."""

from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Ints


@dataclass(frozen=True)
class Workload:
    payload_bytes: Ints
    """The bytes of one transfer, indexed by width from 0 to 32."""
    batch_size: int
    epochs: int
    stages: tuple[bool, bool, bool]
    """Whether download, compute and upload use a task's width."""
    max_samples: int | None = None
    """The most samples that a task uses."""
    measured_as: str | None = None
    """The row of the class table that holds this model's batch times, if there is one."""
    multiply_adds: float | None = None
    """Of one sample's forward pass, from which batch times are otherwise estimated."""
    conversions: int = 0
    """ADC conversions a sample."""

    def samples(self, sizes: Ints) -> Ints:
        """Those that a task uses, of clients with these sizes."""
        return np.minimum(sizes, self.max_samples or np.iinfo(np.int64).max)

    def batches(self, samples: Ints) -> Ints:
        return self.epochs * -(-samples // self.batch_size)
