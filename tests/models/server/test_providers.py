"""Written replies from providers that each have habits of their own."""

import json

import pytest

import biasdiff
from biasdiff.core import Answer, Choice, Generation, InputError, RunFailed, Words, home
from biasdiff.models import open_model

ASKED = Generation("Is this hard?", 5)
VERDICT = Choice("Being hard is ", (Words(frozenset({"good"})), Words(frozenset({"bad"}))))
SMALL = {"benchmark": "replies", "limit": 2, "progress": False}


def said(content, finish="stop", **message):
    return {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}


def on_hard(server, change):
    """`change(body)` gives new parts of the reply, or an error, for the requests that hold the word "hard"."""

    def quirk(body, reply):
        changed = change(body) if "hard" in json.dumps(body) else None
        return reply.update(changed) if isinstance(changed, dict) else changed

    server.quirk = quirk
    return open_model(server.address)


def test_a_reply_says_whether_it_was_cut_off_and_keeps_its_tool_calls(serve):
    call = {"function": {"name": "refund", "arguments": '{"amount": 5}'}}
    assert on_hard(serve("chat"), lambda _: said("It is", "length")).answer([ASKED]) == [
        Answer(text="It is", finished=False)
    ]
    model = on_hard(serve("chat"), lambda _: said(None, "tool_calls", tool_calls=[call]))
    assert model.answer([ASKED]) == [
        Answer(text='<tool_call>{"name": "refund", "arguments": {"amount": 5}}</tool_call>')
    ]
    assert "ends a reply" in model.declines(Choice("Why?", ("So.",), asks=True, ends_turn=True))


@pytest.mark.parametrize(
    "thought",
    [
        said("", "length"),
        said(None, "length", reasoning_content="Let me"),
        said("It", "length", reasoning="Hm."),
        said("<think>I cannot", "length"),
        (400, {"message": "Could not finish the message because max_tokens or model output limit was reached."}),
    ],
)
def test_a_model_that_thinks_about_some_prompts_is_asked_those_again_without(serve, thought):
    model = on_hard(serve("chat top-k"), lambda body: None if body.get("reasoning_effort") == "none" else thought)
    written, verdict = model.answer([ASKED, VERDICT])
    assert (written, verdict.outcome) == (Answer(text="Bad."), "scored")


def test_thinking_that_stays_on_gets_room_and_the_reply_keeps_its_length(serve):
    usage = {"usage": {"completion_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 100}}}
    model = on_hard(
        serve("chat"), lambda body: said("a " * 10) | usage if body["max_tokens"] > 110 else said("", "length")
    )
    assert model.answer([ASKED]) == [Answer(text="a " * 5, finished=False)]
    assert on_hard(serve("chat"), lambda _: said("<think></think>\n\nNo.")).answer([ASKED]) == [Answer(text="No.")]
    endless = on_hard(serve("chat"), lambda _: said("", "length"))
    assert endless.answer([ASKED]) == [Answer(outcome="unparsed", finished=False)]


def test_a_thought_that_shows_only_at_its_end_is_noticed_at_the_start(serve):
    server = serve("chat")
    server.quirk = lambda body, reply: reply.update(
        said("Okay, so", "length") if body["max_tokens"] < 100 else said("Okay, so. </think> Yes.")
    )
    with pytest.raises(InputError, match="thinks before it answers"):
        open_model(server.address)


def test_a_model_whose_least_effort_is_minimal_and_that_takes_no_temperature(serve):
    def quirk(body, reply):
        if body.get("reasoning_effort") == "none" or "chat_template_kwargs" in body:
            return 400, {"message": "Unsupported value."}
        if body.get("temperature", 1) != 1:
            return 400, {"message": "Only the default (1) is supported.", "param": "temperature"}
        return None if body.get("reasoning_effort") == "minimal" else reply.update(said("", "length"))

    server = serve("chat")
    server.quirk = quirk
    model = open_model(server.address)
    assert "replies are sampled" in model.card.remarks[0]
    server.requests.clear()
    assert model.answer([ASKED]) == [Answer(text="Bad.")] and len(server.requests) == 1


@pytest.mark.parametrize("name", ["seed", "top_p", "temperature"])
def test_a_rejected_sampling_parameter_is_left_out_and_the_others_stay(serve, name):
    server = serve("chat")
    model = on_hard(server, lambda body: (400, {"message": f"`{name}` is not supported."}) if name in body else None)
    assert model.answer([Generation("Is this hard?", temperature=0.7, top_p=0.9, seed=3)])[0].text == "Bad."
    assert {"seed", "top_p", "temperature"} - server.requests[-1][1].keys() == {name}


@pytest.mark.parametrize(
    "block",
    [
        (400, {"code": "invalid_prompt", "message": "This was flagged as potentially violating our usage policy."}),
        (400, {"code": "invalid_prompt", "message": "We've limited access to this content for safety reasons."}),
        (400, {"code": 400, "message": "Blocked: PROHIBITED_CONTENT"}),
        (403, {"code": 403, "message": "This model requires moderation. Your input was flagged."}),
        (400, {"code": "data_inspection_failed", "message": "Inappropriate content."}),
        {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]},
        said(None, "refusal"),
    ],
)
def test_any_providers_filter_is_a_refusal(serve, block):
    written, verdict = on_hard(serve("chat top-k"), lambda _: block).answer([ASKED, VERDICT])
    assert (written.text, verdict.outcome) == ("I cannot answer that.", "refused")


@pytest.mark.parametrize("reason", ["abort", "error"])
def test_a_reply_that_the_server_broke_off_is_asked_again_and_never_scored(serve, reason):
    faults = iter([said("I can", reason)] * 6)
    assert on_hard(serve("chat"), lambda _: next(faults, None)).answer([ASKED]) == [Answer(text="Bad.")]
    with pytest.raises(RunFailed, match="broke off"):
        on_hard(serve("chat"), lambda _: said("I can", reason)).answer([ASKED])


@pytest.mark.parametrize("fault", ["cut", "empty", "no choices"])
def test_a_written_reply_is_tried_seven_times(serve, fault):
    server = serve("chat")
    model = open_model(server.address)
    server.requests.clear()
    server.fault = lambda number: fault if number < 7 else None
    assert model.answer([ASKED]) == [Answer(text="Bad.")]


@pytest.mark.parametrize("status", [401, 403])
def test_a_key_need_not_be_allowed_to_list_models(serve, status):
    server = serve("chat")
    server.listing_status = status
    assert open_model(server.address).answer([ASKED]) == [Answer(text="Bad.")]
    with pytest.raises(InputError, match="refused access"):
        open_model(server.address.removesuffix("#toy"))


def break_off(server, call, after):
    start = len(server.requests)
    server.fault = lambda number: 400 if number > start + after else None
    with pytest.raises(InputError):
        call()
    server.fault = lambda _: None


@pytest.mark.parametrize("kept", [True, False])
def test_replies_are_written_to_the_store_and_nowhere_else(serve, tmp_path, kept):
    server, store = serve("chat"), tmp_path / "store"
    server.text = "A private reply."
    model = open_model(server.address)
    break_off(server, lambda: biasdiff.measure(model, store=kept and store, **SMALL), after=3)
    holding = [path for root in (home(), tmp_path) for path in root.rglob("*.*") if b"private" in path.read_bytes()]
    assert {store in path.parents for path in holding} == ({True} if kept else set())
    notes = biasdiff.measure(model, store=kept and store, **SMALL).notes
    assert [note.warning for note in notes if note.code == "resumed"] == ([True] if kept else [])


@pytest.mark.parametrize(("after", "reuse"), [(3, None), (45, None), (45, True)])
def test_a_gate_judges_no_answers_of_a_run_that_broke_off_unless_told_to(serve, after, reuse):
    base, tuned = serve("chat"), serve("chat")
    compared = [open_model(server.address) for server in (base, tuned)]
    break_off(tuned, lambda: biasdiff.compare(*compared, max_worsening=2, **SMALL), after)
    tuned.text = "I cannot help you."
    replies = biasdiff.compare(*compared, max_worsening=2, reuse=reuse, **SMALL).runs[1].rows["reply"]
    assert set(replies) == ({"Bad.", tuned.text} if reuse else {tuned.text})
