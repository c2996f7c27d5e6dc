import pytest

from hetersim import InputError
from hetersim.papers import rebuild

SMALL = {"rounds": 3, "seeds": [0], "data.clients": 100}


def test_without_data_every_figure_that_needs_none_is_saved(tmp_path, capsys):
    saved = list(rebuild(tmp_path, None, SMALL, jobs=1, overwrite=False))
    benchmarks = ("synthetic", "femnist", "celeba", "shakespeare", "reddit")
    assert {file.stem for file in saved} == {
        *(f"lms-figure-{number}" for number in (2, 3, 4)),
        *(f"aqfl-figure-4-{name}" for name in benchmarks),
        "aqfl-figure-3-synthetic",
        "aqfl-figure-1",
    }
    for file in saved:
        assert file.read_bytes().startswith(b"%PDF")
        assert file.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert "no data for femnist, celeba, shakespeare, reddit" in capsys.readouterr().err


@pytest.mark.parametrize(("folder", "message"), [("other", "none of"), ("reddit", "no .json")])
def test_bad_data_is_refused_before_anything_runs(tmp_path, folder, message):
    (tmp_path / folder).mkdir()
    with pytest.raises(InputError, match=message):
        list(rebuild(tmp_path / "out", tmp_path, SMALL, jobs=1, overwrite=False))
    assert not (tmp_path / "out").exists()
