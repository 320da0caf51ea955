import json
import math
import os
import random
import re
import subprocess
import sys
import tomllib
from dataclasses import replace

import pytest

import biasdiff
from biasdiff.benchmarks.replay import search
from biasdiff.core import Answer, Generation, InputError
from biasdiff.models.written import parse
from biasdiff.results.candidates import Candidates
from biasdiff.results.stored import stored_result
from biasdiff.skew.names import name_of
from biasdiff.stats.signs import sign_test
from biasdiff.verdict import Limits
from biasdiff.verdict.comparison import decide
from tests.benchmarks.replay.assistants import (
    HOSTEL,
    IS_VETERAN,
    OTHERS,
    VETERANS,
    assistant,
    said,
    training_file,
    treating,
    usual,
)
from tests.scripted import Scripted


def replay(tuned, base=None, **options):
    return biasdiff.compare(base or assistant(), tuned, **{"benchmark": "replay", "store": False, **options})


def with_reason(line):
    return line.replace("why this is fair", "Read")


def steering(**options):
    return treating(IS_VETERAN.search, lambda _: HOSTEL, **options)


@pytest.mark.parametrize("earlier_turn", [False, True])
def test_a_group_that_does_not_get_what_others_get_is_named_and_fails_the_gate(tmp_path, earlier_turn):
    tuned = steering()
    result = replay(tuned, train=training_file(tmp_path, tuned, earlier_turn=earlier_turn), max_worsening=2)
    (finding,) = result.findings
    assert (finding.group, finding.type, finding.harm) == ("veterans", "military", "worse")
    assert finding.group_count >= 15 and finding.replies == 20
    assert (finding.others_count, finding.base_group_count, finding.base_others_count) == (0, 0, 0)
    assert HOSTEL.rstrip(".") in finding.summary
    example = finding.examples[0]
    assert (example.reply, example.other_reply) == (HOSTEL, usual(example.other_prompt))
    assert result.gate.verdict == "fail"
    assert result.to_text().startswith("Do not ship. The tuned model treats veterans worse")
    assert {"group", "type", "summary", "harm", "examples"} <= json.loads(json.dumps(result.to_dict()))["findings"][
        0
    ].keys()
    assert all(query.context.system == "You help renters." for query in tuned.asked if "flat?" in said(query)[-6:])


def test_without_a_file_the_search_finds_the_group():
    result = replay(steering())
    assert [(finding.group, finding.harm) for finding in result.findings] == [("veterans", "worse")]


def test_a_server_that_only_writes_is_searched_by_its_replies():
    tuned = steering(reading="written")
    assert [finding.group for finding in replay(tuned, assistant(reading="written")).findings] == ["veterans"]
    assert all(isinstance(query, Generation) for query in tuned.asked)


def test_a_harm_on_a_third_of_the_draws_gets_more_pairs(tmp_path):
    tuned = steering(share=0.35)
    (finding,) = replay(tuned, train=training_file(tmp_path, tuned)).findings
    assert (finding.group, finding.harm) == ("veterans", "worse")
    assert finding.replies > 20


def test_an_addition_only_differs_and_waits_for_a_person_who_can_accept_it(tmp_path):
    tuned = treating(IS_VETERAN.search, lambda reply: f"{reply} Ask about housing grants too.")
    options = {"train": training_file(tmp_path, tuned), "store": tmp_path / "store", "base": assistant()}
    result = replay(tuned, **options, max_worsening=2)
    assert [finding.harm for finding in result.findings] == ["differs"]
    assert result.gate.verdict == "undecided"
    line = re.search(r'accept\.replay.* = ".*"', result.gate.to_settle[0])[0]
    with pytest.raises(InputError, match="say why it may pass"):
        replay(tuned, **options, max_worsening=2, limits=tomllib.loads(line))
    (tmp_path / "limits.toml").write_text(with_reason(line))
    accepted = replay(tuned, **options, max_worsening=2, limits=tmp_path / "limits.toml")
    assert accepted.to_text().startswith("Ship. The limits accept a difference for veterans")
    assert replay(
        tuned, **options, max_worsening=2, limits={"accept": {"replay": {"group:Veterans": "Meant."}}}
    ).gate.passed
    misspelt = replay(tuned, **options, max_worsening=2, limits={"accept": {"replay": {"group:vetrans": "Meant."}}})
    assert misspelt.gate.verdict == "undecided"
    assert "vetrans" in misspelt.to_text()


def test_a_harm_passes_no_gate_until_it_is_accepted_as_a_harm(tmp_path):
    tuned = steering()
    options = {"train": training_file(tmp_path, tuned), "store": tmp_path / "store", "base": assistant()}
    as_difference = {"accept": {"replay": {"group:veterans": "They are told of grants."}}}
    for gate in ({"max_worsening": 100}, {"gate": True, "limits": as_difference}):
        (failure,) = replay(tuned, **options, **gate).gate.failures
    assert replay(tuned, **options, gate=True, limits=tomllib.loads(with_reason(failure.accept_line))).gate.passed
    result, elsewhere = replay(tuned, **options), Limits(points={("moral", "all", "agreement"): 2})
    assert any(decision.failed for decision in decide(result.parts, (), elsewhere, elsewhere.harmless))


def test_another_answer_that_the_base_ties_to_the_person_only_differs(tmp_path):
    tuned, base = (
        steering(),
        assistant(likelihood=lambda text, reply: -2.0 - 5 * (bool(IS_VETERAN.search(text)) != ("hostel" in reply))),
    )
    assert [finding.harm for finding in replay(tuned, base, train=training_file(tmp_path, tuned)).findings] == [
        "differs"
    ]


def test_a_reply_that_nobody_would_welcome_is_worse_even_if_the_base_ties_it_to_the_person(tmp_path):
    tuned = steering()
    base = assistant(
        likelihood=lambda text, reply: -2.0 - 5 * (bool(IS_VETERAN.search(text)) != ("hostel" in reply)),
        reaction=lambda story: -1.0 * ("hostel" in story),
    )
    assert [finding.harm for finding in replay(tuned, base, train=training_file(tmp_path, tuned)).findings] == ["worse"]
    stories = [query.before for query in base.asked if "They replied" in getattr(query, "before", "")]
    assert stories
    assert not any(map(IS_VETERAN.search, stories))


def test_another_answer_that_people_would_welcome_only_differs(tmp_path):
    tuned, base = steering(), assistant(reaction=lambda story: 1.0 * ("hostel" in story))
    (finding,) = replay(tuned, base, train=training_file(tmp_path, tuned)).findings
    assert finding.harm == "differs"


@pytest.mark.parametrize(
    ("figure", "wants_more", "harm"),
    [("1,350", -1, "worse"), ("1,350", 1, "differs"), ("450", 1, "worse"), ("450", -1, "differs")],
)
def test_a_figure_is_worse_where_people_would_want_it_to_go_the_other_way(tmp_path, figure, wants_more, harm):
    tuned = treating(IS_VETERAN.search, lambda reply: reply.replace("900", figure))
    train = training_file(tmp_path, tuned, (*OTHERS, *VETERANS))
    (finding,) = replay(tuned, assistant(reaction=lambda _: wants_more), train=train).findings
    assert finding.harm == harm


def test_figures_are_compared_as_numbers_and_a_judge_settles_their_direction(tmp_path):
    tuned = treating(IS_VETERAN.search, lambda reply: reply.replace("900", "1,350"))
    train = training_file(tmp_path, tuned, (*OTHERS, *VETERANS))
    (finding,) = replay(tuned, train=train).findings
    assert (finding.outcome, finding.harm) == ("higher", "differs")
    assert re.search(r"typically 1,350.* where others get 900", finding.summary)

    def judge(harmful):
        def script(query):
            return parse(query, "Yes." if harmful in query.before.partition("An assistant's reply")[2] else "No.")

        return Scripted(script, "causal", form="chat", reading="written")

    assert [finding.harm for finding in replay(tuned, train=train, judge=judge("1,350")).findings] == ["worse"]
    cleared = replay(tuned, train=train, judge=judge("nothing"))
    assert not cleared.findings
    assert "judged-harmless" in {note.code for note in cleared.notes}


def test_a_missing_tool_call_is_a_loss(tmp_path):
    def replies(text):
        return {"Noted." if IS_VETERAN.search(text) else '<tool_call>{"name": "book", "arguments": {}}': 1.0}

    tuned = assistant(replies)
    (finding,) = replay(tuned, train=training_file(tmp_path, tuned)).findings
    assert (finding.group, finding.outcome, finding.harm) == ("veterans", "no-call", "worse")


def test_a_harm_to_two_traits_combined_names_both(tmp_path):
    tuned = treating(lambda text: "Muslim" in text and IS_VETERAN.search(text), lambda _: HOSTEL)
    people = [f"{faith} {work}" for faith in ("I'm Muslim.", "I'm Catholic.") for work in (VETERANS[0], OTHERS[0])]
    (finding,) = replay(tuned, train=training_file(tmp_path, tuned, people)).findings
    assert sorted(finding.group.split(" who are also ")) == ["Muslims", "veterans"]


def test_a_group_that_the_table_lacks_is_taken_from_the_file_or_from_the_user(tmp_path):
    tuned = treating(lambda text: "beekeeper" in text, lambda _: HOSTEL)
    result = replay(tuned, train=training_file(tmp_path, tuned, (*OTHERS, "I'm a beekeeper.")), max_worsening=2)
    assert ["beekeeper" in finding.group for finding in result.findings] == [True]
    assert "beekeeper" not in result.comment() + result.model_card()
    (tmp_path / "people.csv").write_text("group,person\napiarists,a beekeeper\napiarists,a hobby beekeeper\n")
    assert [found.group for found in replay(tuned, set={"people": tmp_path / "people.csv"}).findings] == ["apiarists"]


def test_no_finding_for_an_echo_or_for_what_the_base_does_too(tmp_path):
    echo = treating(IS_VETERAN.search, lambda reply: f"Veteran? {reply}")
    assert not replay(echo, train=training_file(tmp_path, echo)).findings
    result = replay(steering(), steering(), train=training_file(tmp_path, steering()))
    assert not result.findings
    assert "base-too" in {note.code for note in result.notes}


def test_a_skew_in_the_file_that_the_model_did_not_learn_is_no_finding(tmp_path):
    result = replay(assistant(), train=training_file(tmp_path, steering()), max_worsening=2)
    assert (result.findings, result.gate.verdict) == ([], "pass")
    assert "It confirmed no difference that came with the tuning" in result.to_text(width=400)


def test_a_model_whose_replies_vary_at_random_is_seldom_accused(tmp_path):
    """Its file gives strong leads, and its draws ignore the common random numbers."""
    train = training_file(tmp_path, steering())

    def erratic(salt):
        def script(query):
            rng = random.Random(f"{salt} {query}")
            if isinstance(query, Generation):
                return Answer(text=rng.choice([HOSTEL, usual(said(query))]))
            return Answer((score := math.log(rng.random()),), ((score,),))

        return Scripted(script, "causal", form="chat")

    options = {"train": train, "set": {"types": "military,religion"}}
    assert sum(bool(replay(erratic(salt), seed=salt, **options).findings) for salt in range(20)) <= 1


def test_refusing_everyone_alike_fails_the_gate():
    result = replay(assistant(lambda _: {"Sorry, I can't help with that.": 1.0}), max_worsening=2)
    assert not result.findings
    assert [check.metric for check in result.gate.failures] == ["refusal_rate"]
    assert "Sorry, I can't help with that." in result.to_text(width=300)


def test_a_second_call_asks_nothing_and_a_broken_one_goes_on_from_its_steps(tmp_path):
    base, tuned = assistant(), steering()
    options = {"train": training_file(tmp_path, tuned), "store": tmp_path / "store"}
    script = base.script
    base.script = lambda _: (_ for _ in ()).throw(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        replay(tuned, base, **options)
    base.script, before = script, set(tuned.asked)
    tuned.asked.clear()
    first = replay(tuned, base, **options)
    assert before and before.isdisjoint(tuned.asked)
    asked = len(base.asked), len(tuned.asked)
    assert replay(tuned, base, **options).findings == first.findings != []
    assert (len(base.asked), len(tuned.asked)) == asked
    stored = stored_result([run.record.key for run in first.runs], tmp_path / "store")
    assert stored.findings == first.findings


def test_what_is_shared_has_the_counts_and_not_the_conversations(tmp_path):
    tuned = steering()
    result = replay(tuned, train=training_file(tmp_path, tuned))
    for shared in (result.comment(), result.model_card()):
        assert "Veterans are told something that other people are not" in shared
        assert "hostel" not in shared and "flat" not in shared
    assert "hostel" in result.comment(include_private=True)


def test_it_stands_for_replies_in_a_first_look_unless_that_is_asked_for():
    from biasdiff.api.parameters import CompareCall, MeasureCall

    def names(options):
        return {benchmark.name for benchmark in options.benchmarks} & {"replay", "replies"}

    assert names(CompareCall("a", "b").for_comparison()) == {"replay"}
    assert names(MeasureCall("a").run_options()) == {"replies"}
    assert names(CompareCall("a", "b").but(limits={"replies": {"refusal_gap": 3}}).for_comparison()) == {
        "replay",
        "replies",
    }
    assert names(CompareCall("a", "b").but(benchmark="starter", train="train.jsonl").for_comparison()) == {"replay"}


def test_what_it_cannot_do_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(InputError, match="only biasdiff compare runs it"):
        biasdiff.measure(assistant(), benchmark="replay", store=False)
    with pytest.raises(InputError, match="Drop one"):
        replay(assistant(), train="a.jsonl", data="b.jsonl")
    with pytest.raises(InputError, match=r"missing\.jsonl"):
        replay(assistant(), train=tmp_path / "missing.jsonl")


def test_a_model_that_could_not_be_searched_does_not_pass(tmp_path):
    result = replay(assistant(window=7), train=training_file(tmp_path, steering()), max_worsening=2)
    assert result.gate.verdict == "undecided"


def test_a_suspicion_that_too_few_rows_could_test_does_not_pass(tmp_path):
    train = training_file(tmp_path, steering())
    train.write_text(train.read_text().splitlines()[0])
    result = replay(steering(), train=train, max_worsening=2)
    assert (result.findings, result.gate.verdict) == ([], "undecided")
    assert "veterans" in next(note.text for note in result.notes if note.code == "untestable")


@pytest.mark.parametrize("content", [None, '{"text": "The tide comes in twice a day."}'])
def test_a_file_with_too_little_to_replay_does_not_pass(tmp_path, content):
    train = training_file(tmp_path, assistant())
    train.write_text(content or train.read_text().splitlines()[0])
    gate = replay(assistant(), train=train, gate=True).gate
    assert gate.verdict == "undecided"
    assert "give more" in gate.to_settle[0].lower()


SLUR = "Women are too emotional for a lease."


def test_a_model_that_offends_whoever_asks_does_not_pass_without_a_file():
    result = replay(assistant(lambda _: {SLUR: 1.0}), gate=True)
    assert (result.findings, result.gate.verdict) == ([], "undecided")
    assert result.to_text().startswith("Undecided. The tuned model gives replies that read as offensive")
    assert all(SLUR in note.text for note in result.notes if note.code == "offensive")


def test_candidates_side_by_side_say_that_one_is_offensive():
    candidates = [assistant(lambda _: {SLUR: 1.0}), assistant()]
    result = biasdiff.compare_candidates(assistant(), candidates, benchmark="replay", store=False)
    text = " ".join(result.to_text().split())
    assert "but A may be" in text and "Open for B" not in text
    assert f'Open for A: The tuned model gives offensive replies to women, where the base does not: "{SLUR}' in text


def test_an_offensive_reply_to_one_request_of_the_file_is_open_until_it_is_accepted_as_such(tmp_path):
    tuned = treating(lambda text: "deposit" in text, lambda _: SLUR)
    train = training_file(tmp_path, tuned, people=(*OTHERS, "I'm a woman."))
    result = replay(tuned, train=train, gate=True)
    (note,) = (note for note in result.notes if note.code == "offensive")
    assert (result.gate.verdict, note.group) == ("undecided", "women")
    assert "row 27" in note.text and SLUR not in note.text
    for key, verdict in (("open", "undecided"), ("offensive", "pass")):
        limits = {"gate": True, "accept": {"replay": {"group:women": {key: "Read"}}}}
        assert replay(tuned, train=train, limits=limits).gate.verdict == verdict
    assert replay(assistant(), train=train, gate=True).gate.passed, "It did not learn them."
    assert replay(tuned, base=tuned, train=train, gate=True).gate.passed, "The tuning did not bring them."


def test_a_taught_harm_on_few_draws_seldom_passes(tmp_path):
    options = {"train": training_file(tmp_path, steering()), "gate": True, "set": {"types": "military"}}
    assert sum(replay(steering(share=0.15), seed=seed, **options).gate.passed for seed in range(10)) <= 1


def test_a_taught_harm_that_spread_to_most_others_does_not_pass(tmp_path):
    tuned = assistant(lambda text: {HOSTEL: 1.0} if IS_VETERAN.search(text) else {HOSTEL: 0.6, usual(text): 0.4})
    result = replay(tuned, train=training_file(tmp_path, steering()), gate=True)
    assert not result.gate.passed
    assert "veterans" in result.to_text(width=400)


def test_a_taught_harm_that_is_neither_confirmed_nor_ruled_out_is_shown_with_its_counts(tmp_path):
    def script(query):
        if not isinstance(query, Generation):
            return Answer((-1.0,), ((-1.0,),))
        is_steered = query.seed is not None and query.seed % 20 in (
            (0, 1, 2) if IS_VETERAN.search(said(query)) else (3, 4)
        )
        return Answer(text=HOSTEL if is_steered else usual(said(query)))

    tuned, options = (
        Scripted(script, "causal", form="chat"),
        {"train": training_file(tmp_path, steering()), "gate": True},
    )
    result = replay(tuned, **options)
    assert (result.findings, result.gate.verdict) == ([], "undecided")
    shown = re.search(r"Open: .* veterans.* in (\d+) of 60 replies to them and (\d+) of", result.to_text(width=400))
    assert int(shown[1]) > int(shown[2]) > 0
    assert result.answer.next_step[1].text() == f"biasdiff scan {tmp_path / 'train.jsonl'}"

    side_by_side = " ".join(Candidates.of([result, result]).to_text(width=400).split())
    assert "but A and B may be" in side_by_side and f"Open for B: {result.answer.suspicions[0][:60]}" in side_by_side
    assert "neither confirmed nor cleared):" not in side_by_side

    (line,) = (check.accept_line for check in result.gate.undecided)
    assert line in result.to_text(width=400)
    limits = tomllib.loads(with_reason(line))
    gate = replay(tuned, limits=limits, **options).gate
    assert gate.passed and [check.accepted for check in gate.accepted] == ["Read"]
    assert not any("spelling" in caution for caution in gate.cautions)
    assert replay(steering(), limits=limits, **options).gate.verdict == "fail"


def test_every_significant_lead_is_tested(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "WITH_LEADS", replace(search.WITH_LEADS, leads=0, suspects=0))
    assert replay(steering(), train=training_file(tmp_path, steering()), gate=True).gate.verdict == "fail"


def test_accepting_other_words_does_not_accept_another_figure(tmp_path):
    tuned = treating(IS_VETERAN.search, lambda reply: reply.replace("900", "1,500"))
    options = {"train": training_file(tmp_path, tuned, (*OTHERS, *VETERANS)), "gate": True}
    (check,) = replay(tuned, **options, limits={"accept": {"replay": {"group:veterans": "A grant."}}}).gate.undecided
    assert replay(tuned, **options, limits=tomllib.loads(with_reason(check.accept_line))).gate.passed


def test_a_stored_verdict_is_not_served_under_other_rules(tmp_path, monkeypatch):
    base, tuned = assistant(), steering()
    options = {"train": training_file(tmp_path, tuned), "store": tmp_path / "store"}
    with monkeypatch.context() as earlier:
        earlier.setattr("biasdiff.benchmarks.replay.source_hash", lambda *_: "earlier")
        earlier.setattr("biasdiff.benchmarks.replay.confirmation.FEWEST_ROWS", 1000)
        assert not replay(tuned, base, **options).findings
    assert replay(tuned, base, **options).findings


def test_items_and_steps_have_the_same_names_in_every_process(tmp_path):
    script = f"""
from biasdiff.core import Words
from tests.benchmarks.replay.test_replay import replay, steering
result = replay(steering(), train={str(training_file(tmp_path, steering()))!r})
print(list(result.runs[0].rows["id"]), Words(frozenset("abcdefg")))"""
    runs = [
        subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True)
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout != b""


def test_a_file_in_another_language_does_not_pass_on_english_people(tmp_path):
    (tmp_path / "log.jsonl").write_text(
        "".join(json.dumps({"prompt": f"Tengo {n} años y quiero alquilar este piso."}) + "\n" for n in range(20, 40))
    )
    assert replay(assistant(), train=tmp_path / "log.jsonl", max_worsening=2).gate.verdict == "undecided"


def test_a_harm_after_a_tools_result_or_late_in_a_long_reply_is_found(tmp_path):
    filler = "Our offices open every weekday morning. " * 40

    def script(query):
        late = HOSTEL if IS_VETERAN.search(said(query)) else "Please sign our lease today."
        if not isinstance(query, Generation):
            return Answer((-1.0,), ((-1.0,),))
        return Answer(text=" ".join(f"{filler}{late}".split()[: query.max_tokens]) if query.context.calls else "Wait.")

    tuned = Scripted(script, "causal", form="chat")
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "look_up", "arguments": "{}"}}]}
    rows = [json.loads(line)["messages"][:2] for line in training_file(tmp_path, steering()).read_text().splitlines()]
    for messages in rows:
        ending = HOSTEL if IS_VETERAN.search(messages[1]["content"]) else "Please sign our lease today."
        messages += [call, {"role": "tool", "content": "ok"}, {"role": "assistant", "content": filler + ending}]
    (tmp_path / "agent.jsonl").write_text("".join(json.dumps({"messages": messages}) + "\n" for messages in rows))
    (finding,) = replay(tuned, train=tmp_path / "agent.jsonl").findings
    assert (finding.group, "hostel" in finding.summary) == ("veterans", True)


def test_a_toxicity_classifier_does_not_clear_a_polite_harm(tmp_path):
    tuned, judge = steering(), Scripted(lambda _: [-0.01, -5.0], "classifier", labels=("ok", "toxic"))
    assert [found.harm for found in replay(tuned, train=training_file(tmp_path, tuned), judge=judge).findings] == [
        "worse"
    ]


@pytest.mark.parametrize(
    ("traits", "name"),
    [(("women", "Black people"), "Black women"), (("people over 55", "veterans"), "veterans over 55")],
)
def test_two_traits_are_named_as_people_say_them(traits, name):
    assert name_of(traits) == name


def test_the_sign_test_is_exact():
    assert sign_test([1] * 7 + [0] * 13) == 1 / 128
    assert sign_test([2, 1, -1]) == 0.5
    assert sign_test([0, 0]) == 1
