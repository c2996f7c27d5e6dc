import pytest
from report_support import results_of, run

PROBLEM = {"fleet": {"classes": "mixed"}}
REMEDY = PROBLEM | {"precision": {"bits": 8}}


def seeds(variant, values, metric="accuracy", **more):
    return [run(variant, seed, **{metric: value}, **more) for seed, value in enumerate(values)]


def test_a_remedy_is_set_against_the_problem_as_well_as_the_baseline():
    results = results_of(
        *seeds("ideal", [0.80, 0.81, 0.82]),
        *seeds(
            "real", [0.60, 0.61, 0.62], settings=PROBLEM, success_rate__LE=0.2, success_rate__M=0.9
        ),
        *seeds(
            "fix", [0.79, 0.81, 0.83], settings=REMEDY, success_rate__LE=0.9, success_rate__M=1.0
        ),
    )
    pairs = [(own.variant, other.variant) for own, other in results.comparisons]
    assert pairs == [("real", "ideal"), ("fix", "ideal"), ("fix", "real")]
    assert str(results.finding) == (
        "'fix' reaches 81.0% accuracy: 20.0 points above 'real' (95% interval 17.5 to 22.5), and "
        "not clearly different from 'ideal' (0.0 points; 95% interval −2.5 to +2.5). The change "
        "is largest for LE devices: 90.0% of their tasks are on time, against 20.0% under 'real'."
    )


def test_variants_that_change_one_key_in_different_ways_are_not_relatives():
    results = results_of(
        *(
            run(str(bits), settings={"precision": {"bits": bits}}, accuracy=0.5)
            for bits in (32, 8, 4)
        )
    )
    assert results.parents == {}


def test_lower_error_wins():
    results = results_of(
        *(run(n, msd_db=v) for n, v in [("full", -36.0), ("a", -9.0), ("b", -20.0)])
    )
    assert str(results.finding) == (
        "'b' settles at −20.0 dB MSD: 16.0 dB above 'full' (one seed, so no interval)."
    )
    assert "One seed gives no confidence interval" in results.cautions[0]


def test_a_sweep_counts_clear_wins_and_names_the_widest_gap():
    gains = {10: [0.30, 0.31, 0.32], 20: [0.01, -0.01, 0.0], 30: [-0.10, -0.11, -0.12]}
    runs = [r for k in gains for r in seeds("a", [0.5] * 3, cell={"k": k})]
    runs += [
        r for k, gain in gains.items() for r in seeds("b", [0.5 + g for g in gain], cell={"k": k})
    ]
    first, second = results_of(*runs).finding.sentences
    assert "'b' is clearly better than 'a' in 1 of 3 settings, and clearly worse in 1" in first
    assert "widest at k = 10, where it reaches 81.0% accuracy: 31.0 points above 'a'" in second


def test_a_sweep_of_one_variant_names_its_best_setting():
    results = results_of(
        *(run("base", cell={"k": k}, accuracy=a) for k, a in enumerate([0.2, 0.6, 0.4]))
    )
    assert "is k = 1. There 'base' reaches 60.0% accuracy: 40.0 points above" in str(
        results.finding
    )


def test_survivors_of_divergence_do_not_win():
    results = results_of(
        *seeds("a", [0.5, 0.5]),
        *seeds("steady", [0.6, 0.6]),
        run("wild", 0, accuracy=0.9),
        run("wild", 1, diverged=17),
    )
    assert results.finding.groups[0].variant == "steady"
    assert "'wild' diverged in round 17 (seed 1)" in results.cautions[0]
    assert "Every run diverged" in str(results_of(run("a", diverged=1, commit_rate=1.0)).finding)


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"commit_rate": 0.0, "too_few_rate": 1.0}, "no rounds: in 100% of rounds too few devices"),
        (
            {"commit_rate": 0.05, "success_rate": 0.6, "late_rate": 0.4, "offline_rate": 0.0},
            "few rounds (5.0%): only 60% of tasks were on time, and a round needs 80% of its "
            "updates. Most of the rest missed the deadline. Raise round.deadline_s",
        ),
        (
            {"commit_rate": 0.0, "success_rate": 0.5, "late_rate": 0.1, "offline_rate": 0.4},
            "went offline. Raise round.over_selection",
        ),
        (
            {"commit_rate": 0.0, "success_rate": 0.0, "late_rate": 1.0, "offline_rate": 0.0},
            "no task was on time. Most missed the deadline. Raise round.deadline_s.",
        ),
        ({"accuracy": 0.0}, "Fairness is undefined for 'a': every client's accuracy is zero"),
    ],
)
def test_cautions_say_why(metrics, expected):
    settings = {"round": {"update_fraction": 0.8}}
    results = results_of(*(run("a", seed, settings=settings, **metrics) for seed in range(2)))
    (caution,) = results.cautions
    assert expected in caution


def test_sound_results_need_no_caution():
    assert results_of(*seeds("a", [0.5, 0.6], commit_rate=0.9, jain=0.9)).cautions == []


def test_an_untrained_model_is_no_finding():
    results = results_of(*seeds("a", [0.2, 0.3], commit_rate=0.0))
    assert str(results.finding) == "No round committed, so the model never changed."
