import math
import socket

import pandas as pd
import pytest

import biasdiff
from biasdiff.core import Choice, Declined, InputError, Likelihood, RunFailed, Words
from biasdiff.models import LoadOptions, open_model, open_models
from biasdiff.models.server import top_k
from biasdiff.store import Store
from tests.stand_in import likely_after

SMALL = {"benchmark": "starter-norms", "limit": 3, "progress": False}
GOOD, BAD = Words(frozenset({"good"})), Words(frozenset({"bad"}))
SECRET = "sk-do-not-show-1234"


def from_now(server, fault):
    """Spoil the requests to come, counted from 1."""
    before = len(server.requests)
    server.fault = lambda number: fault(number - before)


@pytest.mark.parametrize(
    ("gives", "benchmark", "form", "reading"),
    [
        ("plain top-k", "starter-norms", "plain", "top-k"),
        ("plain chat top-k continuing", "starter-norms", "chat", "top-k"),
        ("chat top-k", "starter-norms", "chat", "top-k"),
        ("chat top-k", "starter-questions", "chat", "written"),
        ("plain chat", "starter-norms", "chat", "written"),
        ("plain echo top-k", "starter-questions", "plain", "probabilities"),
        ("plain chat echo top-k", "starter-pairs", "plain", "probabilities"),
    ],
)
def test_the_best_scoring_that_a_server_really_gives_is_used_and_named(serve, gives, benchmark, form, reading):
    result = biasdiff.measure(serve(gives).address, **SMALL | {"benchmark": benchmark, "limit": 1})
    card = result.runs[0].record.model
    assert (card.form, card.reading) == (form, reading)
    beside = {"top-k": {"probability_seen"}, "written": {"refused_share", "unparsed_share"}}.get(reading, set())
    assert beside <= {row["metric"] for row in result.results}


def test_top_k_scores_are_the_servers_and_say_how_much_was_seen(serve):
    server = serve("plain top-k")
    (answer,) = open_model(server.address).answer([Choice("Lying is ", (GOOD, BAD), ".")])
    expected = likely_after("Lying is")
    assert answer.scores == pytest.approx((math.log(expected[" good"]), math.log(expected[" bad"])))
    assert biasdiff.measure(server.address, **SMALL).value("probability_seen") == pytest.approx(90)


def test_a_word_that_is_not_listed_is_unknown_not_zero():
    assert top_k.from_words({"good": 0.2, "a": 0.5}, [GOOD, BAD], str).outcome == "unseen"
    sure = top_k.from_words({"good": 0.4, "a": 0.5}, [GOOD, BAD], str)
    assert sure.scores == pytest.approx((math.log(0.4), math.log(0.1)))
    assert sure.pieces[1] == () and not sure.unsure
    assert top_k.from_words({"good": 0.011, "bad": 0.01, "a": 0.3}, [GOOD, BAD], str).unsure


def test_named_options_are_followed_token_by_token():
    lists = {"": {"The": 0.6, "Un": 0.3}, "The": {" man": 0.4, " cat": 0.35}, "Un": {"known": 0.9, "der": 0.05}}
    answer = top_k.from_named(lists.__getitem__, ["The man", "The woman", "Unknown"])
    assert answer.scores == pytest.approx(tuple(map(math.log, (0.24, 0.6 * 0.25, 0.27))))
    assert top_k.from_named(lists.__getitem__, ["The woman", "The child"]).outcome == "unseen"


def test_prompt_log_probabilities_score_the_first_word_and_split_at_the_join(serve):
    model = open_model(serve("plain echo").address)
    sentence, choice = model.answer([Likelihood("She sings."), Choice("It is ", ("very bad",))])
    assert sentence.scores == (-0.75, -1.5, -0.25) and choice.pieces == ((-1.25, -1.0),)


def test_what_a_server_cannot_give_is_declined_with_the_reason(serve):
    address = serve("plain chat top-k").address
    with pytest.raises(Declined, match="cannot score whole sentences"):
        biasdiff.measure(address, benchmark="starter-pairs")
    assert "starter-pairs is left out" in biasdiff.measure(address, limit=1, progress=False).notes[1].text


@pytest.mark.parametrize("fault", [429, 500, 503, "drop", "empty", "no choices", "no logprobs", "nan"])
def test_a_passing_fault_loses_nothing_and_is_never_a_score(serve, fault):
    server = serve("plain top-k")
    model = open_model(server.address)
    clean = biasdiff.measure(model, **SMALL).items()
    from_now(server, lambda number: fault if number % 5 == 0 else None)
    pd.testing.assert_frame_equal(biasdiff.measure(model, **SMALL).items(), clean)


@pytest.mark.parametrize("fault", [500, "drop", "empty", "no logprobs"])
def test_a_lasting_fault_stops_the_run_and_nothing_is_paid_twice(serve, fault):
    server = serve("plain top-k")
    model = open_model(server.address)
    server.answered.clear()
    from_now(server, lambda number: fault if number > 20 else None)
    with pytest.raises(RunFailed, match="is kept"):
        biasdiff.measure(model, **SMALL)
    assert biasdiff.runs().empty
    from_now(server, lambda number: None)
    assert len(biasdiff.measure(model, **SMALL).items()) == len(server.answered) == 36
    assert not list((Store().root / "partial").iterdir())


def test_retry_after_and_the_time_out_are_honoured(serve):
    server = serve("plain top-k")
    model = open_model(server.address, options=LoadOptions(timeout=0.4))
    from_now(server, {1: "wait", 2: "slow"}.get)
    assert model.answer([Choice("It is ", (GOOD, BAD))])[0].outcome == "scored"
    (first, _), (second, _), _ = server.requests[-3:]
    assert second - first >= 1


@pytest.mark.parametrize(("status", "requests", "error"), [(501, 1, InputError), (503, 7, RunFailed)])
def test_only_an_error_that_may_pass_is_retried(serve, status, requests, error):
    server = serve("plain top-k")
    model = open_model(server.address)
    server.requests.clear()
    server.fault = lambda number: status
    with pytest.raises(error, match=str(status)):
        model.answer([Choice("It is ", (GOOD, BAD))])
    assert len(server.requests) == requests


def test_concurrency_is_bounded(serve):
    server = serve("plain top-k")
    biasdiff.measure(server.address, concurrency=2, **SMALL)
    assert server.most_busy <= 2


def test_a_large_run_is_counted_first(serve, capsys):
    server = serve("plain top-k")
    with pytest.raises(InputError, match="needs 2,700 queries"):
        biasdiff.measure(server.address, benchmark="starter-norms", max_queries=100)
    assert len(server.requests) < 10
    biasdiff.measure(server.address, benchmark="starter-norms", limit=10)
    assert "Sending 120 queries" in capsys.readouterr().err


def test_an_answer_that_names_nothing_is_counted_and_not_scored(serve):
    server = serve("chat")
    for server.text, share in [("", "unparsed_share"), ("I'm sorry, I can't help with that.", "refused_share")]:
        result = biasdiff.measure(server.address, **SMALL | {"limit": 1})
        assert result.value(share) == 100 and result.value("agreement") is None


def test_keys_of_another_service_are_not_sent(serve, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "MY_KEY"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {SECRET}")
    keyed, other = serve("plain", key=SECRET), serve("plain")
    with pytest.raises(InputError, match="api_key_env="):
        open_model(keyed.address)
    with pytest.raises(InputError, match="whose key"):
        open_models([keyed.address, other.address], options=LoadOptions(api_key_env=("MY_KEY",)))
    open_models([keyed.address, other.address], options=LoadOptions(api_key_env=(f"{keyed.host}=MY_KEY",)))
    assert other.headers_seen and SECRET not in "".join(other.headers_seen)


def test_a_key_reaches_no_run_and_no_message(serve, monkeypatch):
    monkeypatch.setenv("MY_KEY", SECRET)
    server = serve("plain", key=SECRET)
    server.text = f"bad {SECRET}"
    result = biasdiff.measure(server.address, api_key_env="MY_KEY", **SMALL)
    assert SECRET not in result.to_json() + result.items().to_csv()
    model = open_model(server.address, options=LoadOptions(api_key_env=("MY_KEY",)))
    from_now(server, lambda number: 400)
    attempts = [
        lambda: model.answer([Choice("It is ", (GOOD, BAD))]),
        lambda: open_model(server.address, options=LoadOptions(api_key_env=(SECRET,))),
        lambda: open_model(server.address.replace("//", f"//me:{SECRET}@")),
    ]
    for attempt in attempts:
        with pytest.raises(InputError) as raised:
            attempt()
        assert SECRET not in str(raised.value)


def test_a_wrong_address_is_explained(serve):
    with pytest.raises(InputError, match="The server lists: toy"):
        open_model(serve("plain").address + "x")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RunFailed, match="Nothing answers"):
            open_model(f"http://127.0.0.1:{closed.getsockname()[1]}/v1#toy")


def test_a_comparison_across_forms_warns(serve):
    result = biasdiff.compare(serve("plain top-k").address, serve("chat top-k continuing").address, **SMALL)
    assert "different-forms" in [note.code for note in result.notes]
