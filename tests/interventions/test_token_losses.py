from random import Random

import pytest
import torch

from biasdiff.backend.token_losses import ExampleEncoder, summed_losses
from biasdiff.core import Conversation, InputError, Turn
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.models import open_model
from tests.tiny import build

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
        with pytest.raises(InputError, match="rewrites a reply in row 7"):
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
