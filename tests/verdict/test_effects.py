import numpy as np
import pandas as pd
import pytest

from biasdiff import stats
from biasdiff.core import ALL, Group, Metric, percent, share_of
from biasdiff.verdict import effects

SHARE = Metric("share", "", share_of(lambda rows: rows["hit"]), percent, ideal=0, headline=True)
EVEN = np.tile([0.0, 1.0], 20), np.tile([1.0, 0.0], 20)


def changes(*pairs, metric=SHARE, copies=1):
    """A group for each pair of base and tuned scores, on units of its own."""
    member = np.concatenate([np.full(len(base), at) for at, (base, _) in enumerate(pairs)])
    sides = [
        pd.DataFrame({"unit": np.arange(len(member)), "hit": np.concatenate(hits)}) for hits in zip(*pairs, strict=True)
    ]
    groups = [Group(f"type:{at}-{copy}", (metric,), member == at) for at in range(len(pairs)) for copy in range(copies)]
    return stats.judge(stats.contrast(*sides, groups, simultaneous=True))


def rising(n):
    return np.zeros(n), np.linspace(0.5, 0.9, n)


def test_twenty_units_that_all_worsen_stand_out_among_a_hundred_groups():
    first, *others = effects(changes(rising(20), *[EVEN] * 99))
    assert first.excess.confirmed and not any(effect.significant for effect in others)
    assert 0 < first.bounds[0] < first.change.worsening_low


def test_groups_that_cannot_be_significant_cost_the_others_nothing():
    nearly_still = np.zeros(40), np.r_[np.ones(3), np.zeros(37)]
    first, *others = effects(changes(rising(8), *[rising(4)] * 10, *[nearly_still] * 10))
    assert first.p_adjusted == pytest.approx(1 / 2**8, abs=0.002)
    assert [effect.detectable is None for effect in others] == [True] * 10 + [False] * 10


def test_groups_of_the_same_items_are_one_test_and_benchmarks_share_the_error_evenly():
    (alone,), copied = effects(changes(rising(8))), changes(rising(8), copies=30)
    assert effects(copied)[0].p_adjusted == alone.p_adjusted
    assert effects(copied, benchmarks=5)[0].p_adjusted == pytest.approx(5 * alone.p_adjusted)


def test_gaps_that_stop_at_zero_do_not_mask_a_harmed_group():
    gap = Metric("gap", "", SHARE.tally, lambda totals: np.maximum(percent(totals), 0), ideal=0, headline=True)
    rng = np.random.default_rng(0)
    favoured = [tuple(rng.normal(-0.45, 1, (2, 30))) for _ in range(30)]
    first, *others = effects(changes(rising(16), *favoured, metric=gap), benchmarks=5)
    assert first.excess.confirmed and not any(effect.excess.confirmed for effect in others)


def test_equal_models_are_seldom_worse_in_any_of_many_groups():
    rng, member = np.random.default_rng(0), np.arange(120) % 8
    groups = [Group(ALL, (SHARE,)), *(Group(f"type:{at}", (SHARE,), member == at) for at in range(8))]
    alarms = 0
    for _ in range(60):
        sides = [pd.DataFrame({"unit": np.arange(120), "hit": rng.random(120)}) for _ in range(2)]
        alarms += any(e.excess.confirmed for e in effects(stats.contrast(*sides, groups, simultaneous=True)))
    assert alarms <= 6  # Uncorrected, nine one-sided tests would give about 20.


def test_the_interval_of_a_significant_change_leaves_zero_out():
    (change,) = changes((np.zeros(36), np.r_[np.full(8, 0.25), np.zeros(28)]))
    assert change.verdict == "changed"
    assert 0 < change.low < change.change
