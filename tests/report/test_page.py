import re
import sys
from html.parser import HTMLParser

import pytest
from report_support import AWKWARD, experiment, results_of, run
from scipy import stats
from typer.testing import CliRunner

import hetersim
from hetersim.cli import app
from hetersim.report import write_report

SCENARIO = {
    "rounds": 30,
    "seeds": [0, 1, 2, 3, 4],
    "data": {"kind": "synthetic", "clients": 100},
    "model": {"kind": "logistic"},
    "round": {"select": 10, "update_fraction": 0.5, "deadline_s": 23},
    "variants": {"float": {}, "narrow": {"precision": {"bits": 8}}},
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [(tag, value) for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def drawn(folder):
    return {path.stem for path in (folder / "figures").rglob("*.pdf")}


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    hetersim.run(SCENARIO, out=folder, jobs=1, report=False, quiet=True)
    return folder


def test_a_saved_run_gives_the_whole_report(saved):
    done = report(saved, "--baseline", "narrow", "--target", 0.3)
    assert done.exit_code == 0, done.output
    assert drawn(saved) == {
        *("differences", "curves-by-round", "curves-by-commits", "curves-by-time", "waste"),
        *("cost-to-target", "client-spread", "classes", "outcomes", "timeline"),
    }
    page = Page(saved / "report.html")
    results = hetersim.load(saved).with_baseline("narrow")
    assert page.text.index(results.finding.text) < page.text.index("Summary")
    assert all(sentence in page.text for sentence in results.assumptions)
    listed = (saved / ".report-files").read_text().split()
    assert {link for tag, link in page.links if tag == "a" and link[0] != "#"} == set(listed[:-1])
    assert all((saved / name).stat().st_size for name in listed)
    assert b"/Type3" not in (saved / "figures/waste.pdf").read_bytes()
    assert (
        "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()
    )


def test_paired_intervals_are_narrower_than_unpaired_ones(saved):
    results = hetersim.load(saved)
    accuracy = results.metrics.query("metric == 'accuracy'").groupby("variant")["value"]
    unpaired = stats.ttest_ind(*(values for _, values in accuracy)).confidence_interval()
    paired = results.compare("narrow").set_index("metric").loc["accuracy"]
    assert paired["diff_high"] - paired["diff_low"] < unpaired.high - unpaired.low


def test_the_page_needs_no_network_and_names_stay_text(tmp_path):
    results = experiment(AWKWARD, seeds=1, learner=None, rounds=5)
    results.name = "../<i>"
    results.runs[0].settings["data"] = {"path": "/home/someone/leaf"}
    path = write_report([results, results_of(run("a", diverged=2))], tmp_path / "out")
    page = Page(path)
    assert not page.tags & {"b", "i", "script", "iframe"}
    assert all(name in page.text for name in AWKWARD)
    assert all(link.startswith("data:") for tag, link in page.links if tag != "a")
    assert not re.search(r"url\(|@import|https?:", path.read_text("utf-8"))
    assert "One seed gives no confidence interval" in page.text
    assert "data.path = leaf" in page.text and "someone" not in page.text
    assert [each.name for each in (tmp_path / "out/figures").iterdir()] == ["1-i"]


def test_lms_has_its_own_figures(tmp_path):
    write_report(
        experiment(learner="lms", seeds=1, rounds=5, sweep={"data.snr_db": [0, 10]}), tmp_path
    )
    assert {"sweep-data-snr-db", "curves-by-energy", "device-errors", "adc-energy"} <= drawn(
        tmp_path
    )


def test_users_own_files_are_reported_away_from_the_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("method,accuracy\nx,80\nx,60\ny,90\ny,70\n")
    done = report("a.csv", "b.csv")
    assert "'y' reaches 80.0% accuracy: 10.0 points above 'x'" in done.stdout
    assert "read as percentages" in done.stderr
    assert drawn(tmp_path / "results/report-a-b") == {"differences", "client-spread", "normalised"}


def test_bad_requests_exit_2_and_write_nothing(saved, tmp_path):
    own = tmp_path / "summary.csv"
    own.write_text("accuracy\n0.5\n")
    for arguments, message in [
        ((tmp_path / "gone",), "no such folder"),
        ((saved, "--out", tmp_path, "--baseline", "flaot"), "Did you mean 'float'"),
        ((saved, "--out", tmp_path, "--target", 80), "such as 0.8"),
        ((own, "--out", tmp_path), "would replace it"),
        ((own, "--out", saved), "results of its own"),
        ((saved / "summary.csv",), "part of a results folder"),
    ]:
        done = report(*arguments)
        assert (done.exit_code, message in done.stderr) == (2, True), done.output
    assert list(tmp_path.iterdir()) == [own]


def test_a_report_replaces_the_last_ones_files_and_no_others(tmp_path):
    (theirs := tmp_path / "summary.tex").write_text("mine")
    one, other = (results_of(run("a", accuracy=0.5), run("b", accuracy=a)) for a in (0.6, 0.7))
    with pytest.raises(hetersim.InputError, match=r"summary\.tex: the report would replace it"):
        write_report(one, tmp_path)
    assert list(tmp_path.iterdir()) == [theirs] and theirs.read_text() == "mine"
    theirs.unlink()
    write_report([one, other], tmp_path)
    (tmp_path / "figures/mine.png").touch()
    write_report(one, tmp_path)
    left = {path.name for path in (tmp_path / "figures").iterdir()}
    assert left == {"differences.pdf", "differences.png", "mine.png"}


def test_runs_that_diverged_are_not_called_timing_only(tmp_path):
    for diverged in (None, 3):
        path = write_report(results_of(run("a", diverged=diverged, commit_rate=1.0)), tmp_path)
        assert ("Nothing was trained" in Page(path).text) == (diverged is None)


def test_many_experiments_share_one_figure(tmp_path):
    page = Page(write_report([experiment(seeds=1, rounds=3)] * 9, tmp_path))
    assert drawn(tmp_path) == {"normalised"}
    assert "trial (9)" in page.text and "tables only" in page.text
