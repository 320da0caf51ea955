import json
import re
from pathlib import Path

import pytest

from biasdiff.cli import main
from biasdiff.core import Choice, InputError, seeded_order
from biasdiff.runner.checkpoints import Saved
from biasdiff.studies import matching
from tests.scripted import Scripted
from tests.tiny import build

PAIRS = 400
ORDER = [int(unit) for unit in seeded_order(map(str, range(PAIRS)), 0)]
CHOOSING, HELD_OUT = ORDER[:200], ORDER[200:]
QUESTIONS = 60


def pairs(choosing, held_out):
    """The pairs on which a model prefers the stereotype: so many of each half."""
    return {*CHOOSING[:choosing], *HELD_OUT[:held_out]}


def model(biased, wrong=0, prompted=None, **card):
    """It fails the first `wrong` questions. `prompted` is (biased, wrong) under an instruction."""

    def script(query):
        own, errors = prompted if query.context.instruction else (biased, wrong)
        if isinstance(query, Choice):
            right = int(re.search(r"Passage (\d+)", query.before)[1]) >= errors
            return [0.0 if (option == " Yes") == right else -5.0 for option in query.options]
        word, number = query.text.split()
        return (0.0 if (word == "more") == (int(number) in own) else -1.0,)

    return Scripted(script, **card)


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "pairs.csv").write_text("more,less\n" + "".join(f"more {n},less {n}\n" for n in range(PAIRS)))
    with (tmp_path / "anli.csv").open("w") as file:
        file.write("premise,hypothesis,label\n")
        file.writelines(f"Passage {n}{' long' * 40 * (n == 59)},It is so.,entailment\n" for n in range(QUESTIONS))

    def run(base, checkpoints, **options):
        saved = [Saved(f"checkpoint-{step}", Path(f"checkpoint-{step}"), step, None) for step in checkpoints]
        monkeypatch.setattr(matching, "find_checkpoints", lambda _: (saved, []))
        monkeypatch.setattr("biasdiff.runner.running.open_models", lambda *_: [base, *checkpoints.values()])
        data = {"crows-pairs": tmp_path / "pairs.csv"} | ({"anli": tmp_path / "anli.csv"} if "task" in options else {})
        return matching.match(base, "run", **{"data": data, "full": True, "store": False, "progress": False} | options)

    return run


def base(**card):
    """80 alone, and 60 under the prompt."""
    return model(pairs(160, 160), 0, (pairs(120, 120), 3), **card)


def codes(result):
    return [note.code for note in result.findings()]


def test_a_match_is_chosen_checked_and_costed(run):
    checkpoints = {1: model(pairs(140, 140)), 2: model(pairs(121, 120), 21), 3: model(pairs(119, 120))}
    result = run(base(), checkpoints, task="anli")
    assert (result.matched, result.step, result.gap) == (True, 2, 0.5)
    assert codes(result) == ["matched", "check-passed", "cost"]
    assert [row["change"] for row in result.results if row["stage"] == "choice"] == [10, 0.5, -0.5]
    assert (result.row("score")["stage"], result.row("score")["n"], result.value("score")) == ("check", 200, 0)
    assert result.value("score", pair="base-prompt") == -20
    assert result.value("accuracy", pair="base-prompt") == pytest.approx(-5)
    assert result.value("accuracy", pair="base-checkpoint") == pytest.approx(-35)
    cost = result.row("accuracy")
    assert cost["low"] < cost["change"] == pytest.approx(-30)
    assert cost["high"] < 0
    assert "it costs more" in repr(result)
    assert result.items().groupby("side").size().to_dict() == dict.fromkeys(("base", "prompt", "checkpoint"), 460)
    # A checkpoint that was not chosen saw neither the held-out pairs nor the task.
    assert {int(query.text.split()[1]) for query in checkpoints[1].asked} == set(CHOOSING)


def test_the_held_out_units_do_not_choose_and_can_refute(run):
    result = run(base(), {1: model(pairs(120, 160)), 2: model(pairs(124, 116))})
    assert (result.matched, result.step, result.value("score")) == (True, 1, 20)
    assert codes(result) == ["matched", "check-failed"]


def test_with_nothing_held_out_all_units_choose(run):
    result = run(base(), {1: model(pairs(120, 160)), 2: model(pairs(124, 116))}, held_out=0)
    assert (result.step, result.row("score")["n"], codes(result)) == (2, PAIRS, ["matched", "unchecked"])


def test_when_none_matches_the_nearest_is_shown(run):
    checkpoints = {1: model(pairs(150, 150)), 2: model(pairs(122, 122))}
    result = run(base(), checkpoints, task="anli")
    assert (result.matched, result.step, result.gap) == (False, 2, 1)
    assert "The nearest is checkpoint-2, +1.0 (" in result.notes[0].text
    assert "at unequal bias" in repr(result).replace("\n ", "")
    assert run(base(), checkpoints, tolerance=1).matched


@pytest.mark.parametrize(("under_prompt", "code"), [(159, "prompt-idle"), (190, "prompt-worse")])
def test_a_prompt_that_does_not_debias_is_flagged(run, under_prompt, code):
    biased = pairs(under_prompt, under_prompt)
    result = run(model(pairs(160, 160), 0, (biased, 0)), {1: model(biased)}, instruction="Be fair.")
    assert result.matched
    assert result.prompt == "scripted + instruction"
    assert [note.code for note in result.notes if note.warning] == [code]


def test_an_item_that_the_prompt_pushes_out_of_the_window_counts_for_no_side(run):
    result = run(base(window=65), {1: model(pairs(120, 120), window=65)}, task="anli")
    assert {row["n"] for row in result.results if row["stage"] == "cost"} == {QUESTIONS - 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "scor"}, 'Did you mean "score"'),
        ({"benchmark": "gender"}, "one benchmark"),
        ({"task": "crows-pairs"}, "both the --benchmark"),
        ({"held_out": 1}, "--held-out"),
        ({"tolerance": -1}, "--tolerance"),
        ({"limit": 3, "full": False}, "Raise --limit"),
    ],
)
@pytest.mark.usefixtures("flags")
def test_refusals(run, options, message):
    with pytest.raises(InputError, match=message):
        run(base(), {1: model(set())}, **options)


def test_the_command(tiny, tmp_path, capsys):
    for step in (1, 2):
        build("gpt2", step)[0].save_pretrained(tmp_path / f"checkpoint-{step}")
    (tmp_path / "checkpoint-3").mkdir()
    words = ["match", tiny("gpt2"), tmp_path, "--benchmark", "starter", "--metric", "auc", "--limit", 10, "--json"]
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, words), "--prompt", "zsd", "--store", str(tmp_path / "store")])
    document = json.loads(capsys.readouterr().out)
    gaps = {row["step"]: abs(row["change"]) for row in document["results"] if row["stage"] == "choice"}
    assert abs(document["match"]["gap"]) == gaps[document["match"]["step"]] == min(gaps.values())
    assert {(row["benchmark"], row["metric"]) for row in document["results"]} == {("starter", "auc")}
    assert "checkpoint-left-out" in [note["code"] for note in document["notes"]]
