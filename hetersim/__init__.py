"""A discrete-event simulator of federated learning on unequal devices.

results = hetersim.run("aqfl-synthetic", overrides={"round.deadline_s": 30})
results.compare("DH+AQFL", "DH")
"""

import importlib
from typing import TYPE_CHECKING, Any

from hetersim.errors import BatchError, InputError
from hetersim.version import VERSION

if TYPE_CHECKING:
    from hetersim.api import run
    from hetersim.experiment.check import check
    from hetersim.experiment.plan import plan
    from hetersim.results.accuracies import fairness, read_accuracies
    from hetersim.results.folder import load
    from hetersim.results.results import Results

__all__ = [
    "BatchError",
    "InputError",
    "Results",
    "check",
    "fairness",
    "load",
    "plan",
    "read_accuracies",
    "run",
]
__version__ = VERSION

# Each is imported when it is first used, which keeps the command line quick to start.
_HOMES = {
    "Results": "hetersim.results.results",
    "check": "hetersim.experiment.check",
    "fairness": "hetersim.results.accuracies",
    "load": "hetersim.results.folder",
    "plan": "hetersim.experiment.plan",
    "read_accuracies": "hetersim.results.accuracies",
    "run": "hetersim.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hetersim' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
