import pytest
from lms_support import lms_scenario, stream_data

from hetersim.errors import InputError
from hetersim.learning.lms.learner import describe

EQUAL = {"input_variance": [0.5, 0.5]}


def blueprint(timing_only=False, **keys):
    settings = lms_scenario(**keys)
    return describe(settings, stream_data(settings), timing_only)


@pytest.mark.parametrize(("complex_signal", "floats"), [(False, 32), (True, 64)])
def test_costs_are_those_of_one_trial(complex_signal, floats):
    found = blueprint(trials=200, data={"complex": complex_signal})
    assert found.layout.payload_bytes(32) == 4 * floats
    assert found.layout.payload_bytes(4) == floats // 2 + 8
    assert (found.task_samples, found.conversions) == (1, floats * 33 // 32)
    assert found.notes == ()


@pytest.mark.parametrize(
    ("rounds", "reporting"),
    [
        ({}, 100),
        ({"select": 11}, 11),
        ({"select": 100, "deadline_s": 5.0, "update_fraction": 0.55}, 55),
        ({"mode": "buffered", "buffer": 3}, 3),
    ],
)
def test_the_mean_square_bound_is_for_the_devices_that_report(rounds, reporting):
    bound = 2 / (0.5 * (1 + 33 / reporting))
    assert blueprint(step=0.999 * bound, data=EQUAL, round=rounds).notes == ()
    (note,) = blueprint(step=1.001 * bound, data=EQUAL, round=rounds).notes
    assert f"{bound:.3g}, the mean-square bound where {reporting} devices report" in note


def test_a_step_past_equation_24_is_said_to_diverge():
    (note,) = blueprint(step=4.1, data=EQUAL).notes
    assert "past 4, the bound on the mean, so the filter will diverge" in note


def test_qa_with_one_feature_gets_a_note():
    (note,) = blueprint(bits=2, data={"features": 1}).notes
    assert '"calibrated"' in note


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"training": {"epochs": 2}}, "training.epochs does not apply"),
        ({"training": {"batch_size": 32}}, "training.batch_size does not apply"),
        ({"training": {"proximal_mu": 0.1}}, "training.proximal_mu does not apply"),
        ({"training": {"partial_work": True}}, "training.partial_work does not apply"),
        ({"data": {"kind": "synthetic"}}, 'Use data.kind "gaussian" or "table"'),
        ({"data": {"input_variance": [0.0, 0.0]}}, "data.input_variance reaches 0"),
        ({"data": {"target_norm": 1e30}}, "data.target_norm reaches"),
        ({"data": {"snr_db": 9.0, "noise_variance": [0.0, 1.0]}}, "data.snr_db scales the noise"),
        ({"trials": 100_000, "data": {"features": 256}}, "at most 16,384 trials"),
        (
            {"bits": 2, "compensation": "calibrated", "trials": 1000, "data": {"clients": 10**5}},
            "running means",
        ),
    ],
)
def test_what_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        blueprint(**keys)


def test_one_sample_a_batch_is_what_lms_does_anyway():
    assert blueprint(training={"batch_size": 1, "max_samples": 5}).task_samples == 1
