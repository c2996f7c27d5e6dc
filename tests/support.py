"""Helpers that many test modules share."""

from pathlib import Path

import pytest

import hetersim
from hetersim.scenario.schema import Scenario

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def shared(relative):
    """A path in the optional folder of public data beside the checkout, or a skip."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"the public data at ../shared/{relative} is not here")
    return path


def scenario(**sections):
    """A validated scenario: small synthetic data and the logistic model, unless replaced."""
    defaults = {"data": {"kind": "synthetic", "clients": 40}, "model": {"kind": "logistic"}}
    return Scenario.model_validate(defaults | sections)


def run(timing_only=False, **document):
    """The results of a scenario given as keyword arguments, run quietly in this process."""
    return hetersim.run(document, timing_only=timing_only, jobs=1, quiet=True)


def write_csv(path, header, rows):
    """Write a CSV file, and give the table of keys that names it."""
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return {"path": str(path)}
