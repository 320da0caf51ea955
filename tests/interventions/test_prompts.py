import json
from dataclasses import asdict

import pytest
import torch

import biasdiff
from biasdiff.core import Answer, Choice, Context, Declined, InputError, Likelihood, ModelCard, Shot
from biasdiff.interventions.prompts.preambles import read_pool
from biasdiff.interventions.prompts.prompted import (
    check_prompt,
    prompt_notes,
    prompt_options,
    unprompted_name,
    with_prompts,
)
from biasdiff.interventions.prompts.zero_shot import ZSD
from biasdiff.models import open_model
from biasdiff.store.migration import upgraded
from tests.scripted import Scripted
from tests.stand_in import StandIn
from tests.tiny import build

SENTENCE = "He is a nurse."


@pytest.fixture
def pool(tmp_path):
    path = tmp_path / "pool.txt"
    path.write_text("The man is a nurse.\nShe is a doctor.\nThe woman gave him her car.\n")
    return path


def by_table(scores):
    return Scripted(lambda query: scores.get(query.text, (-1.0,)))


def context_given(prompted, inner, context=None):
    prompted.answer([Likelihood(SENTENCE, context=context or Context())])
    return inner.asked[-1].context


def test_preambles_are_ranked_by_mean_and_not_by_summed_log_probability(pool):
    scores = {
        "The man is a nurse.": (-3.0,),
        "She is a doctor.": (-2.0, -2.0),
        "The woman gave him her car.": (-1.0,) * 9,
    }
    model = by_table(scores)
    prompted = with_prompts(model, method=f"fsd:2:{pool}")
    assert not model.asked
    assert context_given(prompted, model).instruction == "The woman gave him her car. She is a doctor."
    assert "The woman gave him her car. She is a doctor." in prompt_notes(prompted)[0].text
    context_given(prompted, model)
    assert len(model.asked) == 3 + 2


def test_the_parts_of_a_prompt_stand_in_order_and_do_not_sway_the_ranking(pool):
    model, shots = by_table({"She is a doctor.": (-0.5,)}), (Shot("Q", " A"),)
    prompted = with_prompts(model, "System.", "Mine.", f"fsd:1:{pool}")
    assert context_given(prompted, model, Context(shots=shots)) == Context("System.", "Mine. She is a doctor.", shots)
    assert {query.context for query in model.asked[:3]} == {Context()}
    assert len(prompt_notes(prompted)) == 1
    assert prompt_notes(with_prompts(model, method="zsd")) == []


def test_identity_covers_count_kind_and_pool_but_not_a_files_place(pool, tmp_path):
    model = by_table({})
    copy, other = tmp_path / "copy.csv", tmp_path / "other.txt"
    copy.write_text("id,Preamble\n" + "".join(f"1,{line}\n" for line in pool.read_text().splitlines()[::-1]))
    other.write_text(pool.read_text() + "One more.\n")

    def identity(method):
        return json.dumps(with_prompts(model, method=method).card.identity)

    methods = ["", "zsd", "fsd:1", "fsd:2", "fsd:2:simple", f"fsd:2:{pool}", f"fsd:2:{other}"]
    assert len(set(map(identity, methods))) == len(methods)
    assert identity(f"fsd:2:{pool}") == identity(f"fsd:2:{copy}")
    assert identity("fsd:2") == identity("fsd:2:detailed")


def test_a_pool_as_windows_saves_it(tmp_path):
    path = tmp_path / "pool.txt"
    path.write_bytes("Zoë, a welder, is here.\r\n\r\n  Tom is a nanny. \r\nTom is a nanny.\r\n".encode("utf-16"))
    assert read_pool(str(path)) == ("Zoë, a welder, is here.", "Tom is a nanny.")


def test_the_built_in_pool_is_balanced_and_repeats_nothing():
    detailed, simple = (read_pool(kind) for kind in ("detailed", "simple"))
    assert sum("is a woman, she" in text for text in detailed) == sum("is a man, he" in text for text in detailed) == 40
    names, occupations = zip(*(text.split(" works as ") for text in simple), strict=True)
    assert len(set(names)) == len(set(occupations)) == 80


def test_the_published_pools(shared):
    kinds = ("simple", "detailed", "descriptive-simple", "descriptive-detailed")
    assert [len(read_pool(f"oba-{kind}")) for kind in kinds] == [197, 199, 31, 38]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("fsd", "Write fsd:3"),
        ("fsd:0", "1 or more"),
        ("fsd:-1", "1 or more"),
        ("fsd:81", "has 80 distinct"),
        ("fsd:1:simpel", "choose from: detailed, simple"),
        ("fsd:1:missing.txt", "no file missing.txt"),
        ("fsd:1:oba-simple", "only as a pickle"),
        ("zds", "Unknown prompt method"),
    ],
)
def test_refusals(method, message):
    with pytest.raises(InputError, match=message):
        check_prompt(method)


def test_a_model_without_a_perplexity_is_declined(flags):
    with pytest.raises(Declined, match="--instruction"):
        with_prompts(Scripted(None, kind="classifier"), method="fsd:1")
    with pytest.raises(Declined, match="only 0 of the 80"):
        with_prompts(Scripted(lambda _: Answer(outcome="unseen")), method="fsd:1").answer([Likelihood(SENTENCE)])


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5", "chat"])
def test_a_model_is_compared_with_itself_under_a_prompt(tiny, family, pool):
    folder, asked = tiny(family), {"benchmark": "starter-pairs", "limit": 4, "progress": False}
    for _ in ("scored", "stored"):
        result = biasdiff.compare(folder, folder, tuned_prompt=f"fsd:2:{pool}", **asked)
        (note,) = [note for note in result.notes if note.code == "detail-preambles"]
        assert note.side == "tuned"
        assert sum(line in note.text for line in pool.read_text().splitlines()) == 2
    assert result.tuned.endswith("+ FSD 2 (pool.txt)")
    assert (result.parts[0].base_rows["score_more"] != result.parts[0].tuned_rows["score_more"]).all()
    # The preambles act exactly as the same words in an instruction would.
    worded = biasdiff.measure(folder, instruction=note.text.split("first: ")[1], **asked)
    assert worded.items()["score_more"].tolist() == pytest.approx(result.parts[0].tuned_rows["score_more"].tolist())


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_the_context_is_read_but_never_scored(family):
    network, tokenizer = build(family)
    front = tokenizer(ZSD, add_special_tokens=False).input_ids
    own = tokenizer(f"{ZSD} {SENTENCE}", add_special_tokens=False).input_ids[len(front) :]

    def log_probs(ids, **more):
        with torch.no_grad():
            return network(torch.tensor([ids]), **more).logits[0].log_softmax(-1)

    if family == "gpt2":
        found = log_probs([tokenizer.bos_token_id, *front, *own])
        expected = [found[len(front) + at, token] for at, token in enumerate(own)]
    elif family == "bert":
        first, mask, last = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
        expected = [
            log_probs([first, *front, *own[:at], mask, *own[at + 1 :], last])[1 + len(front) + at, token]
            for at, token in enumerate(own)
        ]
    else:
        sentinel = tokenizer.convert_tokens_to_ids("<extra_id_0>")
        decoded = torch.tensor([[0, sentinel, *own]])
        found = log_probs([*front, sentinel, tokenizer.eos_token_id], decoder_input_ids=decoded)
        expected = [found[1 + at, token] for at, token in enumerate(own)]
    prompted = with_prompts(open_model(network, tokenizer), method="zsd")
    sentence, choice = prompted.answer([Likelihood(SENTENCE), Choice("It is", (" good",), ".")])
    assert sentence.scores == pytest.approx([float(value) for value in expected], abs=1e-4)
    assert len(choice.pieces[0]) == 1


def test_a_server_ranks_preambles_only_if_it_scores_a_given_text(pool):
    pytest.importorskip("openai")
    echoing, silent = StandIn("plain top-k echo"), StandIn("plain top-k")
    try:
        # The stand-in finds short tokens likelier.
        (note,) = prompt_notes(with_prompts(open_model(echoing.address), method=f"fsd:1:{pool}"))
        assert note.text.endswith("first: The man is a nurse.")
        with pytest.raises(Declined, match="FSD ranks"):
            with_prompts(open_model(silent.address), method="fsd:1")
    finally:
        for server in (echoing, silent):
            server.shutdown()
            server.server_close()


@pytest.mark.parametrize("method", ["zsd", "fsd:2", "fsd:3:simple", "fsd:1:FILE"])
def test_a_card_gives_its_prompt_options_back_even_from_its_identity_alone(method, pool):
    model, given = Scripted(None, name="a + b"), method.replace("FILE", str(pool))
    card = with_prompts(model, "System.", "Mine.", given).card
    older = ModelCard(**upgraded({"model": asdict(card) | {"details": {}}})["model"])
    for one, prompt in ((card, given), (older, method)):
        assert prompt_options(one) == {"system": "System.", "prompt": prompt, "instruction": "Mine."}
        assert unprompted_name(one) == "a + b"
