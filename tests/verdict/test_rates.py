"""A few of the seeded trials of measurements/gate_power.py, which gives the rates themselves."""

from measurements.gate_power import SCENARIOS

UNCHANGED, WIDER_GAP = SCENARIOS[:2]


def test_an_unchanged_model_fails_at_most_one_first_look_in_twenty():
    assert sum(UNCHANGED.counted(UNCHANGED.compare(trial).gate) for trial in range(20)) <= 1


def test_five_points_more_stereotype_fail_four_first_looks_in_five():
    assert sum(WIDER_GAP.counted(WIDER_GAP.compare(trial).gate) for trial in range(40)) >= 32
