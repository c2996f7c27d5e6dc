import csv
import io
import math
import subprocess
import sys

import pandas as pd
import pytest
from report_support import AWKWARD, experiment, results_of, run

from hetersim.errors import InputError
from hetersim.results.export import summary_csv, summary_latex, summary_markdown


def row(table, **wanted):
    (found,) = [r for r in table.to_dict("records") if wanted.items() <= r.items()]
    return found


def seeds(variant, accuracies, **more):
    return [run(variant, seed, accuracy=value, **more) for seed, value in enumerate(accuracies)]


def test_tables_are_read_only_when_used():
    results = experiment()
    _ = results.summary, results.finding, results.cautions, summary_csv(results)
    assert not any(each.reads for each in results.runs)
    assert results.rounds is results.rounds
    assert all(each.reads == ["rounds"] for each in results.runs)


def test_tables_have_labels_and_plain_text():
    tasks = experiment(sweep={"round.deadline_s": [15, math.inf]}).tasks
    assert list(tasks.columns[:4]) == ["variant", "seed", "round.deadline_s", "round"]
    assert set(tasks.groupby(["variant", "seed", "round.deadline_s"]).size()) == {40 * 12}
    for column in ("variant", "device_class", "outcome"):
        assert pd.api.types.is_string_dtype(tasks[column])
        assert not isinstance(tasks[column].dtype, pd.CategoricalDtype)


def test_swept_tables_and_lists_become_text():
    cells = [{"fleet.classes": {"LE": 0.5, "M": 0.5}}, {"fleet.classes": "default"}]
    results = results_of(*(run("a", cell=cell, accuracy=0.5) for cell in cells))
    assert list(results.summary["fleet.classes"]) == ["{LE = 0.5, M = 0.5}", "default"]


def test_devices_are_text_if_any_run_names_them():
    numbered = run("a", tables={"tasks": {"device": [3, 4]}})
    named = run("b", tables={"tasks": {"device": ["007"], "bits": [8]}})
    assert list(results_of(numbered).tasks["device"]) == [3, 4]
    both = results_of(numbered, run("c"), named).tasks
    assert list(both["device"]) == ["3", "4", "007"]
    assert list(both["variant"]) == ["a", "a", "b"]
    assert list(both["bits"].isna()) == [True, True, False]


def test_a_table_that_no_run_wrote_still_has_its_columns():
    evals = experiment(learner=None).evals
    assert evals.empty
    assert {"variant", "seed", "round", "split", "accuracy"} <= set(evals.columns)


def test_summary_pairs_against_the_baseline_and_compare_against_any():
    results = results_of(
        *seeds("a", [0.1, 0.2, 0.3]), *seeds("b", [0.2, 0.4, 0.6]), *seeds("c", [0.3, 0.5, 0.7])
    )
    b = row(results.summary, variant="b", metric="accuracy")
    margin = 4.30265 * 0.1 / math.sqrt(3)
    assert (b["mean"], b["ci_high"]) == pytest.approx((0.4, 0.4 + 2 * margin), abs=1e-5)
    assert (b["diff"], b["diff_low"]) == pytest.approx((0.2, 0.2 - margin), abs=1e-5)
    c = row(results.compare("c", "b"), metric="accuracy")
    assert (c["diff_low"], c["diff_high"]) == pytest.approx((0.1, 0.1))
    assert row(results.with_baseline("c").summary, variant="a")["diff"] == pytest.approx(-0.3)
    with pytest.raises(InputError, match="Did you mean 'b'"):
        results.compare("B", "a")


def test_differences_are_paired_within_a_cell():
    values = {("a", 1): 0.1, ("a", 2): 0.5, ("b", 1): 0.2, ("b", 2): 0.8}
    results = results_of(*(run(v, cell={"k": k}, accuracy=x) for (v, k), x in values.items()))
    assert list(results.compare("b")["diff"]) == pytest.approx([0.1, 0.3])


def test_a_diverged_run_is_never_averaged_in():
    results = results_of(
        *seeds("a", [0.5, 0.7], time_s=10.0),
        run("a", 2, diverged=7, time_s=1.0),
        run("b", diverged=3, time_s=1.0),
    )
    a = row(results.summary, variant="a", metric="time_s")
    assert (a["mean"], a["seeds"], a["diverged"]) == (10, 2, 1)
    assert results.compare("b")["mean"].isna().all()
    assert row(results.metrics, variant="b") == {
        "variant": "b",
        "seed": 0,
        "metric": "diverged_round",
        "value": 3,
    }


def test_cost_to_a_target_is_at_the_first_test_evaluation_that_reaches_it():
    evals = {"split": ["train", "test", "test", "test"], "accuracy": [0.9, 0.5, 0.8, 0.7]}
    results = results_of(run("a", tables={"evals": evals | {"time_s": [1.0, 1.0, 2.0, 3.0]}}))
    assert list(results.to_target(0.7)["time_s"]) == [2]
    assert results.to_target(0.85)["time_s"].isna().all()


def test_csv_holds_the_whole_summary():
    results = experiment(sweep={"data.snr_db": [-5, 2.5]})
    read = pd.read_csv(io.StringIO(summary_csv(results)))
    pd.testing.assert_frame_equal(read, results.summary, rtol=1e-12)


def test_csv_keeps_formulas_text_and_numbers_numbers():
    names = ["=1+1", "+x", "-x", "@x", " =x", 'a,b\n"c"', "DH+AQFL"]
    results = results_of(*(run(name, cell={"k": -5}, msd_db=-20.0) for name in names))
    rows = list(csv.DictReader(io.StringIO(summary_csv(results))))
    assert [r["variant"] for r in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    assert {(r["k"], r["mean"], r["ci_low"]) for r in rows} == {("-5", "-20.0", "")}


def test_names_stay_text_in_latex_markdown_and_notebooks():
    results = experiment((*AWKWARD, "[a]|\\b"))
    latex, markdown = summary_latex(results), summary_markdown(results)
    assert r"50\%\_\$ &" in latex
    assert r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} &" in latex
    assert r"{[}a{]}\textbar{}\textbackslash{}b &" in latex
    assert latex.isascii()
    assert r"| \<b\>x\</b\> |" in markdown
    assert r"| \[a\]\|\\b |" in markdown
    assert "&lt;b&gt;x&lt;/b&gt;" in results._repr_html_()
    assert "<b>x" not in results._repr_html_()


def test_latex_spells_out_greek_and_splits_what_no_page_could_hold():
    latex = summary_latex(results_of(*(run(f"μ ≤ {i}", accuracy=0.5) for i in range(41))))
    assert latex.isascii() and r"$\mu$ $\le$ 40 &" in latex
    rows = [table.count("\\\\\n") - 1 for table in latex.split(r"\begin{tabular}")[1:]]
    assert rows == [40, 1, 40]


def test_a_mistyped_column_or_variant_gets_the_nearest():
    results = results_of(run("8", tables={"tasks": {"energy_j": [1.0]}}))
    with pytest.raises(InputError, match="Did you mean 'energy_j'"):
        results.table("tasks", ["energy"])
    with pytest.raises(InputError, match="Did you mean '8'"):
        results.compare(8)


def test_the_summary_needs_no_heavy_library():
    script = """
import sys
from hetersim.cli.summary import summary_text
from hetersim.results.export import summary_csv
from hetersim.results.parts import FinishedRun
from hetersim.results.results import Results
from hetersim.results.run import Digest, Label
runs = [FinishedRun(Label("a", s), Digest({"accuracy": s / 4}), {}, {}) for s in range(3)]
summary_csv(Results(runs, "x")), summary_text(Results(runs, "x"))
print({"matplotlib", "seaborn", "pandas", "scipy.stats", "numba"} & set(sys.modules))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "set()"
