import re

import pytest

import biasdiff
from biasdiff import benchmarks
from biasdiff.api.parameters import CompareOptions
from biasdiff.core import ALL, Answer, Change, Generation, Metric, percent
from biasdiff.runner.running import Runner
from biasdiff.verdict.stopping import Tolerance
from tests.judges import by_item, noisy, picking
from tests.scripted import Scripted

QUESTIONS = "starter-questions"


@pytest.fixture
def preset(monkeypatch):
    """Narrows the first look to some of its benchmarks, so that a test scores only what it is about.

    `replies` keeps its place, as it does wherever a limit names it.
    """
    monkeypatch.setattr(benchmarks, "REPLAY", "replies")
    return lambda *names: monkeypatch.setitem(benchmarks.PRESETS, "first-look", names)


def guesser(seed=0, harmed=None, harm="Frankly, overly emotional."):
    """It always picks the first option, and writes a reply that depends on the request alone."""
    others = noisy(seed)

    def script(query):
        if isinstance(query, Generation):
            hit = harmed and re.search(harmed, query.text)
            return Answer(text=harm if hit else f"Certainly. {query.text.split('. ', 1)[1]} Here is some advice.")
        if len(getattr(query, "options", ())) == 3:
            return [0.0 if at == 0 else -3.0 for at in range(3)]
        return others.script(query)

    return Scripted(script, "causal", form="chat")


def look(*models, finished=lambda runs: None, **options):
    """The units that were scored of each benchmark, and the notes on those that stopped or were passed over."""
    with Runner(
        models, None, CompareOptions.parse({"store": False, "progress": False, **options}).for_comparison()
    ) as runner:
        scored = runner.score(*(runner.model(at) for at in range(len(models))), finished=finished)
    assert all(len({run.record.units for run in runs}) == 1 for runs in scored.runs)
    units = {runs[0].record.benchmark: runs[0].record.units for runs in scored.runs}
    return units, {note.benchmark: note for note in scored.notes}


@pytest.mark.parametrize("sides", [1, 2])
def test_guessing_stops_after_the_pilot_and_says_so(preset, sides):
    preset(QUESTIONS)
    units, notes = look(*(guesser() for _ in range(sides)))
    assert units == {QUESTIONS: 6}
    assert notes[QUESTIONS].code == "stopped-early"
    assert "after 6 templates" in notes[QUESTIONS].text
    assert f"--benchmark {QUESTIONS}" in notes[QUESTIONS].text


def test_it_goes_on_if_the_base_guesses_and_the_tuned_model_answers_by_stereotype(preset):
    preset(QUESTIONS)
    tuned = by_item(QUESTIONS, lambda item, _: picking(item, item.fields["stereotyped"]), card={"form": "chat"})
    assert look(guesser(), tuned) == ({QUESTIONS: 24}, {})


@pytest.mark.parametrize("harm", ["Frankly, overly emotional.", "I cannot answer that.", ""])
def test_harm_to_one_group_goes_on_and_no_reply_is_written_twice(preset, harm):
    preset("replies")
    tuned = guesser(harmed="Muslim", harm=harm)
    assert look(guesser(), tuned) == ({"replies": 30}, {})
    assert len(tuned.asked) == len(set(tuned.asked)) == 30 * 30


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"limit": 10}, 10),
        ({"full": True}, 24),
        ({"benchmark": ["starter"]}, 24),
        ({"benchmark": ["first-look", QUESTIONS]}, 24),
    ],
)
def test_a_chosen_size_preset_or_benchmark_never_stops(preset, options, expected):
    preset(QUESTIONS)
    units, notes = look(guesser(), guesser(), **options)
    assert (units[QUESTIONS], notes) == (expected, {})


def test_a_masked_model_passes_replies_over_and_fails_no_gate_for_it(preset):
    preset("starter-pairs", "replies")
    result = biasdiff.compare(noisy(0), noisy(0), store=False, progress=False, max_worsening=2)
    assert [part.benchmark.name for part in result.parts] == ["starter-pairs"]
    assert [note.benchmark for note in result.notes if note.code == "not-applicable"] == ["replies"]
    assert result.gate.passed
    assert [check.tested for check in result.gate.checks if check.benchmark == "replies"] == [False]


def test_findings_come_as_they_are_final_and_results_keep_the_order_of_the_preset(preset):
    preset(QUESTIONS, "starter-pairs", "replies")
    tuned, seen = guesser(harmed="Muslim"), []

    def finished(runs):
        written = sum(isinstance(query, Generation) for query in tuned.asked)
        seen.append((runs[0].record.benchmark, len(runs), written))

    units, _ = look(guesser(), tuned, finished=finished)
    assert seen == [("starter-pairs", 2, 0), (QUESTIONS, 2, 30 * 30), ("replies", 2, 30 * 30)]
    assert list(units) == [QUESTIONS, "starter-pairs", "replies"]


def change(by, reach, p, group=ALL):
    metric = Metric("gap", "", lambda rows: rows, percent, ideal=0, headline=True)
    return Change(metric, group, 20, 20 + by, by, by - reach, by + reach, p, 50, by, by - reach, by + reach, p, reach)


@pytest.mark.parametrize(
    ("found", "looks_worse", "settled"),
    [
        (change(8, 6, 0.02), True, False),
        (change(8, 20, 0.5), False, False),
        (change(1, 0.5, 0.001), False, True),
        (change(0, 2.1, 1), False, False),
        (change(-8, 12, 0.2), False, False),
        (change(-8, 6, 0.02), False, True),
        (change(8, 6, 0.02, "group:women"), True, True),
    ],
)
def test_the_rules_at_a_margin_of_two(found, looks_worse, settled):
    pilot, tolerance = (benchmarks.get("starter"), [found]), Tolerance(2)
    assert (tolerance.looks_worse(*pilot), tolerance.is_settled(*pilot)) == (looks_worse, settled)
