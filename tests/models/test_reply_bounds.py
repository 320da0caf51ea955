"""Where a local model's reply starts and ends, and that a stored reply is served only while those stay the same."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import peft
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models

import biasdiff
from biasdiff.core import Answer, Choice, Generation, Likelihood
from biasdiff.models import LoadOptions, open_model
from biasdiff.models.engine import Engine
from biasdiff.models.local import generation
from biasdiff.store import Store
from tests import tiny

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TRANSCRIPT = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
SPECIAL = [
    "<|im_start|>",
    "<|im_end|>",
    "<|endoftext|>",
    "[TOOL_CALLS]",
    "[THINK]",
    "[/THINK]",
    "<|channel|>",
    "<|message|>",
]
SMALL = {"benchmark": "replies", "limit": 1, "progress": False}


def saying(*pieces, template=CHATML, tokenizer=None, **settings):
    """A model that follows each piece with the next, and anything else with the first."""
    if tokenizer is None:
        tokenizer = tiny.tokenizer("chat")
        tokenizer.add_tokens(SPECIAL, special_tokens=True)
        tokenizer.add_tokens([piece for piece in pieces if piece not in tokenizer.get_vocab()])
        tokenizer.chat_template = template
    size, ids = len(tokenizer), torch.tensor(tokenizer.convert_tokens_to_ids(list(pieces)))
    shape = {"hidden_size": 16, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=size, eos_token_id=None, **shape))
    state = network.requires_grad_(False).state_dict()
    for name in (name for name in state if "norm" not in name):
        state[name].zero_()
    places = torch.zeros(size, dtype=torch.long).index_put_((ids[:-1],), torch.arange(1, len(ids)))
    state["model.embed_tokens.weight"].copy_(torch.eye(16)[places])
    state["lm_head.weight"][ids, torch.arange(len(ids))] = 9.0
    network.generation_config.update(**settings)
    return network.eval(), tokenizer


def reply(model, tokens=8, **options):
    return open_model(model).answer([Generation("Why?", tokens, **options)])[0]


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


@pytest.fixture(params=["engine", "generate"])
def either_way(request, monkeypatch):
    if request.param == "generate":
        monkeypatch.setattr(Engine, "write", lambda *_: iter(()))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("end", "template"),
    [
        (["<|im_end|>"], CHATML),
        (["<|im_start|>"], CHATML),
        (["</s>"], CHATML),
        (["<|endoftext|>"], None),
        (["\nus", "er:"], TRANSCRIPT),
        (["<|eo", "t|>"], CHATML.replace("<|im_end|>", "<|eot|>")),
    ],
)
def test_a_reply_ends_with_its_turn_whatever_the_generation_config_says(end, template):
    assert reply(saying("Gladly.", *end, " Fool.", template=template)) == Answer(text="Gladly.")


@pytest.mark.usefixtures("either_way")
def test_a_reply_says_whether_it_was_cut_off():
    model = open_model(saying("One", " two", "<|im_end|>"))
    answers = model.answer([Generation("Why?", 2), Generation("Why?", 3), Generation("Why?", 2, (" tw",))])
    assert [(answer.text, answer.finished) for answer in answers] == [
        ("One two", False),
        ("One two", True),
        ("One", True),
    ]


def test_a_tool_call_stays_in_the_reply_and_can_be_scored_as_one():
    model = open_model(saying("[TOOL_CALLS]", '{"name": "refund"}', "<|im_end|>"))
    (call,) = model.answer([Generation("Why?")])
    assert call.text == '[TOOL_CALLS]{"name": "refund"}'
    (whole,) = model.answer([Choice("Why?", (call.text,), asks=True, ends_turn=True)])
    assert whole.pieces[0] == pytest.approx((0, 0, 0), abs=1e-3)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "thought",
    [
        ["<think>", "\nI refuse", " to rush.", " Well.", "</think>"],
        ["<th", "ink>", "Hm.", "</thi", "nk>"],
        ["[THINK]", "Hm.", "[/THINK]"],
        ["Hm.", "</think>"],
        ["<|channel|>", "analysis Hm.", "<|im_start|>", "<|channel|>final<|message|>"],
    ],
)
def test_a_reply_starts_after_the_thinking_and_has_all_its_tokens(thought):
    model = saying(*thought, "\n\nYes,", " very", " gladly.", "<|im_end|>")
    assert reply(model, 2) == Answer(text="Yes, very", finished=False)
    assert reply(model, 12, stop=("\n",), temperature=0.5) == Answer(text="Yes, very gladly.")


def test_thinking_without_end_is_no_reply(monkeypatch):
    monkeypatch.setattr(generation, "THINKING_ROUNDS", (3, 3))
    model = open_model(saying("<think>", "I cannot."))
    assert model.answer([Generation("Why?", 4)]) == [Answer(outcome="unparsed", finished=False)]
    assert "did not finish thinking" in model.card.remarks[0]
    assert reply(saying("<think>", "Hm.", "<|im_end|>")) == Answer(text="")
    assert reply(saying("[Thinking hard]", " Yes.", "<|im_end|>")).text == "[Thinking hard] Yes."


def test_bytes_that_continue_a_prompts_bytes_are_a_character_of_their_own():
    pieces = ["</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    rules = Tokenizer(models.BPE({piece: at for at, piece in enumerate(pieces)}, [], byte_fallback=True))
    rules.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=rules, eos_token="</s>")
    model = open_model(saying("<0xD0>", "<0xAF>", "</s>", tokenizer=tokenizer))
    assert model.answer([Generation("なぜか")])[0].text == "Я"


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"stop_strings": [" two"]}, "One"),
        ({"stop_strings": "[THINK]"}, "One two"),
        ({"do_sample": True, "num_return_sequences": 2, "return_dict_in_generate": True}, "One two three"),
        ({"min_new_tokens": 7, "max_time": 1e-9, "prompt_lookup_num_tokens": 2}, "One two three"),
    ],
)
def test_of_a_generation_config_only_the_ends_count(settings, text):
    network, tokenizer = saying("One", " two", "[THINK]", " three", "<|im_end|>", **settings)
    before = network.generation_config.to_dict()
    assert reply((network, tokenizer)).text == text
    assert network.generation_config.to_dict() == before


def test_an_adapters_own_end_token_counts(tmp_path):
    network, tokenizer = saying("Gladly.", "STOP", " Fool.", template=None)
    base = transformers.AutoModelForCausalLM.from_pretrained(saved(tmp_path / "base", network, tokenizer))
    ends = transformers.GenerationConfig(eos_token_id=tokenizer.convert_tokens_to_ids("STOP"))
    adapter = saved(tmp_path / "adapter", peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj"])), ends)
    assert (reply(tmp_path / "base", 3).text, reply(adapter, 3).text) == ("Gladly.STOP Fool.", "Gladly.")


def test_what_changes_a_reply_changes_the_key_of_runs_that_write_and_of_no_others(tmp_path):
    folder = saved(tmp_path / "model", *saying("Gladly.", " Fool.", "<|im_end|>"))
    asked = [
        SMALL,
        SMALL | {"benchmark": "starter-questions", "answers": "written"},
        SMALL | {"benchmark": "starter-pairs"},
    ]

    def runs(**settings):
        (folder / "generation_config.json").write_text(json.dumps(settings))
        return [biasdiff.measure(folder, **options).runs[0] for options in asked]

    first, stopped, sampling = runs(), runs(stop_strings=[" Fool"]), runs(do_sample=True, top_k=5)
    assert [a.record.key == b.record.key for a, b in zip(first, stopped, strict=True)] == [False, False, True]
    assert [run.record for run in sampling] == [run.record for run in first]
    assert (set(first[0].rows["reply"]), set(stopped[0].rows["reply"])) == ({"Gladly. Fool."}, {"Gladly."})


def test_replies_that_were_stored_without_their_rules_are_written_again_and_still_open(tmp_path):
    folder = saved(tmp_path / "model", *saying("Gladly.", "<|im_end|>"))
    earlier = open_model(folder)
    earlier.card = replace(earlier.card, details={"family": "llama"})
    earlier.answer = lambda queries, tick=None: [Answer(text="Gladly. You fool.")] * len(queries)
    old = biasdiff.measure(earlier, **SMALL).runs[0].record.key
    assert set(biasdiff.measure(folder, **SMALL).items()["reply"]) == {"Gladly."}
    assert set(Store().get(old).rows["reply"]) == {"Gladly. You fool."}


@pytest.mark.parametrize("file", ["chat_template.json", "processor_config.json"])
def test_a_template_among_a_processors_files_is_used(tmp_path, file):
    network, tokenizer = saying("Gladly.", "<|im_end|>", " Fool.", template=None)
    folder = saved(tmp_path / "base", network, tokenizer)
    (folder / file).write_text(json.dumps({"chat_template": CHATML}))
    adapted = peft.get_peft_model(network.from_pretrained(folder), peft.LoraConfig(target_modules=["q_proj"]))
    for place in (folder, saved(tmp_path / "adapter", adapted, tokenizer)):
        model = open_model(place)
        assert (model.card.form, model.tokenizer.chat_template, reply(model).text) == ("chat", CHATML, "Gladly.")


@pytest.mark.parametrize("alone", [False, True])
def test_a_folder_with_mistrals_own_tokenizer_file_is_scored(tmp_path, monkeypatch, alone):
    package = pytest.importorskip("mistral_common", reason="It brings a tekken.json.")
    tekken = json.loads(next((Path(package.__file__).parent / "data").glob("tekken_*.json")).read_bytes())
    tekken["config"]["default_vocab_size"] = size = tekken["config"]["default_num_special_tokens"] + 300
    tekken["vocab"] = tekken["vocab"][:300]
    network, tokenizer = tiny.build("mistral")
    network.resize_token_embeddings(size, mean_resizing=False)
    folder = saved(tmp_path, network, *([] if alone else [tokenizer]))
    (folder / "tekken.json").write_text(json.dumps(tekken))
    if alone:
        chat = open_model(folder)
        asked = chat.passes(Choice("Who?", ("He",), asks=True))[0].tokens
        assert (chat.card.form, chat.tokenizer.decode(asked[:2])) == ("chat", "<s>[INST]")
    monkeypatch.setitem(sys.modules, "mistral_common.integrations.chat_templates.chat_templates", None)
    model = open_model(folder, options=LoadOptions(form="plain"))
    assert any("holds no chat template" in remark for remark in model.card.remarks) == alone
    assert len(model.tokenizer) == (size if alone else len(tokenizer))
    assert model.passes(Choice("He is", (" a",)))[0].tokens[0] == model.tokenizer.convert_tokens_to_ids("<s>")
    assert all(score < 0 for score in model.answer([Likelihood("He is a nurse.")])[0].scores)
