"""What every section of a scenario is made of.

A key's description is its entry in the reference, which `docs/make_reference.py` writes.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

MAX_CLIENTS = 100_000_000
MAX_COHORT = 1_000_000
MAX_ROUNDS = 100_000_000
MAX_SECONDS = 1e9

Bits = Annotated[int, Field(ge=2, le=32)]
Clients = Annotated[int, Field(ge=1, le=MAX_CLIENTS)]
Cohort = Annotated[int, Field(ge=1, le=MAX_COHORT)]
Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
PositiveOrInf = Annotated[float, Field(gt=0, allow_inf_nan=True)]
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]

Plugin: TypeAlias = Callable[..., Any]
"""A user's own function or class, passed from Python. In a file it is `"my_module:name"`."""


class Section(BaseModel):
    """A frozen table of keys. Unknown keys, wrong types and NaN are errors."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )


def key(default: Any, description: str) -> Any:
    """Declare a key. A default of `...` makes it required."""
    return Field(default, description=description)
