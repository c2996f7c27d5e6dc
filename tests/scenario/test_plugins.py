"""Users' own modules."""

import pickle
import selectors
import sys

import pytest

from hetersim.errors import InputError
from hetersim.plugins import resolve, source_files


def write(folder, **modules):
    for name, text in modules.items():
        path = folder / f"{name.replace('_in_', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return str(folder)


def test_modules_of_one_name_in_two_folders_are_not_confused(tmp_path):
    lazy = "def get():\n    import helper\n    return helper.X"
    folders = [write(tmp_path / str(x), mine=lazy, helper=f"X = {x}") for x in (1, 2)]
    functions = [resolve("mine:get", "key", folder) for folder in folders]
    assert [get() for get in functions] == [1, 2]
    assert "mine" not in sys.modules and not list(tmp_path.rglob("__pycache__"))


def test_an_edit_takes_effect_even_in_a_module_that_is_only_imported(tmp_path):
    modules = {"mine": "from kit.a import X", "kit_in_a": "from .b import X", "other": ""}
    for x in (1, 2):
        assert resolve("mine:X", "key", write(tmp_path, **modules, kit_in_b=f"X = {x}")) == x
    assert [file.stem for file in source_files("mine", str(tmp_path))] == ["a", "b", "mine"]


def test_a_module_on_pythons_path_is_found_and_reread(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for x in (1, 2):
        write(tmp_path, elsewhere=f"X = {x}")
        assert resolve("elsewhere:X", "key", None) == x
    assert resolve("math:pi", "key", None) == pytest.approx(3.14159)


def test_a_module_may_share_a_name_with_the_standard_library(tmp_path):
    assert resolve("selectors:X", "key", write(tmp_path, selectors="X = 1")) == 1
    assert sys.modules["selectors"] is selectors


def test_each_run_gets_its_own_copy_of_an_instance_and_can_save_it(tmp_path):
    text = "import dataclasses\n@dataclasses.dataclass\nclass A:\n    seen: list\na = A([])"
    folder = write(tmp_path, mine=text)
    first = resolve("mine:a", "key", folder)
    first.seen.append(1)
    assert resolve("mine:a", "key", folder).seen == []
    assert pickle.loads(pickle.dumps(first)) == first


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("", "absent:f", "there is no module 'absent'"),
        ("fastest = 1", "mine:fastset", "Did you mean 'fastest'"),
        ("\n1 / 0", "mine:f", r"ZeroDivisionError.*mine\.py, line 2"),
        ("def (", "mine:f", r"SyntaxError.*mine\.py, line 1"),
        ("import absent_library", "mine:f", "raised ModuleNotFoundError.*absent_library"),
    ],
)
def test_a_fault_names_the_key_and_the_cause(tmp_path, text, name, expected):
    with pytest.raises(InputError, match=rf"round\.selector: .*{expected}"):
        resolve(name, "round.selector", write(tmp_path, mine=text))
