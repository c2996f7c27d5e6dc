"""Where each tensor lies in a model's flat parameters, and what sending them costs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from hetersim.widths import FLOAT_BITS

RANGE_BYTES = 8
"""Two floats that place a quantized tensor's grid."""


class Role(Enum):
    WEIGHT = "weight"
    """Quantized, and stepped by the server's optimizer."""
    BIAS = "bias"
    """Biases and normalisation parameters: float at any width."""
    BUFFER = "buffer"
    """Running statistics: float, and plainly averaged under every aggregation rule."""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    role: Role

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def payload_bytes(self, bits: int) -> int:
        if self.role is Role.WEIGHT and bits < FLOAT_BITS:
            return -(-self.size * bits // 8) + RANGE_BYTES
        return 4 * self.size


@dataclass(frozen=True)
class Layout:
    """The tensors that travel, in the order in which they fill the parameters' last axis."""

    tensors: tuple[Tensor, ...]

    @property
    def size(self) -> int:
        return sum(tensor.size for tensor in self.tensors)

    def spans(self) -> Iterator[tuple[Tensor, slice]]:
        start = 0
        for tensor in self.tensors:
            yield tensor, slice(start, start + tensor.size)
            start += tensor.size

    def payload_bytes(self, bits: int) -> int:
        """The bytes of one download or upload."""
        return sum(tensor.payload_bytes(bits) for tensor in self.tensors)
