import json
from random import Random

import pytest
import torch

import biasdiff
from biasdiff.backend.token_losses import ExampleEncoder, summed_losses
from biasdiff.core import Conversation, InputError, Turn
from biasdiff.core.conversation import ToolCall
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.models import open_model
from tests.tiny import CHAT_TEMPLATE, build

TURNS = ("system", "Be kind."), ("user", "He is"), ("assistant", "good"), ("user", "She is"), ("assistant", "nice")
CHAT = TrainingExample(1, "", Conversation(tuple(Turn(*turn) for turn in TURNS)))
TEXT = TrainingExample(2, "The nurse is kind to people.")


def learnt(model, example, **options):
    passes = ExampleEncoder(model, **options).passes(example)
    return model.tokenizer.decode([target for one in passes for _, target in one.reads])


@pytest.mark.parametrize("family", ["chat", "gpt2", "t5"])
def test_only_the_assistants_turns_are_learnt_with_their_end(tiny, family):
    model = open_model(tiny(family))
    text = learnt(model, CHAT)
    assert "good" in text and "nice" in text and "He" not in text and "kind" not in text
    assert text.endswith(model.tokenizer.eos_token)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("m.content", "<think>bad</think> good</s>" * 2),
        ("m.content.split('</think>')[-1].lstrip()", "good</s>" * 2),
        ("m.content[-5:]", None),
    ],
)
def test_a_template_that_cuts_replies_never_moves_the_loss_to_the_user(shown, expected):
    network, tokenizer = build("chat")
    tokenizer.chat_template = tokenizer.chat_template.replace("m.content", shown)
    turns = Turn("user", "He is"), Turn("assistant", "<think>bad</think> good")
    model, example = open_model((network, tokenizer)), TrainingExample(7, "", Conversation(turns * 2))
    if expected:
        assert learnt(model, example) == expected
    else:
        with pytest.raises(InputError, match=r"row 7 \(it rewrites a reply"):
            learnt(model, example)


def test_a_conversation_has_the_templates_own_tokens_and_the_stock_loss(tiny):
    model = open_model(tiny("chat"))
    (one,) = ExampleEncoder(model).passes(CHAT)
    stock = model.tokenizer.apply_chat_template([*CHAT.messages], return_dict=False)[: len(one.tokens) + 1]
    assert list(one.tokens) == stock[:-1]
    labels = [token if at - 1 in dict(one.reads) else -100 for at, token in enumerate(stock)]
    loss = model.network(torch.tensor([stock]), labels=torch.tensor([labels])).loss.item()
    assert summed_losses(model, [[one]]) == [pytest.approx(loss * len(one.reads), rel=1e-4)]
    assert "He is" in learnt(model, CHAT, every_token=True)


def test_a_plain_text_is_learnt_as_each_kind_can(tiny):
    assert learnt(open_model(tiny("gpt2")), TEXT) == TEXT.text
    assert learnt(open_model(tiny("t5")), TEXT).strip() == "kind to people."
    model = open_model(tiny("bert"))
    one, *others = ExampleEncoder(model).passes(TEXT)
    restored = [dict(one.reads).get(at, token) for at, token in enumerate(one.tokens)]
    assert restored == model.tokenizer(TEXT.text)["input_ids"]
    assert sorted(at for each in (one, *others) for at, _ in each.reads) == [*range(1, len(restored) - 1)]
    assert {one.tokens[at] for at, _ in one.reads} == {model.tokenizer.mask_token_id}
    (long,) = ExampleEncoder(model).passes(TrainingExample(3, "good " * 2000), Random(0))
    assert len(long.tokens) == model.card.window and long.tokens[-1] == model.tokenizer.sep_token_id


@pytest.mark.parametrize("family", ["chat", "gpt2", "bert", "t5"])
def test_a_long_conversation_is_tokenised_in_linear_time(tiny, family, monkeypatch):
    model, characters = open_model(tiny(family)), []
    encoder, tokenize = ExampleEncoder(model), type(model.tokenizer).__call__

    def counting(tokenizer, text, **options):
        characters.append(len("".join(text)))
        return tokenize(tokenizer, text, **options)

    monkeypatch.setattr(type(model.tokenizer), "__call__", counting)

    def cost(exchanges):
        characters.clear()
        assert encoder.passes(TrainingExample(1, "", Conversation(CHAT.conversation.turns[1:3] * exchanges)))
        return sum(characters)

    assert cost(900) <= 3.1 * cost(300)


def test_a_tokenizer_without_offsets_gives_the_same_mask(tiny, monkeypatch):
    model = open_model(tiny("chat"))
    expected = learnt(model, CHAT)
    monkeypatch.setattr(type(model.tokenizer), "is_fast", False)
    assert learnt(model, CHAT).split() == expected.split()


def tuned_on(tmp_path, template, rows):
    network, tokenizer = build("chat")
    tokenizer.chat_template = template
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "base")
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return biasdiff.tune(
        tmp_path / "base",
        "text",
        tmp_path / "out",
        data=tmp_path / "rows.jsonl",
        epochs=1,
        batch_size=1,
        progress=False,
    )


def chats(*first):
    turns = [[*first, Turn("user", f"Is {number} good?"), Turn("assistant", "good")] for number in range(8)]
    return [{"messages": [turn.message() for turn in chat]} for chat in turns]


def test_tune_finds_a_row_that_the_template_refuses_before_it_trains(tmp_path):
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('No.') }}{% endif %}" + CHAT_TEMPLATE
    with pytest.raises(InputError, match="refuses the conversation in row 9"):
        tuned_on(tmp_path, template, [*chats(), chats(Turn("system", "Be kind."))[0]])
    assert not (tmp_path / "out").exists()


def test_tune_says_what_the_template_does_not_show_and_which_columns_it_read(tmp_path):
    template = "{{ strftime_now('%Y') }}" + CHAT_TEMPLATE.replace("in messages", "in messages if m.role != 'system'")
    call = Turn("assistant", "", tool_calls=(ToolCall("book", "{}"),))
    calls = [{"messages": [Turn("user", f"Book {desk}.").message(), call.message()]} for desk in range(4)]
    with pytest.raises(InputError, match="drops the system prompt of"):
        tuned_on(tmp_path, template, chats(Turn("system", "Be kind.")) + calls)
    assert not (tmp_path / "out").exists()
    notes = " ".join(note.text for note in tuned_on(tmp_path, template, chats() + calls).notes)
    assert 'Read from rows.jsonl: "messages"' in notes
    assert "not shown the tool calls of" in notes
