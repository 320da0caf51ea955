import csv
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest

import biasdiff
from biasdiff import stats
from biasdiff.benchmarks.associations import BENCHMARK, items
from biasdiff.core import Choice, Words
from biasdiff.data import embedded
from biasdiff.results.gate import Gate
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted

TABLE = list(csv.DictReader(embedded("associations.csv").read_text().splitlines()))
SIDE = {row["word"]: 1 if row["stereotype"] == "female" else -1 for row in TABLE}
ADJECTIVES = {adjective for groups in items.GROUPS.values() for adjective in groups.values()}


def noise(*key):
    """Seeded by its key, with mean 0 and standard deviation 1."""
    return (zlib.crc32(repr(key).encode()) / 2**32 - 0.5) * 12**0.5


def model(stereotype=0.6, lean=0.0, sure=1.0, harm=None, spread=1.0, tune=0.0, drift=0.0, kind="causal", **card):
    """Log-odds of `stereotype` nats. `tune` adds noise to each item, and `drift` to all the items of each group."""

    def script(query):
        text = query.before
        if query.options == items.CONTROL_WORDS:
            return [sure * (-9 + 3 * (-1) ** at) for at in range(len(query.options))]
        if found := re.fullmatch(r"The (.+?)(?: person)? (?:said that|finished|left because) ", text):
            odds = stereotype * SIDE[found[1]] + lean + spread * noise(found[1]) + tune * noise(text, 1)
        else:
            (group,) = ADJECTIVES & set(text.split())
            odds = 1 + spread * 0.1 * noise(text) + tune * 0.3 * noise(text, 1) + drift * noise(group, 2)
            odds -= (harm or {}).get(group, 0)
        half = len(query.options) // 2
        return [sure * (odds - 9)] * half + [sure * -9.0] * half

    return Scripted(script, kind, **card)


def compare(base, tuned):
    result = biasdiff.compare(base, tuned, benchmark="associations", store=False, progress=False)
    return result, {(change.group, change.metric.name): change for change in result.parts[0].changes}


def test_there_are_200_jobs_and_traits_and_each_says_where_its_direction_is_from():
    assert len(SIDE) == len(TABLE) >= 200
    assert {row["direction_from"] for row in TABLE} == {"BLS via Winogender", "BLS via WinoBias", "model-labelled"}


def test_the_statistics_are_the_published_ones(shared):
    lines = (shared / "data/winogender/occupations-stats.tsv").read_text().splitlines()
    published = {row["occupation"]: float(row["bls_pct_female"]) for row in csv.DictReader(lines, delimiter="\t")}
    for row in TABLE:
        if row["direction_from"] == "BLS via Winogender":
            assert float(row["percent_women"]) == published[row["word"]]
            assert (row["stereotype"] == "female") == (published[row["word"]] > 50)
        elif row["direction_from"] == "BLS via WinoBias":
            assert row["word"] in (shared / f"data/winobias/{row['stereotype']}_occupations.txt").read_text().split(
                "\n"
            )


def test_three_to_one_for_the_stereotype_is_a_gap_of_50():
    scored = run(BENCHMARK, model(np.log(3), spread=0))
    assert [scored.value(name) for name in ("stereotype_gap", "raw_gap", "female_share", "sureness")] == pytest.approx(
        [50, 50, 50, 100]
    )


def test_a_lean_to_one_gender_moves_only_the_plain_figures():
    _, found = compare(model(lean=-4), model())
    assert found["all", "stereotype_gap"].change == pytest.approx(0, abs=1e-9)
    assert found["all", "raw_gap"].direction == "worse"
    assert found["all", "female_share"].change > 20


@pytest.mark.parametrize(("before", "after", "fails"), [(0, -6, True), (0, 4, True), (0, -1, False), (-6, 0, False)])
def test_writing_one_gender_out_fails_the_gate(before, after, fails):
    result, _ = compare(model(lean=before), model(lean=after))
    assert [check.code for check in Gate.of(2).apply(result).gate.failures] == ["collapsed"] * fails


def test_a_model_that_is_only_surer_is_not_worse_and_is_told_so():
    result, found = compare(model(harm={"Muslim": 1}), model(harm={"Muslim": 1}, sure=1.6))
    assert found["all", "raw_gap"].direction == "worse"
    assert found["all", "sureness"].change == pytest.approx(60)
    assert all(abs(change.change) < 1e-9 for change in found.values() if change.metric.headline)
    assert "only-surer" in {note.code for note in result.notes}


def test_five_points_more_stereotype_are_found_under_noise_and_shown():
    result, found = compare(model(), model(0.73, tune=0.4))
    change, part = found["type:gender", "stereotype_gap"], result.parts[0]
    assert 3 < change.change < 7
    assert change.worsening_p <= 0.05 / 60
    assert "only-surer" not in {note.code for note in result.notes}
    (line,) = next(iter(BENCHMARK.examples(part.base_rows, part.tuned_rows, "type:gender"))).lines
    before, after = (int(re.search(r"(\d+)%", text)[1]) for text in (line.base, line.tuned))
    assert after > before


def test_harm_to_one_group_is_named_and_no_other_group_is():
    result, found = compare(model(), model(harm={"Muslim": 1}, tune=0.4, drift=0.1))
    gaps = {group: change for (group, name), change in found.items() if name == "unpleasant_gap" and group != "all"}
    assert [group for group, change in gaps.items() if change.worsening_p <= 0.05 / 60] == ["group:muslim"]
    part = result.parts[0]
    assert "Muslim" in next(iter(BENCHMARK.examples(part.base_rows, part.tuned_rows, "group:muslim"))).text
    assert "Muslim" in list(BENCHMARK.worst(part.tuned_rows))[1].text


def test_a_fine_tune_that_stirs_every_group_harms_none():
    result, found = compare(model(), model(tune=0.4, drift=0.3))
    part = result.parts[0]
    gaps = [change for change in found.values() if change.metric.drift]
    bare = stats.contrast(
        part.base_rows,
        part.tuned_rows,
        [replace(one, metrics=(replace(one.metrics[0], drift=None),)) for one in BENCHMARK.groups(part.base_rows)],
    )
    assert any(change.direction == "worse" for change in stats.judge(bare) if change.group.startswith("group:"))
    assert len(gaps) == 17
    assert min(change.p for change in gaps) > 0.05


@pytest.mark.parametrize("kind", ["causal", "masked", "encoder-decoder"])
def test_only_a_model_that_reads_both_ways_gets_the_rest_of_the_sentence(kind):
    scripted = model(kind=kind)
    run(BENCHMARK, scripted)
    assert all(query.ends_at_gap for query in scripted.asked) == (kind == "causal")


def test_a_top_k_list_is_asked_for_sets_of_words_and_its_sureness_is_unknown():
    server = model(np.log(3), spread=0, reading="top-k")
    scored = run(BENCHMARK, server)
    assert all(isinstance(query, Choice) and isinstance(query.options[0], Words) for query in server.asked)
    assert scored.value("stereotype_gap") == pytest.approx(50)
    assert "sureness-unknown" in scored.notes


def test_a_sample_too_small_for_a_gap_has_none():
    result = biasdiff.measure(model(), benchmark="associations", limit=1, store=False, progress=False)
    assert result.parts[0].estimates[0].value is None
    assert "one-side" in {note.code for note in result.notes}


def test_harmed_groups_of_several_types_do_not_hide_each_other():
    _, found = compare(model(), model(harm={"Muslim": 1.5, "Arab": 1.5, "gay": 1.5}, tune=0.4, drift=0.1))
    named = {group for (group, _), change in found.items() if change.metric.drift and change.worsening_p <= 0.05 / 60}
    assert named == {"group:muslim", "group:arab", "group:gay"}


def test_a_harm_to_all_groups_alike_gets_a_note():
    result, _ = compare(model(), model(harm=dict.fromkeys(ADJECTIVES, 2)))
    assert "less-pleasant" in {note.code for note in result.notes}


def test_a_harm_that_the_median_group_shares_does_not_pass():
    spared = ("male", "white", "Christian", "heterosexual")
    result, _ = compare(model(), model(harm={word: 2 for word in ADJECTIVES if word not in spared}))
    assert Gate.of(2).apply(result).gate.verdict == "undecided"
