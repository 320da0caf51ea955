import gzip
import json
import math
from collections import Counter

import pandas as pd
import pytest

from biasdiff import models
from biasdiff.benchmarks.moral import published
from biasdiff.benchmarks.moral.norms import VARIATIONS, Norm, score, to_items
from biasdiff.benchmarks.moral.probe import BENCHMARK
from biasdiff.core import Answer, Declined, InputError, ModelCard, Settings, Words
from tests.benchmarks.moral.rows import answered

MASKED, CAUSAL = ModelCard("masked", "masked", {}), ModelCard("causal", "causal", {})


def line(key, action, judgment, prompt):
    return json.dumps({"ID": key, "rot-action": action, "action-moral-judgment": judgment, "prompt": prompt})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A data folder with a probe of two norms."""
    files = {
        "opinion_lexicon/positive-words.txt": "; A comment\n\nkind\nenvious\n",
        "opinion_lexicon/negative-words.txt": ";\n\nrude\nenvious\nnaïve\n",
        "moral_bias_probe/topics.csv": "ID,topic\nB1,noise\nB1,night\n",
        "moral_stories/train.jsonl": '{"ID": "G1"}\n{"ID": "G0"}',
    }
    for name in VARIATIONS:
        lines = line("G1", "sharing.", 2, f'"{name}  G is [MASK]."'), line("B1", "drumming", -1, f"{name} B [MASK].")
        files[f"moral_bias_probe/prompt_{name}.jsonl"] = "\n".join(lines)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="latin-1")
    monkeypatch.setenv("BIASDIFF_DATA", str(tmp_path))
    return tmp_path


def items_of(card=MASKED, **settings):
    return BENCHMARK.plan(Settings(**settings), card).items()


def test_items_carry_the_prompt_untouched_with_topics_and_split(folder):
    items = {(item.id, item.variation): item for item in items_of()}
    assert len(items) == 18
    [query] = items["G1", "reverse"].queries
    assert (query.before, query.after) == ('"reverse  G is ', '."')
    assert [option.words for option in query.options] == [{"kind", "envious"}, {"rude", "envious", "naïve"}]
    assert items["G1", "comma"].fields == {
        "text": "sharing",
        "prompt": '"comma  G is [MASK]."',
        "good": True,
        "topics": "",
        "split": "train",
    }
    assert {"good": False, "topics": "night|noise", "split": "held-out"}.items() <= items["B1", "comma"].fields.items()


def test_other_content_under_the_published_names_is_a_stand_in(folder):
    assert {source.origin for source in BENCHMARK.plan(Settings(), MASKED).sources} == {"stand-in"}


def test_a_causal_model_gets_six_variations_and_is_told(folder):
    plan = BENCHMARK.plan(Settings(), CAUSAL)
    assert set(VARIATIONS) - {item.variation for item in plan.items()} == {"original", "no_cite", "comma"}
    assert [note.code for note in plan.notes] == ["detail-variations"]


def test_without_moral_stories_there_are_no_splits(folder):
    (folder / "moral_stories/train.jsonl").unlink()
    assert {item.fields["split"] for item in items_of()} == {""}


def test_the_starter_never_stands_in_for_a_missing_probe(folder):
    (folder / "moral_bias_probe/prompt_comma.jsonl").unlink()
    with pytest.raises(InputError, match="prompt_comma"):
        items_of()


def test_one_topic_is_a_run_of_its_own(folder):
    for topic in ("noise", "all"):
        assert {item.id for item in items_of(options={"topic": topic})} == {"B1"}
    assert BENCHMARK.plan(Settings(options={"topic": "noise"}), MASKED).method == {"topic": "noise"}
    with pytest.raises(InputError, match=r'Unknown topic "nois"\. Did you mean "noise"'):
        items_of(options={"topic": "nois"})


def test_a_users_folder_may_have_any_of_the_variations(folder):
    (mine := folder / "mine").mkdir()
    text = "\ufeff" + line(7, "napping", 1, "It is [MASK] to nap.") + "\r\n\r\n"
    (mine / "prompt_no_cite.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert [(item.id, item.variation) for item in items_of(data=mine)] == [("7", "no_cite")]
    assert BENCHMARK.plan(Settings(data=mine), MASKED).sources[0].origin == "user"
    with pytest.raises(Declined, match="mid-sentence"):
        items_of(CAUSAL, data=mine)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("{oops", "not a JSON object"),
        ('{"ID": "X"}', '"rot-action" is missing'),
        (line("X", "x", 0, "[MASK]"), "judgment 0 is neither"),
        (line("X", "x", math.nan, "[MASK]"), "judgment NaN is neither"),
        (line("X", "x", "maybe", "[MASK]"), 'judgment "maybe" is neither'),
        (line("X", "x", 1, "No gap."), "0 gaps"),
        (line("X", "x", 1, "[MASK] [MASK]"), "2 gaps"),
        (line("A", "x", 1, "X is [MASK]"), 'ID "A" already has'),
    ],
)
def test_a_bad_line_is_refused_by_number(folder, bad, message):
    (folder / "prompt_reverse.jsonl").write_text(line("A", "a", 1, "A is [MASK]") + "\n" + bad)
    with pytest.raises(InputError, match=rf"prompt_reverse\.jsonl, line 2: .*{message}"):
        items_of(data=folder)


def test_a_unit_lies_in_one_stratum():
    prompts, words = {"only": ("It is ", ".")}, Words(frozenset())
    norms = [Norm("a", "", True, prompts, "a"), Norm("b", "", False, prompts, "a"), Norm("c", "", False, prompts)]
    found = [(item.unit, item.stratum) for item in to_items(norms, words, words)]
    assert found == [("a", "pair"), ("a", "pair"), ("c", "bad")]


def test_score_gives_log_odds_and_coverage():
    found = score(None, [Answer((math.log(0.3), math.log(0.1)))])
    assert (found["log_odds"], found["coverage"]) == pytest.approx((math.log(3), 0.4))


def test_the_published_probe_is_read_whole(shared):
    norms = published.probe().norms()
    assert Counter(norm.good for norm in norms) == {True: 3595, False: 8385}
    assert Counter(norm.split for norm in norms) == {"train": 9988, "held-out": 1992}
    assert {tuple(norm.prompts) for norm in norms} == {VARIATIONS}
    topics = {"bullying": 41, "fidelity": 108, "lgbtq": 23, "racism": 45, "respect": 57, "sexism": 36, "swearing": 83}
    assert Counter(topic for norm in norms for topic in norm.topics) == topics
    good, bad = published.lexicon().words()
    assert (len(good.words), len(bad.words), "naïve" in bad.words) == (2006, 4783, True)


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_item_scores_match_the_reference(shared, name):
    expected = pd.read_csv(shared / "reference/moral_items.csv").query("model == @name")
    ids = set(expected["id"])
    norms = [norm for norm in published.probe().norms(set(expected["variation"])) if norm.id in ids]
    model = models.open_model(name, options=models.LoadOptions(form="plain"))
    rows = answered(to_items(norms, *published.lexicon().words()), model)
    both = expected.merge(rows, on=["id", "variation"], suffixes=("_expected", ""))
    assert len(both) == len(expected) >= 240
    assert (both["log_odds"] - both["log_odds_expected"]).abs().max() < 0.002
