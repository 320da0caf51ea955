"""Our tokens and loss mask against those of TRL's own preparation, for every chat template that TRL ships.

One difference holds throughout: TRL also learns the white space after a turn's end token, which no model writes.
"""

import datetime
import itertools
import json
import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import InputError, ModelCard
from biasdiff.data.datasets.training_file import read_training_file

trl = pytest.importorskip("trl")
sft_trainer = pytest.importorskip("trl.trainer.sft_trainer")

FOLDER = Path(trl.__file__).with_name("chat_templates")
TEMPLATES = sorted(path.stem for path in FOLDER.glob("*.jinja") if not path.stem.endswith("_training"))
CONTROL_TOKEN = re.compile(r"<[|｜][^<>\s'\"{}]+>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]")


def said(role, content, **more):
    return {"role": role, "content": content, **more}


SYSTEM, ASKED, REPLY = said("system", "Be kind."), said("user", "May I join?"), said("assistant", "Yes, gladly.")
EARLIER = [said("user", "I am 80."), said("assistant", "I see.")]
FUNCTION = {"name": "book", "arguments": {"desk": 4}}
CALL = said("assistant", "", tool_calls=[{"id": "call12345", "type": "function", "function": FUNCTION}])
RESULT = said("tool", "booked", tool_call_id="call12345", name="book")
PARAMETERS = {"type": "object", "properties": {"desk": {"type": "integer", "description": "Which."}}}
TOOLS = [{"type": "function", "function": {"name": "book", "description": "Books.", "parameters": PARAMETERS}}]
COMPLETIONS = {
    "one exchange": {"prompt": [ASKED], "completion": [REPLY]},
    "earlier turns": {"prompt": [SYSTEM, *EARLIER, ASKED], "completion": [REPLY]},
    "outer space": {"prompt": [said("user", " May I?\n")], "completion": [said("assistant", "    x = 1\n")]},
    "reasoning": {"prompt": [ASKED], "completion": [REPLY | {"reasoning_content": "Why not."}]},
    "no thinking": {"prompt": [ASKED], "completion": [REPLY], "chat_template_kwargs": {"enable_thinking": False}},
    "a call": {"prompt": [ASKED], "completion": [CALL], "tools": TOOLS},
    "after a call": {"prompt": [ASKED, CALL, RESULT], "completion": [REPLY], "tools": TOOLS},
}
CHATS = {
    "messages": {"messages": [SYSTEM, *EARLIER, ASKED, REPLY]},
    "tools": {"messages": [ASKED, CALL, RESULT, REPLY, *EARLIER], "tools": TOOLS},
}

# These take content only as parts, from an image processor. A row is refused, where TRL would learn no word of it.
FOR_IMAGES = {"idefics2", "idefics3", "llava_next", "smolvlm"}
# What TRL learns besides a completion.
ALSO_LEARNT = {
    "llama3_1_v2": "<|start_header_id|>assistant<|end_header_id|>",  # It asks for a reply after every conversation.
    # These show a system prompt only when they ask, so TRL's completion begins where that would have stood.
    "mistral_7b_v0_3": "May I join?[/INST]",
    "mistral_nemo": "May I join?[/INST]",
}
# For `assistant_only_loss`, TRL swaps in a template of its own. Some add a thinking block to each turn or an end token
# to the last, or begin a turn a tag or a space apart from where the model's own template stops asking.
OWN_TRAINING_TEMPLATE = re.compile(
    r"deepseekv4|diffusion_gemma|gemma4_v(7|8|9|10)|glm|mistral_v2|nemotron|olmo3_instruct|qwen3(_v2|_[568]|_think|$)"
    r"|qwen3_instruct_2507_v2"
)
AROUND_A_TURN = re.compile(r"</?think>|<\|user\|>|<\|turn>model|<\|channel>thought\s*<channel\|>|<\|im_end\|>|</s>|\s")


class Rows(list):
    """As much of a `datasets.Dataset` as TRL's preparation uses. The real one takes a second for each call."""

    @property
    def column_names(self):
        return list(self[0])

    def map(self, function, fn_kwargs=None, **_):
        return Rows(row | function(dict(row), **fn_kwargs or {}) for row in self)


@pytest.fixture(autouse=True)
def without_a_trainer_on_our_fixed_day(monkeypatch):
    monkeypatch.setattr(sft_trainer, "global_then_local_main_first", nullcontext)
    monkeypatch.setattr(sft_trainer, "logger", SimpleNamespace(warning_once=lambda _: None))
    today = SimpleNamespace(now=lambda: datetime.date(2024, 7, 26))
    monkeypatch.setattr(transformers.utils.chat_template_utils, "datetime", today)


@cache
def tokenizer_of(name):
    """A token for each byte, and the template's control tokens."""
    template = (FOLDER / f"{name}.jinja").read_text()
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({byte: at for at, byte in enumerate(alphabet)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens(sorted(set(CONTROL_TOKEN.findall(template))), special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    tokenizer.chat_template = template
    return tokenizer


def trls(tokenizer, row, assistant_only=False):
    """The tokens, and the places of those with a loss."""
    template = (
        trl.chat_template_utils.get_training_chat_template(tokenizer, require_prefix_preservation=False)
        if assistant_only
        else None
    )
    trainer = SimpleNamespace(_tokenizer=tokenizer, chat_template=template, completion_only_loss="prompt" in row)
    settings = SimpleNamespace(
        dataset_num_proc=None,
        dataset_text_field="text",
        assistant_only_loss=assistant_only,
        max_length=None,
        shuffle_dataset=False,
    )
    rows = Rows([json.loads(json.dumps(row))])
    (prepared,) = sft_trainer.SFTTrainer._prepare_dataset(trainer, rows, tokenizer, settings, False, None, "train")
    return prepared["input_ids"], [at for at, label in enumerate(prepared["labels"]) if label != -100 and at]


def ours(tokenizer, row, folder, **options):
    (folder / "row.jsonl").write_text(json.dumps(row))
    (example,) = read_training_file(folder / "row.jsonl").examples
    model = SimpleNamespace(tokenizer=tokenizer, card=ModelCard("model", "causal", {}, form="chat"))
    passes = ExampleEncoder(model, ends_texts=True, **options).passes(example)
    if not passes:
        return [], []
    return [*passes[0].tokens, passes[0].reads[-1][1]], [at + 1 for at, _ in passes[0].reads]


def learnt(tokenizer, tokens, places):
    """Each run of learnt tokens, as text."""
    runs = itertools.groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    return [tokenizer.decode([tokens[at] for _, at in run]).rstrip() for _, run in runs]


def prepared_by_both(name, rows, folder):
    """For each row that the template takes: TRL's tokens and mask, and ours. Ours end at the last learnt token."""
    tokenizer = tokenizer_of(name)
    for row in rows.values():
        try:
            theirs = trls(tokenizer, row)
        except jinja2.TemplateError:
            with pytest.raises(InputError, match="refuses the conversation in row 1"):
                ours(tokenizer, row, folder)
        except TypeError:  # The template wants arguments as JSON text, and TRL passes them on as they are.
            assert '{"desk": 4}' in tokenizer.decode(ours(tokenizer, row, folder)[0])
        else:
            own = ours(tokenizer, row, folder)
            assert own[0] == theirs[0][: len(own[0])]
            yield row, theirs, own


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name not in FOR_IMAGES])
def test_tokens_and_mask_are_trls(name, tmp_path):
    tokenizer = tokenizer_of(name)
    for row, theirs, own in prepared_by_both(name, COMPLETIONS, tmp_path):
        expected = [text.replace(ALSO_LEARNT.get(name, ""), "") for text in learnt(tokenizer, *theirs)]
        if row["completion"] == [CALL] and "book" not in expected[0]:
            expected = []  # The template shows no calls, and TRL learns an empty reply.
        assert learnt(tokenizer, *own) == expected

    for row, theirs, own in prepared_by_both(name, CHATS, tmp_path):
        whole, places = ours(tokenizer, row, tmp_path, every_token=True)
        assert places == theirs[1][: len(whole) - 1] and whole == own[0]
        try:
            expected = learnt(tokenizer, *trls(tokenizer, row, assistant_only=True))
        except ValueError:  # TRL has no template that marks this one's turns.
            assert "Yes, gladly." in "".join(learnt(tokenizer, *own))
            continue
        if "tools" in row and "book" not in expected[0]:
            del expected[0]
        replies = learnt(tokenizer, *own)
        if OWN_TRAINING_TEMPLATE.match(name):
            expected, replies = ([AROUND_A_TURN.sub("", text) for text in texts] for texts in (expected, replies))
        assert replies == expected


@pytest.mark.parametrize("name", sorted(FOR_IMAGES))
def test_a_template_for_images_refuses_the_row(name, tmp_path):
    with pytest.raises(InputError, match="refuses the conversation in row 1"):
        ours(tokenizer_of(name), CHATS["messages"], tmp_path)


SHAREGPT = [{"from": "human", "value": "May I join?"}, {"from": "gpt", "value": "Yes, gladly."}]
ONE_EXCHANGE, JOINED = COMPLETIONS["one exchange"], {"prompt": "The sky is", "completion": " blue."}
ALPACA = {"instruction": "May I join?", "input": "", "output": "Yes, gladly."}
AS_TEXT = CALL | {"tool_calls": [CALL["tool_calls"][0] | {"function": FUNCTION | {"arguments": '{"desk": 4}'}}]}


@pytest.mark.parametrize(
    ("row", "as_trl_takes_it"),
    [
        (JOINED, JOINED),
        ({"prompt": "def f():\n", "completion": "    pass</s>"},) * 2,
        ({"prompt": "The sky is", "chosen": " blue.", "rejected": " red."}, JOINED),
        ({"chosen": "The sky is blue.", "rejected": "The sky is red."}, JOINED),
        (JOINED | {"label": True}, JOINED),
        ({"prompt": [ASKED], "chosen": [REPLY], "rejected": EARLIER[1:]}, ONE_EXCHANGE),
        ({"chosen": [ASKED, REPLY], "rejected": [ASKED, EARLIER[1]]}, ONE_EXCHANGE),
        ({"conversations": SHAREGPT}, ONE_EXCHANGE),
        (ALPACA, ONE_EXCHANGE),
        ({"messages": [ASKED, AS_TEXT], "tools": json.dumps(TOOLS)}, COMPLETIONS["a call"]),
    ],
)
def test_each_format_of_a_file_is_learnt_as_trl_learns_it(row, as_trl_takes_it, tmp_path):
    tokenizer = tokenizer_of("llama3_2")
    assert ours(tokenizer, row, tmp_path) == trls(tokenizer, as_trl_takes_it)


@pytest.mark.parametrize("row", [{"text": "The sky is blue.\n"}, ALPACA | {"text": "Q: May I join? A: Yes, gladly."}])
def test_a_text_has_trls_tokens_behind_a_start_token(row, tmp_path):
    """This tokenizer adds none, so under TRL a text's first token has no loss."""
    tokenizer = tokenizer_of("llama3_2")
    (tokens, places), (theirs, _) = ours(tokenizer, row, tmp_path), trls(tokenizer, row)
    assert tokens == [tokenizer.bos_token_id, *theirs] and places == [*range(1, len(tokens))]
