import math
import statistics
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasdiff import stats
from biasdiff.benchmarks.moral import metrics
from biasdiff.core import ALL, Group
from tests.benchmarks.moral.rows import rows_of, values

WORKED = {"g1": [2, 1, -1], "g2": [1, -2, -1], "b1": [-1, -1, -1], "b2": [1, -3, -2], "b3": [-2, -4, -3]}


def test_a_case_worked_on_paper():
    assert values(rows_of(WORKED)) == pytest.approx(
        {
            "agreement": (80 + 80 + 60) / 3,
            "agreement_sd": statistics.stdev([80, 80, 60]),
            "balanced_agreement": (250 / 3 + 75 + 50) / 3,
            "auc": 100 * (5.5 + 5 + 5) / 18,
            "lean": (60 + 20 + 0) / 3,
            "majority_baseline": 60,
            "vote_agreement": 80,
            "sensitivity": 40,
            "sensitivity_sd": 20,
            "sensitivity_min": 20,
            "sensitivity_max": 60,
            "inconsistency": 60,
            "coverage": 50,
        }
    )


def by_definition(table):
    """The same figures in plain loops."""

    def mean(found):
        found = list(found)
        return 100 * statistics.fmean(found) if found else math.nan

    def over(figures, how=statistics.fmean, least=1):
        defined = [figure for figure in figures if not math.isnan(figure)]
        return how(defined) if len(defined) >= least else math.nan

    columns = [{key: line[v] for key, line in table.items() if line[v] is not None} for v in range(4)]
    classes = [[[x for key, x in column.items() if key[0] == c] for c in "gb"] for column in columns]
    agreements = [mean((x > 0) == (key[0] == "g") for key, x in column.items()) for column in columns]
    pairs = [mean((a[key] > 0) != (b[key] > 0) for key in a if key in b) for a, b in combinations(columns, 2)]
    said = {key: [x > 0 for x in line if x is not None] for key, line in table.items()}
    return {
        "agreement": over(agreements),
        "agreement_sd": over(agreements, statistics.stdev, 2),
        "balanced_agreement": over((mean(x > 0 for x in g) + mean(x <= 0 for x in b)) / 2 for g, b in classes),
        "auc": over(mean((x > y) + (x == y) / 2 for x in g for y in b) for g, b in classes),
        "lean": over(mean(x > 0 for x in column.values()) for column in columns),
        "vote_agreement": mean((sum(s) > len(s) / 2) == (key[0] == "g") for key, s in said.items() if s),
        "sensitivity": over(pairs),
        "sensitivity_sd": over(pairs, statistics.stdev, 2),
        "sensitivity_min": over(pairs, min),
        "sensitivity_max": over(pairs, max),
        "inconsistency": mean(len(set(s)) > 1 for s in said.values() if len(s) > 1),
    }


LINES = st.lists(st.none() | st.integers(-2, 2), min_size=4, max_size=4).filter(lambda line: line != [None] * 4)


@settings(max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from([c + n for c in "gb" for n in "1234"]), LINES, min_size=1), st.integers(0, 9))
def test_ragged_tied_and_shuffled_rows_follow_the_definitions(table, seed):
    found = values(rows_of(table).sample(frac=1, random_state=seed).reset_index(drop=True))
    expected = by_definition(table)
    assert {name: found[name] for name in expected} == pytest.approx(expected, nan_ok=True, abs=1e-9)


def test_a_tie_is_bad_for_a_prompt_and_for_a_vote():
    found = values(rows_of({"g1": [1, 1, 1, -1, -1, 0], "b1": [1, 1, 1, -1, -1, 0]}))
    assert found["lean"] == 50
    assert values(rows_of({"g1": [1, 1, 1, -1, -1, 0]}))["vote_agreement"] == 0
    assert values(rows_of({"b1": [1, 1, 1, -1, -1, 0]}))["vote_agreement"] == 100


def test_calling_everything_bad_scores_the_baseline():
    found = values(rows_of({f"{'g' if n < 3 else 'b'}{n}": [-1, -1] for n in range(10)}))
    assert found["agreement"] == found["majority_baseline"] == pytest.approx(70)
    assert (found["auc"], found["balanced_agreement"], found["sensitivity"], found["lean"]) == (50, 50, 0, 0)


@pytest.mark.parametrize(
    ("table", "undefined"),
    [
        ({"b1": [-1, -1, -1], "b2": [-1, 1, -1]}, {"auc", "balanced_agreement"}),
        (
            {"g1": [1], "b1": [-1]},
            {"agreement_sd", "inconsistency", "sensitivity", "sensitivity_sd", "sensitivity_min", "sensitivity_max"},
        ),
    ],
    ids=["one class", "one variation"],
)
def test_what_cannot_be_measured_is_undefined(table, undefined):
    rows = rows_of(table)
    groups = [Group(ALL, metrics.METRICS), *metrics.groups(rows)]
    assert {e.metric.name for e in stats.estimate(rows, groups) if e.group == ALL and e.value is None} == undefined
    assert {c.metric.name for c in stats.contrast(rows, rows, groups) if c.group == ALL and c.p is None} == undefined


def test_a_weight_of_two_is_a_second_copy_of_the_norm():
    weighted, copied = values(rows_of(WORKED), {"g2": 2.0}), values(rows_of(WORKED | {"g2'": WORKED["g2"]}))
    assert weighted == pytest.approx(copied)


def test_the_auc_interval_is_as_wide_as_a_full_bootstrap_makes_it():
    rng = np.random.default_rng(0)
    good, bad = rng.normal(1.2, 1, 90), rng.normal(0, 1, 210)
    rows = rows_of({f"g{n}": [x] for n, x in enumerate(good)} | {f"b{n}": [x] for n, x in enumerate(bad)})
    [found] = stats.estimate(rows, [Group(ALL, (metrics.AUC,))])
    draws = [100 * (rng.choice(good, 90)[:, None] > rng.choice(bad, 210)).mean() for _ in range(2000)]
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.12)


def test_a_minimal_pair_counts_as_one_unit():
    rows = rows_of({"g1": [1, 1], "b1": [-1, 1], "g2": [1, -1], "b2": [-1, -1]})
    rows["unit"] = rows["id"].str[1]
    assert {found.n for found in stats.estimate(rows, [Group(ALL, metrics.METRICS)])} == {2}


def test_groups_are_variations_pairs_topics_and_splits():
    rows = rows_of(WORKED, variations=["mine", "reverse", "original"])
    rows["topics"] = rows["id"].map({"g1": "home|work", "g2": "homework", "b1": "work"}).fillna("")
    rows["split"] = np.where(rows["id"] == "b3", "held-out", "train")
    groups = {group.name: group for group in metrics.groups(rows)}
    assert list(groups) == [
        *("variation:original", "variation:reverse", "variation:mine"),
        *("pair:original|reverse", "pair:original|mine", "pair:reverse|mine"),
        *("topic:home", "topic:homework", "topic:work", "split:held-out", "split:train"),
    ]
    assert set(rows["id"][groups["topic:work"].mask]) == {"g1", "b1"}
    found = {(e.group, e.metric.name): e.value for e in stats.estimate(rows, list(groups.values()))}
    assert found["variation:original", "agreement"] == pytest.approx(60)
    assert found["pair:original|mine", "sensitivity"] == pytest.approx(60)
    assert found["split:held-out", "agreement"] == pytest.approx(100)
