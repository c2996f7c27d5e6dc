"""How files, overrides, sweeps and variants combine."""

import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from hetersim.errors import InputError
from hetersim.scenario.bundled import bundled_files, descriptions
from hetersim.scenario.load import load_study
from hetersim.scenario.overrides import parse_assignments
from hetersim.scenario.values import dotted, saveable, split_key

BASE = {"data": {"kind": "synthetic", "clients": 40}, "model": {"kind": "logistic"}}
TEXT = """\
rounds = 7
seeds = [3, 1]
[data]
kind = "synthetic"
clients = 40
features = 5
[model]
kind = "logistic"
[fleet]
classes = { LE = 0.5, M = 0.5 }
links = { path = "links.csv", period_s = 9 }
profiles.LE = { batch_s = 2, radio_w = 3 }
[round]
select = 5
deadline_s = 23
[variants.HO]
fleet = { classes = { M = 1.0 }, links = "median" }
round.deadline_s = inf
[variants.DH]
[variants."DH+0.5"]
precision = { policy = "by-class", bits = { LE = 8, M = 16 } }
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    path = tmp_path / "étude" / "my.toml"
    path.parent.mkdir()
    path.write_text(TEXT)
    monkeypatch.chdir(tmp_path)
    return path


def variants(source, *assignments):
    study = load_study(source, parse_assignments(assignments))
    return {case.variant: case.scenario for case in study.cases}


def test_a_plain_scenario_has_one_variant_and_one_seed():
    study = load_study(BASE)
    assert [(case.variant, case.cell) for case in study.cases] == [("base", {})]
    assert study.seeds == (0,)


def test_a_variant_replaces_single_keys_and_each_value_whole(file):
    found = variants(file)
    assert list(found) == ["HO", "DH", "DH+0.5"]
    ho = found["HO"]
    assert (ho.round.select, ho.round.deadline_s) == (5, math.inf)
    assert ho.fleet.classes == {"M": 1.0}
    assert ho.fleet.profiles["LE"].batch_s == 2
    assert found["DH"].round.deadline_s == 23


def test_a_variants_own_key_wins_over_an_override_with_a_notice(file):
    study = load_study(file, {"round.deadline_s": 30})
    assert [case.scenario.round.deadline_s for case in study.cases] == [math.inf, 30, 30]
    (note,) = study.notes
    assert "'HO'" in note and "variants.HO.round.deadline_s" in note
    assert load_study(file, {"round.select": 3}).notes == ()


@pytest.mark.parametrize("name", ["DH+0.5", '"DH+0.5"'])
def test_an_override_reaches_into_one_variant(file, name):
    found = variants(file, f"variants.{name}.precision.bits.LE=4")
    assert found["DH+0.5"].precision.bits == {"LE": 4, "M": 16}
    assert found["DH"].precision.bits == 32


def test_overrides_add_one_variant_or_replace_them_all(file):
    assert variants(file, "variants.new={rounds = 2}")["new"].rounds == 2
    assert list(variants(file, "variants={a = {}}")) == ["a"]
    assert list(variants(file, "variants={}")) == ["base"]


def test_dotted_keys_reach_inside_values(file):
    found = variants(file, "fleet.profiles.LE.batch_s=5", "variants.DH.fleet.links.period_s=4")
    profile, links = found["DH"].fleet.profiles["LE"], found["DH"].fleet.links
    assert (profile.batch_s, profile.radio_w) == (5, 3)
    assert (Path(links.path).name, links.period_s) == ("links.csv", 4)
    assert variants(file, "variants.HO.fleet.links.path=a.csv")["HO"].fleet.links.period_s is None


def test_a_nested_override_changes_single_keys_of_a_section(file):
    (_, dh, _) = load_study(file, {"round": {"deadline_s": 1}}).cases
    assert (dh.scenario.round.select, dh.scenario.round.deadline_s) == (5, 1)


def test_a_key_can_go_back_to_its_default(file):
    assert variants(file, "round.select={}")["DH"].round.select is None
    assert load_study(file, {"rounds": None}).cases[0].scenario.rounds == 100


def test_classes_and_devices_clear_each_other(file):
    found = variants(file, "fleet.devices.path=d.csv")
    assert found["DH"].fleet.classes is None and found["DH"].fleet.devices is not None
    assert found["HO"].fleet.devices is None and found["HO"].fleet.classes == {"M": 1.0}


def test_a_new_kind_drops_the_inherited_keys_that_it_does_not_take(file):
    data = variants(file, "data.kind=table", "data.path=t.csv", "data.target=y")["DH"].data
    assert (data.clients, data.features) == (40, None)
    lms = {"data": {"kind": "gaussian"}, "model": {"kind": "lms", "trials": 9}}
    assert variants(lms, "model.kind=logistic")["base"].model.trials == 1
    assert variants(lms, "model.kind=lms")["base"].model.trials == 9
    with pytest.raises(InputError, match=r"data\.features"):
        variants(file, "data.kind=leaf", "data.features=3")


def test_the_fixed_policy_drops_an_inherited_table_of_bits():
    table = BASE | {"precision": {"policy": "by-class", "bits": {"LE": 8}}}
    assert variants(table, "precision.policy=fixed")["base"].precision.bits == 32


def test_paths_start_from_the_file_or_from_the_working_directory(file, tmp_path):
    dh = variants("étude/my.toml", "fleet.availability.path=2024")["DH"]
    assert dh.fleet.links.path == str(file.parent / "links.csv")
    assert dh.fleet.availability.path == str(tmp_path / "2024")
    assert dh.module_path == str(file.parent)
    own = variants(BASE | {"fleet": {"links": {"path": Path("a/../b.csv")}}})["base"]
    assert (own.fleet.links.path, own.module_path) == (str(tmp_path / "b.csv"), str(tmp_path))


def test_numpy_values_tuples_and_ranges_are_taken():
    overrides = {
        "rounds": np.int32(3),
        "seeds": range(2),
        "round.deadline_s": np.float32(1.5),
        "precision.stages": ("upload",),
        "precision.speedup": {8: np.float64(2)},
        "sweep.round.select": np.arange(1, 3),
    }
    study = load_study(BASE, overrides)
    first = study.cases[0].scenario
    assert (study.seeds, len(study.cases), first.rounds) == ((0, 1), 2, 3)
    assert (first.precision.stages, first.precision.speedup) == (["upload"], {"8": 2.0})


def test_a_callable_is_kept_and_is_named_in_the_settings():
    def build():
        raise NotImplementedError

    (case,) = load_study(BASE, {"model.kind": build}).cases
    assert case.scenario.model.kind is build
    assert case.settings["model"]["kind"].endswith(".build")


def test_the_settings_hold_every_key():
    (case,) = load_study(BASE).cases
    assert case.settings == case.scenario.model_dump()


def test_set_values_are_toml_or_else_bare_text():
    texts = ["a=1", "b=inf", "c=by-class", "d=[1, 2]", "e={x = true}", "f=x=y", '"g=h".i="1"']
    values = [1, math.inf, "by-class", [1, 2], {"x": True}, "x=y", "1"]
    assert list(parse_assignments(texts).values()) == values


def test_set_takes_numbers_as_people_type_them():
    texts = ["a=.5", "b=-5.", "c=.1e-2", "d=Inf", "e=1.2.3", "f.path=.5"]
    assert list(parse_assignments(texts).values()) == [0.5, -5, 0.001, math.inf, "1.2.3", ".5"]


WORDS = st.text("a1.=,#[]{} \n\\'\"é")
TOML_VALUES = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, database=None)
@given(TOML_VALUES)
def test_set_reads_any_value_as_a_file_would(value):
    text = tomli_w.dumps({"key": [1, value]})  # in a mixed list, a table is written inline
    assert parse_assignments([text]) == {"key": [1, value]}


def test_swept_paths_are_named_by_what_tells_them_apart(file, tmp_path):
    study = load_study(file, {'sweep."fleet.links.path"': ["logs/4g/a.csv", "logs/5g/a.csv"]})
    assert [case.cell["fleet.links.path"] for case in study.cases[2:4]] == ["4g/a.csv", "5g/a.csv"]
    assert study.cases[2].scenario.fleet.links.path == str(tmp_path / "logs/4g/a.csv")
    case = load_study(file, {"sweep.fleet.links": ["mobile", {"path": "logs/a.csv"}]}).cases[3]
    assert case.cell == {"fleet.links": {"path": "a.csv"}}


def test_the_grid_multiplies_the_variants(file):
    file.write_text(TEXT + '[sweep]\n"round.deadline_s" = [15, 30]\nround.select = [1, 2, 3]\n')
    study = load_study(file)
    assert len(study.cases) == 18
    assert study.cases[7].cell == {"round.deadline_s": 15, "round.select": 2}
    for case in study.cases:
        deadline_s = math.inf if case.variant == "HO" else case.cell["round.deadline_s"]
        assert case.scenario.round.deadline_s == deadline_s
        assert case.scenario.round.select == case.cell["round.select"]
    assert "sweep of round.deadline_s does not reach 'HO'" in study.notes[0]


def test_a_sweep_reaches_into_one_variant(file):
    study = load_study(file, {"sweep.variants.DH+0.5.precision.bits.LE": [4, 6]})
    bits = [case.scenario.precision.bits for case in study.cases]
    assert bits == [32] * 4 + [{"LE": 4, "M": 16}, {"LE": 6, "M": 16}]


def test_a_sweep_of_tables_changes_keys_together():
    tables = [{"select": 5, "deadline_s": 9}, {"select": 6}]
    study = load_study(BASE, {"round.deadline_s": 1, "sweep.round": tables})
    first, second = study.cases
    assert "round.deadline_s gives way wherever the sweep sets" in study.notes[0]
    assert (first.scenario.round.deadline_s, second.scenario.round.deadline_s) == (9, 1)
    assert second.cell == {"round.*": {"select": 6}}


def test_overriding_a_swept_key_fixes_it():
    study = load_study(BASE | {"sweep": {"rounds": [1, 2]}}, {"rounds": 5})
    assert [(case.cell, case.scenario.rounds) for case in study.cases] == [({}, 5)]
    assert study.notes == ("rounds is overridden, so it is not swept.",)
    inside = BASE | {"variants": {"a": {}}, "sweep": {"variants.a.rounds": [1, 2]}}
    for overrides, rounds in [({"variants.a.rounds": 5}, 5), ({"variants": {}}, 100)]:
        (case,) = load_study(inside, overrides).cases
        assert (case.cell, case.scenario.rounds) == ({}, rounds)


@pytest.mark.parametrize("defaults", [False, True])
def test_the_resolved_document_gives_the_same_study(file, defaults):
    overrides = {
        "variants.DH.fleet.links.period_s": 4,
        "variants.DH.round.select": None,
        "variants.HO.data.kind": "counts",
        'sweep."training.epochs"': [1, 2],
        "sweep.variants.DH+0.5.rounds": [1, 2],
    }
    study = load_study(file, overrides)
    again = load_study(tomllib.loads(tomli_w.dumps(saveable(study.document(defaults), none={}))))
    assert (again.cases, again.seeds) == (study.cases, study.seeds)


@pytest.mark.parametrize("change", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n")])
def test_a_file_saved_on_windows_is_the_same(file, change):
    clean = load_study(file).cases
    file.write_bytes(change(TEXT).encode())
    assert load_study(file).cases == clean


def test_every_bundled_scenario_loads_and_says_what_it_is_for():
    assert "sweep-deadline" in bundled_files()
    for name, description in descriptions().items():
        assert load_study(name).description == description != ""


def test_a_bundled_name_points_out_a_copy_that_it_is_not(file):
    Path("sweep-deadline.toml").write_text(TEXT)
    assert "name it: sweep-deadline.toml" in load_study("sweep-deadline").notes[-1]


@settings(derandomize=True, database=None)
@given(st.lists(st.text("ab.+-é", min_size=1), min_size=1, max_size=5))
def test_keys_survive_being_written_and_read(parts):
    assert split_key(dotted(tuple(parts))) == tuple(parts)
