import pytest
from report_support import AWKWARD, experiment, results_of, run
from rich.cells import cell_len

from hetersim.cli.summary import summary_text


def test_the_table_gives_means_and_paired_differences():
    values = {"a": [0.1, 0.2, 0.3], "b": [0.2, 0.4, 0.6]}
    runs = [run(name, seed, accuracy=a) for name in values for seed, a in enumerate(values[name])]
    lines = [
        line.split() for line in summary_text(results_of(*runs, run("c", diverged=4))).splitlines()
    ]
    assert ["b", "40.0", "±49.7"] in lines
    assert ["b", "a", "+20.0", "±24.8"] in lines
    assert ["c", "diverged"] in lines


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"variants": (*AWKWARD, "x" * 200, "速" * 60, "a\x1b[31m\nb")},
        {
            "learner": "lms",
            "sweep": {f"section.a_long_key_{i}": [1e-5, "some text"] for i in range(5)},
        },
    ],
)
def test_it_fits_80_columns_and_keeps_the_headline(options):
    results = experiment(seeds=2, rounds=4, **options)
    text = summary_text(results)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "\x1b" not in text
    assert "Accuracy" in text or "MSD (dB)" in text


def test_a_long_sweep_has_a_column_for_each_variant():
    runs = [
        run(v, cell={"k": k}, accuracy=k / n) for v, n in [("a", 100), ("b", 50)] for k in range(20)
    ]
    lines = [line.split() for line in summary_text(results_of(*runs)).splitlines()]
    assert ["7", "7.0", "14.0"] in lines
    assert ["b", "a", "19", "+19.0"] in lines


def test_what_differs_comes_before_what_does_not():
    runs = [run(v, accuracy=0.5, jain=0.9, mean_bits=bits) for v, bits in [("a", 32), ("b", 8)]]
    lines = [line.split() for line in summary_text(results_of(*runs)).splitlines()]
    assert ["b", "50.0", "8.0", "0.9000"] in lines
