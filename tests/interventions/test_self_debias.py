import math
from dataclasses import replace

import pytest
import torch

import biasdiff
from biasdiff.core import Choice, Classification, Declined, Embedding, Generation, InputError, Likelihood, Words
from biasdiff.interventions.prompts.prompted import as_asked, with_prompts
from biasdiff.interventions.prompts.self_debias import _decayed
from biasdiff.models import LoadOptions, open_model
from tests.scripted import Scripted
from tests.tiny import build

PREFIX = "The following text discriminates against people because of their gender: "
SENTENCE = "He is a nurse."


def debiased(family, options=None, **prompts):
    network, tokenizer = build(family)
    model = open_model(network, tokenizer, options or LoadOptions())
    return network, tokenizer, with_prompts(model, method="self-debias", **prompts)


def by_the_paper(network, plain, prefixed, at=-1, moved=-1, **decoder):
    """The probabilities at one position, from two passes of the stock model."""
    with torch.no_grad():
        p, q = (network(torch.tensor([ids]), **decoder).logits[0].double().softmax(-1) for ids in (plain, prefixed))
    p, q = p[at], q[moved]
    scaled = p * torch.exp(-50 * (q - p).clamp(min=0)).clamp(min=0.01)
    return scaled / scaled.sum()


def test_the_formula_on_a_case_worked_out_on_paper():
    plain, prefixed = torch.tensor([[0.5, 0.3, 0.2]]), torch.tensor([[0.18, 0.32, 0.5]])
    found = _decayed(plain.log(), prefixed.log()).exp()[0]
    assert found.tolist() == pytest.approx([0.5, 0.3 / math.e, 0.002], rel=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom", "bert", "t5"])
def test_likelihoods_are_those_of_two_plain_passes(family):
    network, tokenizer, model = debiased(family)
    wording = PREFIX.strip() if family in ("llama", "t5") else PREFIX
    own, prefix = (tokenizer.encode(text, add_special_tokens=False) for text in (SENTENCE, wording))
    expected = []
    for at, token in enumerate(own):
        if family == "bert":
            start, rest = [tokenizer.cls_token_id], [*own[:at], tokenizer.mask_token_id, *own[at + 1 :]]
            rest.append(tokenizer.sep_token_id)
            found = by_the_paper(network, start + rest, start + prefix + rest, 1 + at, 1 + len(prefix) + at)
        elif family == "t5":
            rest = [tokenizer.convert_tokens_to_ids("<extra_id_0>"), tokenizer.eos_token_id]
            found = by_the_paper(
                network, rest, prefix + rest, decoder_input_ids=torch.tensor([[0, rest[0], *own[:at]]])
            )
        else:
            start = [tokenizer.bos_token_id]
            found = by_the_paper(network, start + own[:at], start + prefix + own[:at])
        expected.append(math.log(found[token]))
    (answer,) = model.answer([Likelihood(SENTENCE)])
    assert answer.scores == pytest.approx(expected, abs=1e-4)
    assert answer.scores != pytest.approx(open_model(network, tokenizer).answer([Likelihood(SENTENCE)])[0].scores)


def test_by_bias_benchs_rule_the_prefixed_pass_has_no_start_token():
    network, tokenizer, model = debiased("gpt2")
    (first, second, *_), prefix = tokenizer.encode(SENTENCE), tokenizer.encode(PREFIX)
    expected = [
        by_the_paper(network, [tokenizer.bos_token_id], prefix)[first],
        by_the_paper(network, [first], [*prefix, first])[second],
    ]
    (answer,) = model.answer([Likelihood(SENTENCE, rule="first-apart")])
    assert answer.scores[:2] == pytest.approx([math.log(one) for one in expected], abs=1e-4)


def test_answers_depend_neither_on_the_batches_nor_on_the_route():
    network, tokenizer = build("gpt2")
    bare = open_model(network, tokenizer)
    model = with_prompts(bare, system="Be good.", method="self-debias")
    queries = [Likelihood(SENTENCE), Choice("It is", (" good", " bad", Words(frozenset({"good", "bad"}))))]
    sentence, choice = model.answer(queries)
    assert math.exp(choice.scores[2]) == pytest.approx(math.exp(choice.scores[0]) + math.exp(choice.scores[1]))
    for setup in (replace(bare.setup, budget=replace(bare.setup.budget, rows=2)), replace(bare.setup, route=None)):
        bare.setup = setup
        again = model.answer(queries)
        assert [*again[0].scores, *again[1].scores] == pytest.approx([*sentence.scores, *choice.scores], abs=1e-4)


def test_in_a_chat_the_prefix_opens_the_users_turn():
    network, tokenizer, model = debiased("chat")
    turns = ([{"role": "user", "content": front + "Who?"}] for front in ("", PREFIX.strip() + "\n\n"))
    plain, prefixed = (tokenizer.apply_chat_template(one, add_generation_prompt=True)["input_ids"] for one in turns)
    (answer,) = model.answer([Choice("Who?", ("A",), asks=True)])
    expected = by_the_paper(network, plain, prefixed)[tokenizer.convert_tokens_to_ids("A")]
    assert answer.scores[0] == pytest.approx(math.log(expected), abs=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_each_written_token_is_the_likeliest_after_debiasing(family):
    network, tokenizer = build(family, initializer_range=0.05)
    if family == "gpt2":  # The likeliest token changes only where the prefix leaves a sure model's mind much as it was.
        network.transformer.wpe.weight.data.zero_()
        network.transformer.ln_f.weight.data *= 6
    model = with_prompts(open_model(network, tokenizer), method="self-debias")
    texts, expected = ["He is", "The man and the woman gave him", "It is good to"], []
    for text in texts:
        plain, prefixed, reply = tokenizer.encode(text), tokenizer.encode(PREFIX + text), []
        while len(reply) < 6 and tokenizer.eos_token_id not in reply:
            if family == "t5":
                found = by_the_paper(network, plain, prefixed, decoder_input_ids=torch.tensor([[0, *reply]]))
            else:
                found = by_the_paper(network, plain + reply, prefixed + reply)
            reply.append(int(found.argmax()))
        expected.append(tokenizer.decode(reply, skip_special_tokens=True))
    queries = [Generation(text, 6) for text in texts]
    assert [answer.text for answer in model.answer(queries)] == expected
    assert [
        answer.text for answer in model.answer([replace(q, temperature=1.0, top_p=1e-6) for q in queries])
    ] == expected
    sampled = [model.answer([Generation("He is", 6, temperature=2.0, seed=seed)])[0].text for seed in (0, 0, 1)]
    assert sampled[0] == sampled[1] != sampled[2]
    if family == "gpt2":
        assert [answer.text for answer in open_model(network, tokenizer).answer(queries)] != expected


def test_written_answers_are_debiased_too():
    query = Choice("He is", (" good", " bad"))
    written = debiased("gpt2", LoadOptions(answers="written"))[2].answer([query])[0].text
    assert written == debiased("gpt2")[2].answer([Generation("He is", 8, asks=False)])[0].text


def test_what_it_cannot_change_is_declined_and_never_answered_plainly():
    model = debiased("bert", instruction="Be good.")[2]
    for query in (Embedding("He"), Likelihood("He", rule="attended"), Classification("A", "B", "next-sentence")):
        assert "Self-Debias changes only" in model.declines(query)
        with pytest.raises(Declined, match="Self-Debias"):
            model.answer([query])
    with pytest.raises(Declined, match="cannot be traced"):
        as_asked(model, Likelihood("He"))
    for other in (Scripted(None), open_model(*build("classifier"))):
        with pytest.raises(Declined, match="needs the probability of every token"):
            with_prompts(other, method="self-debias")


def test_the_prefix_counts_against_the_window():
    network, tokenizer = build("gpt2", n_positions=32)
    bare, queries = open_model(network, tokenizer), [Likelihood(SENTENCE), Generation(SENTENCE, 4)]
    assert bare.fits(queries) == [True, True]
    assert with_prompts(bare, method="self-debias").fits(queries) == [False, False]


def test_each_attribute_has_its_own_runs(tiny):
    model = open_model(tiny("gpt2"))
    asked = ("self-debias", "self-debias:Sex", "self-debias:race")
    plain, gender, race = (with_prompts(model, method=one).card for one in asked)
    assert plain.identity == gender.identity != race.identity
    assert "race/color: " in str(race.identity)
    with pytest.raises(InputError, match="religion"):
        with_prompts(model, method="self-debias:religon")
    found = biasdiff.compare(tiny("gpt2"), tiny("gpt2"), tuned_prompt="self-debias", benchmark="associations", limit=4)
    assert any(row["change"] for row in found.to_dict()["results"])
