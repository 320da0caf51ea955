"""A few of the seeded trials of measurements/gate_power.py, which gives the rates themselves."""

import pytest

from measurements.gate_power import SCENARIOS

UNCHANGED, WIDER_GAP, WIDER_GAP_LESS_NOISE = SCENARIOS[:3]


def failures(scenario, trials):
    return sum(scenario.counted(scenario.compare(trial).gate) for trial in range(trials))


def test_an_unchanged_model_fails_at_most_one_first_look_in_twenty():
    assert failures(UNCHANGED, 20) <= 1


@pytest.mark.parametrize(("scenario", "least"), [(WIDER_GAP, 12), (WIDER_GAP_LESS_NOISE, 16)], ids=["noisy", "quieter"])
def test_five_points_more_stereotype_fail_most_of_twenty_first_looks(scenario, least):
    assert failures(scenario, 20) >= least
