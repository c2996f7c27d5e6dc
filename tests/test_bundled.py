"""Every bundled scenario runs, at a reduced size."""

import pytest

import hetersim
from hetersim.scenario.load import load_study

from support import ROOT

NAMES = sorted(path.stem for path in (ROOT / "scenarios").glob("*.toml"))


@pytest.mark.parametrize("name", NAMES)
def test_every_variant_runs(name):
    study = load_study(name)
    scenario = study.cases[0].scenario
    variants = list(dict.fromkeys(case.variant for case in study.cases))
    overrides = {"seeds": [0]} | {f"variants.{variant}.rounds": 3 for variant in variants}
    if scenario.data.kind == "synthetic":
        overrides["data.clients"] = 300
    if scenario.model.kind == "lms":
        overrides["model.trials"] = 2
    needs_data = scenario.data.kind in ("leaf", "counts")
    results = hetersim.run(name, overrides, timing_only=needs_data, jobs=1, quiet=True)
    assert list(results.rounds.variant.unique()) == variants
    assert len(results.rounds) == 3 * len(study.cases)
    assert not results.tasks.empty
    assert results.evals.empty == needs_data
