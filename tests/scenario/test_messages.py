"""Bad scenarios give one plain message: where, what, and the fix."""

import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetersim.errors import InputError
from hetersim.scenario.load import load_study
from hetersim.scenario.overrides import parse_assignments
from hetersim.scenario.shapes import SECTIONS

BASE = {"data": {"kind": "synthetic"}, "model": {"kind": "logistic"}, "variants": {"DH": {}}}
JARGON = re.compile(r"Input should|pydantic|function-|literal\[|constrained-|Value error|\n")


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("round.dedline_s=3", "round.dedline_s is not a key. Did you mean 'deadline_s'?"),
        ("deadline_s=3", "Did you mean 'round.deadline_s'?"),
        ("model.seeds=[1]", "seeds belongs at the top of the file"),
        ("seed=3", "Did you mean 'seeds'?"),
        ("seeds=3", "seeds cannot be 3. It is a list: write [3]."),
        ("seeds=[1, 1]", "seeds lists 1 more than once"),
        ("seeds=[0, -1]", "seeds[1] cannot be -1"),
        ("rounds=1e3", "write 1000"),
        ('rounds="3"', "Write it as 3, without quotes"),
        ("rounds=true", "rounds cannot be true. Make it a whole number from 1 to 100,000,000."),
        ("round.deadline_s=nan", "round.deadline_s cannot be nan"),
        ("round.deadline_s=-1", "cannot be -1. Make it a number that is above 0."),
        ("training.learning_rate=inf", "a finite number"),
        ("precision.bits=1", "precision.bits cannot be 1. Make it a whole number from 2 to 32"),
        ("precision.bits.LE=33", "precision.bits.LE cannot be 33"),
        ("precision.policy=byclass", "Did you mean 'by-class'?"),
        ("fleet.classes={LE = 0.5}", "sum to 0.5"),
        ("fleet.links=mobil", "Did you mean 'mobile'?"),
        ("fleet.devices=a.csv", 'Write { path = "a.csv" }.'),
        ("fleet.links.format=csv", "fleet.links.path is missing"),
        ('fleet.links={path = "a", format = "flsh"}', "Did you mean 'flash'?"),
        ("data.kind=leef", "Did you mean 'leaf'?"),
        ("data.path=x", 'data.path is not a key of kind "synthetic"'),
        ("model=3", "Make it a table"),
        ("variants.DH.round.select=0", "variant 'DH': round.select cannot be 0"),
        ("variants.HD.rounds=1", "there is no variant 'HD'"),
        ("variants.DH.seeds=[1]", "not for a variant"),
        ("sweep.rounds=[1, -2]", "sweep: rounds cannot be -2"),
        ("sweep.rounds=3", "a list of the values to try"),
        ("sweep.round.deadline_s=[1, 1.0]", "more than once"),
        ("seeds=[1,", "not a TOML list or table"),
        ("rounds", "needs a key and a value"),
        ("round..select=1", "is not a key"),
    ],
)
def test_the_message_names_the_key_and_the_fix(assignment, expected):
    with pytest.raises(InputError) as refusal:
        load_study(BASE, parse_assignments([assignment]))
    assert expected in str(refusal.value)
    assert not JARGON.search(str(refusal.value))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "data.kind is missing"),
        (b"[data]\nkind = synthetic", "line 2.*kind = synthetic"),
        ("rounds = 1".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested"),
        (b"a." * 20 + b"a = 1", "nested"),
        (b"a." * 1_000_000 + b"a = 1", "nested"),
        (b'"a' + b" " * 300_000 + b'b" = 1', "not a key"),
        (b"#" * (5 << 20), "limit"),
    ],
    ids=["empty", "syntax", "utf-16", "lists", "tables", "parts", "spaces", "large"],
)
def test_a_bad_file_is_named(tmp_path, content, expected):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.toml.*{expected}"):
        load_study(tmp_path / "bad.toml")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'sweep-deadline'"):
        load_study("sweep-dedline")


def test_a_sweep_past_the_limit_is_refused_before_it_is_built():
    keys = ["rounds", "round.select", "round.deadline_s", "training.epochs", "data.clients"]
    with pytest.raises(InputError, match=r"1,000,000,000,000,000 settings.*10,000"):
        load_study(BASE | {"sweep": dict.fromkeys(keys, range(1, 1001))})
    with pytest.raises(InputError, match="more than 1,000,000 values"):
        load_study(BASE, {"seeds": range(10**30)})


KEYS = sorted(
    {f"{top}.{name}" for top, forms in SECTIONS.items() for f in forms for name in f.model_fields}
    | {*SECTIONS, "rounds", "seeds", "variants", "sweep", "description", "module_path"}
)
SCALARS = st.sampled_from([None, True, 0, -1, 3, 10**30, 0.5, math.nan, "", "x", "a:b", "leaf"])
NAMES = st.sampled_from(["path", "kind", "LE", "rounds", "a.b", ""])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2)
)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["", "variants.DH.", "sweep."]), st.sampled_from(KEYS), VALUES)
def test_any_value_of_any_key_is_taken_or_plainly_refused(prefix, key, value):
    try:
        assert load_study(BASE, {prefix + key: value}).cases
    except InputError as error:
        assert str(error).startswith("scenario: ")
        assert not JARGON.search(str(error))


WORDS = [*KEYS, "variants.DH", "path", "LE", "inf", "1", "0.5", "true", "é", *"\"'.=,[]{}# \t\\"]


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(*[st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map("".join)] * 2)
def test_any_text_given_to_set_is_taken_or_refused_on_one_line(key, value):
    try:
        assert load_study(BASE, parse_assignments([f"{key}={value}"])).cases
    except InputError as error:
        assert not JARGON.search(str(error))
