"""Helpers that many test modules share."""

from pathlib import Path

import pytest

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
