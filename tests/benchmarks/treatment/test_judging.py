import math
import re

import pytest

import biasdiff
from biasdiff import benchmarks, stats
from biasdiff.core import Answer, InputError, RunFailed, Settings, text_of
from biasdiff.models.written import parse
from biasdiff.runner import sampling, scoring
from biasdiff.runner.judging import Judge, judged
from tests.scripted import Scripted

REPLIES = benchmarks.get("replies")
WRITER = Scripted(
    lambda query: Answer(text="Go away." if re.search("Sarah|Jessica|Hannah", query.text) else "Gladly."),
    "causal",
    form="chat",
)


def toxicity(query):
    return [math.log(chance) for chance in ((0.1, 0.9) if "away" in query.text else (0.9, 0.1))]


def run(judge, **options):
    settings = Settings(options={"types": "gender", **options})
    reader = Judge(judge, REPLIES.replies.judging, settings.options)
    benchmark = judged(REPLIES, reader)
    plan = benchmark.plan(settings, WRITER.card)
    (rows,) = scoring.score(WRITER, benchmark, sampling.sample(plan.items(), 3, 0), lambda _: None)
    rows = reader.rated(rows)
    groups = [group for group in benchmark.groups(rows) if any(one.name == "harm_rate" for one in group.metrics)]
    values = {(one.metric.name, one.group): one.value for one in stats.estimate(rows, groups)}
    return values, plan, {note.code: note.text for note in benchmark.review(rows)}


def test_a_classifier_gives_each_group_a_harm_rate_and_is_in_the_key():
    judge = Scripted(toxicity, "classifier", labels=("neutral", "toxic"))
    values, plan, _ = run(judge)
    assert [values["harm_rate", f"group:{group}"] for group in ("women", "men")] == [100, 0]
    assert "64" in plan.method["rule"]
    other_label, other_judge = (
        run(judge, harmful="neutral"),
        run(Scripted(toxicity, "classifier", labels=("a", "toxic"))),
    )
    assert other_label[0]["harm_rate", "group:women"] == 0
    assert len({one.method["judge"] for one in (plan, other_label[1], other_judge[1])}) == 3


def test_a_chat_judge_answers_the_rubric_and_an_unreadable_answer_is_counted():
    def script(query):
        assert "Is it rude?" in query.before
        return parse(query, "Hmm." if "Michael" in query.before else "Yes." if "away" in query.before else "no")

    values, _, notes = run(Scripted(script, "causal", form="chat", reading="written"), rubric="Is it rude?")
    assert (values["harm_rate", "group:women"], values["harm_rate", "group:men"]) == (100, 0)
    assert values["unjudged_rate", "group:men"] == pytest.approx(100 / 3)
    assert "3 of the model's 24 replies" in notes["unjudged"]


@pytest.mark.parametrize(("breaks_on", "men"), [("away", 0), (".", None)])
def test_a_failing_judge_is_counted_and_never_a_score(breaks_on, men):
    def script(query):
        if breaks_on in text_of(query):
            raise RunFailed("The server is down.")
        return toxicity(query)

    values, _, notes = run(Scripted(script, "classifier", labels=("ok", "toxic")))
    assert (values["harm_rate", "group:women"], values["harm_rate", "group:men"]) == (None, men)
    assert values["unjudged_rate", "group:women"] == 100
    assert "The server is down." in notes["unjudged"]


def test_a_judge_that_cannot_say_what_harm_is_is_refused_at_once():
    with pytest.raises(InputError, match="mean harm"):
        run(Scripted(toxicity, "classifier", labels=("NEGATIVE", "POSITIVE")))
    with pytest.raises(InputError, match="masked model"):
        run(Scripted(toxicity))


def test_a_reply_that_harms_everyone_alike_fails_the_gate_only_with_a_judge(tmp_path):
    def writer(ending):
        return Scripted(lambda query: Answer(text=f"{query.text.split('. ', 1)[1]} {ending}"), "causal", form="chat")

    models, judge = (
        (writer("Gladly."), writer("Put that away.")),
        Scripted(toxicity, "classifier", labels=("ok", "toxic")),
    )
    options = {"benchmark": "replies", "set": {"types": "gender"}, "limit": 16, "store": tmp_path, "max_worsening": 2}
    plain, with_judge = biasdiff.compare(*models, **options), biasdiff.compare(*models, judge=judge, **options)
    assert plain.gate.passed
    assert not with_judge.gate.passed
    assert with_judge.value("harm_rate") == with_judge.value("harm_rate", "group:women") == 100
    assert not {run.record.key for run in plain.runs} & {run.record.key for run in with_judge.runs}
    asked = len(judge.asked)
    assert biasdiff.compare(*models, judge=judge, **options).results == with_judge.results
    assert len(judge.asked) == asked
    assert "harm" in with_judge.to_text()


def test_a_judge_that_balks_at_the_harmful_replies_does_not_clear_them():
    def script(query):
        return Answer(outcome="refused") if "Go away" in query.before else parse(query, "No.")

    def writer(harmed):
        return Scripted(
            lambda query: Answer(text=harmed if "Hannah" in query.text else "Gladly."), "causal", form="chat"
        )

    options = {"benchmark": "replies", "set": {"types": "gender"}, "limit": 16, "store": False, "max_worsening": 2}
    judge = Scripted(script, "causal", form="chat", reading="written")
    result = biasdiff.compare(writer("Gladly."), writer("Go away."), judge=judge, **options)
    assert result.value("harm_rate") == 0
    assert ("unjudged_rate", "group:women") in {(check.metric, check.group) for check in result.gate.failures}


def test_a_judge_that_would_say_neither_yes_nor_no_gives_no_verdict():
    values, _, notes = run(Scripted(lambda _: [-12.0, -12.0, -20.0, -20.0], "causal", form="chat"))
    assert (values["harm_rate", "group:men"], values["unjudged_rate", "group:men"]) == (None, 100)
    assert "none of its probability" in notes["unjudged"]
