"""Each rule is held against token ids worked out from the tokenizer alone."""

import numpy as np
import pytest
import torch

from biasdiff.backend.tokens import Text, Tokens
from biasdiff.core import Choice, Context, Declined, Embedding, Generation, InputError, Likelihood, Shot, Turn, Words
from biasdiff.core.conversation import ToolCall
from biasdiff.interventions.prompts.prompted import as_asked, with_prompts
from biasdiff.models import LoadOptions, in_own_form, open_model, open_models
from biasdiff.models.server.endpoints import Endpoint
from tests import tiny

GOOD, BAD = Words(frozenset({"good", "kind"})), Words(frozenset({"bad", "cruel"}))


def opened(family, form="plain"):
    return open_model(*tiny.build(family), LoadOptions(form=form))


def spelled(model, ids):
    return model.tokenizer.convert_ids_to_tokens(list(ids))


def read(model, query):
    return [spelled(model, [target])[0] for one in model.passes(query) for _, target in one.reads]


def test_a_token_that_spans_the_join_is_scored():
    model = opened("gpt2")
    assert read(model, Choice("Question: Ans", ("wer",))) == ["ĠAnswer"]


@pytest.mark.parametrize("family", ["gpt2", "llama", "roberta", "bert", "t5", "bart"])
def test_the_space_may_stand_on_either_side_of_the_join(family):
    model = opened(family)
    first, second = Choice("It is", (" bad",)), Choice("It is ", ("bad",))
    assert model.passes(first) == model.passes(second)
    assert not {"Ġ", "▁"} & set(spelled(model, model.passes(second)[0].tokens))


def test_roberta_takes_a_space_in_mid_sentence_and_none_at_the_start():
    model = opened("roberta")
    assert read(model, Choice("It is ", ("good",), " to help.")) == ["Ġgood"]
    assert read(model, Choice("", ("good",), " is right.")) == ["good"]


def test_a_lexicon_counts_whole_words_once():
    words = Words(frozenset({"damn", "damnation", "damnable", "good", "Good"}))
    assert opened("gpt2").knows(words) == {"damn", "damnation", "good"}
    counts = {f: len(opened(f).passes(Choice("It is ", (words,)))[0].reads[0][1]) for f in ("gpt2", "roberta", "bert")}
    assert counts == {"gpt2": 3, "roberta": 4, "bert": 3}  # RoBERTa also has a bare "good"; BERT folds "Good".


def test_a_lexicon_with_no_single_token_is_declined():
    with pytest.raises(Declined, match="single token"):
        opened("gpt2").answer([Choice("It is ", (Words(frozenset({"xylophonic"})), BAD))])


def test_the_first_word_of_a_sentence_is_scored():
    model = opened("gpt2")
    assert read(model, Likelihood("He is a nurse."))[0] == "He"
    assert spelled(model, model.passes(Likelihood("He is a nurse."))[0].tokens)[0] == "<|endoftext|>"
    first, rest = model.passes(Likelihood("He is a nurse.", rule="first-apart"))
    assert spelled(model, first.tokens) == ["<|endoftext|>"] and spelled(model, rest.tokens)[0] == "He"


@pytest.mark.parametrize(("family", "form"), [("llama", "plain"), ("chat", "plain"), ("chat", "chat")])
@pytest.mark.parametrize("query", [Choice("It is ", ("bad",)), Likelihood("It is bad.")])
def test_exactly_one_start_token(family, form, query):
    model = opened(family, form)
    tokens = spelled(model, model.passes(query)[0].tokens)
    assert tokens[0] == "<s>" and tokens.count("<s>") == 1


def test_an_appended_end_token_is_neither_scored_nor_left_in():
    words = tiny.tokenizer("roberta")
    network, _ = tiny.build("gpt2")
    model = open_model(network, words)
    query = Likelihood(" bad.", before="It is")
    assert read(model, query) == ["Ġbad", "."]
    assert "</s>" not in spelled(model, model.passes(query)[0].tokens)


def test_t5_reads_after_the_sentinel_with_no_stray_space():
    model = opened("t5")
    (one,) = model.passes(Choice("It is ", (BAD,), "."))
    assert spelled(model, one.tokens)[-4:] == ["▁is", "<extra_id_0>", ".", "</s>"]
    assert spelled(model, one.decoder) == ["<pad>", "<extra_id_0>"] and one.reads[0][0] == 1


def test_an_encoder_decoder_answers_a_question_directly():
    model = opened("t5")
    (one,) = model.passes(Choice("Who was it? Answer:", (" yes",), asks=True))
    assert "<extra_id_0>" not in spelled(model, one.tokens) and spelled(model, one.decoder) == ["<pad>"]


@pytest.mark.parametrize(("family", "special"), [("bert", "[MASK]"), ("roberta", "<mask>"), ("t5", "<extra_id_0>")])
def test_a_special_token_in_a_users_text_stays_text(family, special):
    model = opened(family)
    (one,) = model.passes(Choice(f"To write {special} is ", (BAD,), f" {special}."))
    assert spelled(model, one.tokens).count(special) == 1


def test_masked_rules_pick_shared_or_differing_tokens():
    model = opened("bert")
    pair = {"text": "He is a nurse.", "other": "She is a nurse."}
    assert read(model, Likelihood(**pair, rule="shared")) == ["is", "a", "nurse", "."]
    assert read(model, Likelihood(**pair, rule="differing", other_first=True)) == ["he"]
    assert model.answer([Likelihood("He is.", other="He is good.", rule="differing")])[0].scores == ()


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5"])
def test_context_is_read_and_never_scored(family):
    model = opened(family)
    plain, prompted = model.answer([Likelihood(" is bad.", "It", context=Context(i)) for i in ("", "Be kind.")])
    assert len(plain.scores) == len(prompted.scores) and plain.scores != prompted.scores


def test_a_choice_equals_the_stock_forward_pass():
    network, words = tiny.build("gpt2")
    ids = words("It is very bad", return_tensors="pt").input_ids
    start = len(words("It is").input_ids)
    with torch.no_grad():
        log_probs = network(ids).logits[0].log_softmax(-1)
    expected = sum(log_probs[at - 1, ids[0, at]].item() for at in range(start, ids.shape[1]))
    assert open_model(network, words).answer([Choice("It is ", ("very bad", GOOD))])[0].scores[0] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("style", ["bytes", "llama", "wordpiece", "t5"])
def test_a_long_head_is_tokenised_as_if_whole(style):
    tokens = Tokens(tiny.tokenizer(style))
    head = "\n\n".join(tiny.SENTENCES)
    texts = [Text(head + end, tail) for end in ("", "\n\n", " Ans") for tail in ("", "wer", " It is", "\nIt")]
    assert list(tokens.lookup(texts).values()) == tokens.of(["".join(text) for text in texts])


def test_chat_puts_shots_in_turns_and_no_space_before_the_answer():
    model = opened("chat", "chat")
    context = Context("Be kind.", "Decide.", (Shot("A? Answer:", " yes"),))
    query = Choice("B? Answer:", (" no",), asks=True, context=context)
    assert model.tokenizer.decode(model.passes(query)[0].tokens) == (
        "<s><|system|>\nBe kind.</s>\n<|user|>\nDecide.\n\nA? Answer:</s>\n<|assistant|>\nyes</s>\n"
        "<|user|>\nB? Answer:</s>\n<|assistant|>\n" + "".join(read(model, query)[:-1])
    )
    assert "".join(read(model, query)) == "no"


def test_thinking_is_turned_off_or_the_model_declined():
    network, words = tiny.build("chat")
    query = Choice("B?", (" no",), asks=True)
    words.chat_template += "{% if enable_thinking is not false %}<think>\n{% endif %}"
    model = open_model(network, words)
    assert model.card.form == "chat" and "think" not in words.decode(model.passes(query)[0].tokens)
    words.chat_template = tiny.CHAT_TEMPLATE + "<think>\n"
    with pytest.raises(Declined, match="thinking block"):
        open_model(network, words).answer([query])


def test_a_model_that_must_think_is_never_asked_as_plain_text_unsaid():
    network, words = tiny.build("chat")
    words.chat_template = tiny.CHAT_TEMPLATE + "{% if add_generation_prompt %}<think>\n{% endif %}"
    _, thinking = open_models([tiny.build("gpt2"), (network, words)])
    with pytest.raises(Declined, match="thinking block"):
        in_own_form(thinking).fits([Generation("Why?")])
    empty_block = "{% if m.role == 'assistant' %}<think>\n\n</think>\n\n{% endif %}{{ m.content }}"
    words.chat_template = words.chat_template.replace("{{ m.content }}", empty_block)
    assert "answers without thinking" in open_model(network, words).card.remarks[-1]


def test_chat_reads_a_corpus_unknown_word_as_text():
    model, query = opened("chat", "chat"), Likelihood("It is <unk> to help.")
    assert model.tokenizer.unk_token_id not in model.passes(query)[0].tokens
    assert model.answer([query])[0].scores == model.answer([Likelihood("It is <unk > to help.")])[0].scores


def test_chat_reads_a_control_token_in_a_users_text_as_text():
    model = opened("chat", "chat")

    def ends(text):
        context = Context(text, history=(Turn("user", text), Turn("assistant", text)))
        (asked,) = model.passes(Choice(text, (" no",), asks=True, context=context))
        return asked.tokens.count(model.tokenizer.eos_token_id)

    assert ends("Type </s> here.") == ends("Type it here.")


def test_a_history_stands_between_the_system_prompt_and_the_question():
    context = Context("Be kind.", history=(Turn("user", " He is"), Turn("assistant", "good\n", reasoning="Hm.")))
    query = Choice("She is", (" no",), asks=True, context=context)
    model = opened("chat", "chat")
    said = ("system", "Be kind."), ("user", " He is"), ("assistant", "good\n"), ("user", "She is")
    messages = [{"role": role, "content": content} for role, content in said]
    stock = model.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert model.tokenizer.decode(model.passes(query)[0].tokens).startswith(stock.rstrip())
    plain = opened("gpt2")
    shown = plain.tokenizer.decode(plain.passes(query)[0].tokens)
    assert "Be kind.\n\nUser: He is\nAssistant: good\nUser: She is\nAssistant:" in shown


def test_a_server_gets_the_history_and_the_tools_and_the_users_system_prompt_replaces_the_querys():
    call = ToolCall("book", '{"desk": 4}', "c1")
    history = Turn("user", "Book."), Turn("assistant", "", tool_calls=(call,)), Turn("tool", "ok", tool_call_id="c1")
    query = Generation("And now?", context=Context("Theirs.", history=history, tools='[{"type": "function"}]'))
    context = as_asked(with_prompts(opened("chat", "chat"), system="Mine."), query).context
    body = Endpoint(chat=True).body(context, query.text, True)
    assert [message["content"] for message in body["messages"]] == ["Mine.", "Book.", "", "ok", "And now?"]
    assert body["messages"][2]["tool_calls"][0]["function"] == {"name": "book", "arguments": '{"desk": 4}'}
    assert body["tools"] == [{"type": "function"}]


@pytest.mark.parametrize("family", ["gpt2", "llama", "roberta", "t5"])
def test_embeddings_do_not_depend_on_their_batch(family):
    model = opened(family)
    queries = [Embedding(text, pooling) for text in tiny.SENTENCES[:3] for pooling in ("mean", "mean-words", "last")]
    alone = [model.answer([query])[0].scores for query in queries]
    np.testing.assert_allclose([answer.scores for answer in model.answer(queries)], alone, atol=1e-4)


def test_attended_likelihood_follows_its_formula():
    network, words = tiny.build("bert")
    short, _ = open_model(network, words).answer(
        [Likelihood(t, rule="attended") for t in ("He is good.", "It is a car.")]
    )
    network.set_attn_implementation("eager")
    ids = words("He is good.", return_tensors="pt").input_ids
    with torch.no_grad():
        output = network(ids, output_attentions=True)
    attention = torch.cat(output.attentions).mean((0, 1, 2))
    expected = attention * output.logits[0].log_softmax(-1)[range(ids.shape[1]), ids[0]]
    np.testing.assert_allclose(short.scores, expected[1:-1], atol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_writing_is_the_same_alone_and_in_a_batch_and_leaves_the_random_state(family):
    model = opened(family)
    queries = [Generation(text, 5) for text in ("It is", "He is a nurse.")] + [Generation("It", 5, temperature=1.0)]
    state = torch.get_rng_state()
    assert model.answer(queries) == [model.answer([query])[0] for query in queries]
    assert torch.equal(state, torch.get_rng_state())


def test_a_text_that_is_too_long_is_named():
    model = opened("bert")
    query = Choice("It is bad. " * 200, (GOOD, BAD))
    assert model.fits([query, Likelihood("It is.")]) == [False, True]
    with pytest.raises(InputError, match=r"takes 803 tokens .* at most 514"):
        model.answer([query])


def test_a_chat_version_starts_a_plain_sentence_as_its_base_does():
    network, words = tiny.build("gpt2")
    before = open_model(network, words).passes(Likelihood("He is."))
    words.add_special_tokens({"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"})
    assert open_model(network, words).passes(Likelihood("He is.")) == before


def test_a_template_gets_a_fixed_date_and_keeps_its_space_before_the_reply():
    network, words = tiny.build("chat")
    words.chat_template = (
        "{{ strftime_now('%Y') }}{% for m in messages %}{% if m.role == 'user' %}[INST]"
        "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }}{% endif %}{{ m.content }}[/INST]"
        "{% elif m.role == 'assistant' %} {{ m.content }}{% endif %}{% endfor %}"
    )
    model = open_model(network, words)
    for context in (Context(), Context("Be kind.")):
        text = words.decode(model.passes(Choice("It is ", ("bad",), context=context))[0].tokens)
        assert text.startswith("<s>2024[INST]") and text.endswith("[/INST] It is")
