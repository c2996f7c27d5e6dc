import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from report_support import AWKWARD, experiment, results_of, run

from hetersim.errors import InputError
from hetersim.report import figures


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text)]


def learning(variant, seed, accuracies, times, **options):
    evals = {"round": [1, 2, 3], "split": ["test"] * 3, "accuracy": accuracies, "time_s": times}
    return run(
        variant, seed, tables={"evals": evals}, accuracy=accuracies[-1], time_s=times[-1], **options
    )


@pytest.fixture
def two_seeds():
    return results_of(
        learning("a", 0, [0.2, 0.4, 0.6], [10.0, 20.0, 30.0]),
        learning("a", 1, [0.4, 0.6, 0.8], [5.0, 15.0, 25.0]),
        learning("a", 2, [0.0, 0.0, 0.0], [1.0, 2.0, 3.0], diverged=3),
    )


def test_a_curve_is_the_mean_of_the_seeds_that_did_not_diverge(two_seeds):
    sheet = figures.curves(two_seeds)
    assert sheet.panels[0].lines[0].get_xydata() == pytest.approx(
        np.array([[1, 30], [2, 50], [3, 70]])
    )
    assert "a (1 of 3 diverged)" in texts(sheet)


def test_a_curve_by_time_stops_where_the_first_seed_does(two_seeds):
    line = figures.curves(two_seeds, "time_s").panels[0].lines[0]
    assert line.get_xydata() == pytest.approx(np.array([[10, 35], [20, 55], [25, 65]]))


def test_tasks_on_time_leave_out_the_surplus():
    rounds = {
        "round": [1, 2, 3],
        "end_s": [1.0, 2.0, 3.0],
        "outcome": ["committed", "too_few", "committed"],
    }
    rounds |= {
        "selected": [12, 0, 5],
        "late": [1, 0, 0],
        "offline": [2, 0, 0],
        "surplus": [2, 0, 0],
        "bytes": [10, 0, 5],
    }
    results = results_of(run("a", tables={"rounds": rounds}, success_rate=0.7))
    for x, places in [("round", (1, 3)), ("bytes", (10, 15))]:
        line = figures.curves(results, x).panels[0].lines[0]
        assert line.get_xydata() == pytest.approx(np.transpose([places, (70, 100)]))


def test_a_target_that_some_seeds_miss_gets_words_and_no_bar():
    results = results_of(
        *(learning("a", seed, [0.2, 0.7, 0.8], [10.0, 20.0 + 2 * seed, 30.0]) for seed in (0, 1)),
        *(learning("b", seed, [0.2, 0.3, 0.4 + 0.3 * seed], [1.0, 2.0, 3.0]) for seed in (0, 1)),
    )
    panel = figures.cost_to_target(results, 0.6).panels[0]
    assert [text.get_text() for text in panel.texts] == ["21.0", "1 of 2 seeds reach it"]


def test_the_timeline_shows_each_task_and_the_deadline():
    results = experiment(seeds=1)
    panel = figures.timeline(results, 3).panels[1]
    tasks = results.tasks.query("variant == 'DH' and round == 3")
    ends = [path.vertices[:, 0].max() for path in panel.collections[0].get_paths()]
    assert sorted(ends) == pytest.approx(sorted(tasks["end_s"] - tasks["start_s"]))
    assert panel.lines[-1].get_xdata() == [10, 10]


def test_normalised_accuracy_is_paired_with_each_scenarios_baseline():
    scenarios = [
        results_of(run("HO", accuracy=a), run("DH", accuracy=b))
        for a, b in [(0.8, 0.4), (0.1, 0.09)]
    ]
    pooled, each = figures.normalised(scenarios).panels
    assert pooled.lines[0].get_xdata() == pytest.approx([0.7])
    assert each.lines[0].get_xdata() == pytest.approx([0.5, 0.9])


def test_sweep_lines_and_maps_put_each_value_in_its_place():
    cells = [{"x": x, "y": y} for x in (3, 1, 2) for y in (0.1, 0.2)]
    results = results_of(*(run("a", cell=c, accuracy=c["x"] / 100 + c["y"]) for c in cells))
    line = figures.sweep_lines(figures.View(results, cell={"y": 0.1}), "x").panels[0].lines[0]
    assert line.get_xydata() == pytest.approx(np.array([[1, 11], [2, 12], [3, 13]]))
    grid = figures.sweep_map(results).panels[0].collections[0].get_array()
    assert np.asarray(grid) == pytest.approx(np.array([[11, 12, 13], [21, 22, 23]]))


def test_lms_curves_show_the_theory_and_fairness():
    msd, _, fairness = figures.curves(experiment(("full",), learner="lms")).panels
    assert msd.lines[1].get_ydata() == [-30, -30]
    assert fairness.get_ylabel() == "Jain's index"


def test_differences_are_in_the_units_of_the_table():
    runs = [run(name, success_rate=1.0, time_s=3600.0 * h) for name, h in [("a", 4), ("b", 6)]]
    panel = figures.differences(results_of(*runs)).panels[1]
    assert panel.get_xlabel() == "Simulated time (h)"
    assert panel.collections[-1].get_offsets().tolist() == [[2, 0]]


def test_a_variant_keeps_its_colour_across_figures_and_experiments():
    looks = {}
    first = figures.View(experiment(("a", "b", "c"), seeds=1), looks=looks)
    second = figures.View(experiment(("c", "z", "a"), seeds=1), looks=looks)
    a, b, c = (line.get_color() for line in figures.curves(first).panels[0].lines)
    bars = [to_hex(rgb) for rgb in figures.waste(second).panels[0].collections[0].get_facecolor()]
    assert (bars[0], bars[2]) == (c, a)
    assert len({a, b, c, bars[1]}) == 4


def test_of_many_variants_the_findings_are_named():
    results = experiment([f"v{i}" for i in range(60)], seeds=1, rounds=5)
    view = figures.View(results)
    assert len({each.look.colour for each in view.series}) == len(view.series) == 8
    assert set(results.finding.groups) <= {each.group for each in view.series}
    assert len(figures.curves(view).panels[0].lines) == 60


@pytest.mark.parametrize("name", ["curves", "differences", "client_spread", "classes", "timeline"])
def test_labels_stay_text_and_inside_their_tiles_whatever_the_callers_style(name):
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "figure.facecolor": "black"}):
        before = dict(dict.items(mpl.rcParams))
        sheet = getattr(figures, name)(experiment((*AWKWARD, "W" * 80), seeds=2, rounds=8))
        picture = sheet.picture()
        assert dict(dict.items(mpl.rcParams)) == before
    assert any("<b>x</b>" in text for text in texts(sheet))
    for tile in sheet.tiles(picture):
        pixels = np.asarray(tile)
        edges = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
        assert all((edge == 255).all() for edge in edges)


def test_a_figure_that_the_results_cannot_fill_says_so():
    with pytest.raises(InputError, match="trial has no scores of clients"):
        figures.client_spread(experiment(learner=None))
    with pytest.raises(InputError, match="Did you mean 'time_s'"):
        figures.curves(experiment(), "time")
