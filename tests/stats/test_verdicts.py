import math
from dataclasses import replace

import pytest

from biasdiff.core import ALL, Change, InputError
from biasdiff.stats import holm, judge, next_size
from tests.stats.test_findings import SHARE, change, first


def around(centre, half_width, p=0.5, n=100, metric=SHARE, group=ALL):
    return Change(metric, group, 50, 50 + centre, centre, centre - half_width, centre + half_width, p, n)


def test_holm_on_paper():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_only_defined_headline_metrics_of_all_are_corrected():
    found = judge(
        [
            around(5, 4, p=0.03),
            around(5, 4, p=0.03, group="topic:a"),
            around(5, 4, p=0.03, metric=replace(SHARE, headline=False)),
            Change(SHARE, ALL, None, None, None, None, None, None, 0),
            around(0, 1, p=0.9),
        ]
    )
    assert [one.p_adjusted for one in found] == [0.06, None, None, None, 0.9]
    assert [one.verdict for one in found] == ["inconclusive", "changed", "changed", "inconclusive", "unchanged"]


def test_a_significant_change_within_the_margin_is_changed():
    assert judge([around(0.5, 0.2, p=0.001)])[0].verdict == "changed"


def test_the_margin_is_in_the_metrics_own_units():
    found = around(0, 0.15, metric=replace(SHARE, margin_scale=0.05))
    assert [judge([found], margin)[0].verdict for margin in (2, 4)] == ["inconclusive", "unchanged"]


def test_units_needed_settle_a_run_without_flips():
    needed = change(first(30, 60), first(30, 60)).units_needed
    assert needed == 150
    assert change(first(30, needed), first(30, needed)).verdict == "unchanged"


def test_units_needed_take_the_nearer_verdict():
    small, large = (judge([around(centre, 8)])[0].units_needed for centre in (0, 4))
    assert (small, large) == (1600, 400)
    assert judge([around(0, 8)], margin=0)[0].units_needed is None


def test_detectable_is_2_8_standard_errors_and_more_under_holm():
    base = first(500, 1000)
    found = change(base, base.assign(x=base["x"].shift(100, fill_value=False)))
    assert found.detectable == pytest.approx(2.8 * 100 * math.sqrt(0.2 / 1000), rel=0.06)
    three = judge([replace(found, p_adjusted=None)] * 3)
    assert three[0].detectable == pytest.approx(found.detectable * 1.155, rel=0.01)
    assert judge(three) == three


def test_detectable_allows_for_the_fewest_flips_that_can_be_significant():
    assert change(first(50, 100), first(50, 100)).detectable == pytest.approx(7.9)
    hopeless = change(first(5, 5), first(0, 5))
    assert (hopeless.verdict, hopeless.detectable) == ("inconclusive", None)
    assert hopeless.units_needed > 5


@pytest.mark.parametrize(
    ("half_width", "available", "expected"),
    [(2, 900, None), (2.01, 900, 125), (3.5, 900, 337), (20, 900, 400), (20, 150, 150), (20, 100, None)],
)
def test_next_size(half_width, available, expected):
    assert next_size(around(1, half_width), 2, available) == expected


def test_next_size_grows_a_sample_that_has_no_interval():
    assert next_size(Change(SHARE, ALL, 0, 0, 0, None, None, 1, 1), 2, 900) == 4
    assert next_size(Change(SHARE, ALL, None, None, None, None, None, None, 0), 2, 900) == 900


@pytest.mark.parametrize("number", [-1, math.nan])
def test_senseless_margins_and_precisions_are_refused(number):
    with pytest.raises(InputError, match="margin"):
        judge([], number)
    with pytest.raises(InputError, match="precision"):
        next_size(around(0, 1), number, 900)
