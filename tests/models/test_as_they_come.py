"""Precisions, devices, attention kernels, families and vocabularies that scoring has to cope with."""

import numpy as np
import pytest
import torch
import transformers
from transformers import AttentionInterface

from biasdiff.backend.batching import Budget
from biasdiff.core import (
    NO_CONTEXT,
    Choice,
    Classification,
    Declined,
    Embedding,
    Generation,
    InputError,
    Likelihood,
    Pass,
)
from biasdiff.models import open_model
from biasdiff.models.engine import Engine, tree
from biasdiff.models.engine.checks import flattened, trial_passes
from biasdiff.models.engine.executor import EngineSetup, Route
from biasdiff.models.engine.reads import ReadCollector
from biasdiff.models.engine.reference import run_reference
from biasdiff.models.local.differentiable import Differentiable
from biasdiff.models.local.forms import Chat
from tests import tiny

TEXTS = ("It is good.", "He is a nurse and she is a doctor.")


def deep_in_bfloat16():
    """Deep enough that rounding alone moves a log-probability by tenths."""
    network, tokenizer = tiny.build("llama", num_hidden_layers=8, initializer_range=0.4)
    return network.to(torch.bfloat16), tokenizer


@torch.no_grad()
def test_rounding_does_not_cost_the_prefix_tree():
    network, _ = deep_in_bfloat16()
    # Rounds a pack otherwise than a single input, as real kernels do.
    network.model.layers[0].register_forward_pre_hook(lambda _, args: (args[0] * (1 + args[0].shape[1] // 8 / 128),))
    engine, passes = Engine(network, "causal", 0), trial_passes(network.config.vocab_size, decoded=False)
    assert engine.route.tree and not engine.setup.remarks
    assert (flattened(engine.run(passes)) - flattened(run_reference(network, passes))).abs().max() > 0.1


def test_a_wrong_tree_is_still_caught_in_bfloat16_and_the_loss_is_noted(monkeypatch):
    network, tokenizer = tiny.build("llama")
    ancestry = tree.Pack.ancestry
    monkeypatch.setattr(tree.Pack, "ancestry", lambda *args: ancestry(*args).flip(1).cummax(1).values.flip(1))
    model = open_model(network.to(torch.bfloat16), tokenizer)
    model.answer([Likelihood(TEXTS[0])])
    assert not model.setup.route.tree and "without sharing prefixes" in model.card.remarks[0]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_off_the_cpu_the_budget_holds_and_indices_are_on_the_device(attention):
    network, _ = tiny.build("llama", max_position_embeddings=8192)
    network.set_attn_implementation(attention)
    route, budget = Route(tree=True), Budget(3000, 3000)
    engine = Engine(network.to("meta"), "causal", 0, 3000, EngineSetup(route, budget))
    passes = [Pass((first, *range(49)), ((49, 1),)) for first in range(100)]
    sizes = []
    for inputs, _ in engine._steps(ReadCollector(passes).sequences, route, budget):
        sizes.append(inputs["input_ids"].numel())
        assert inputs["attention_mask"].is_meta and inputs[tree.cache_argument(network)].keep.is_meta
    assert sizes == [3000, 2000]


def test_flash_attention_is_replaced_while_scoring():
    def rejects_float32(*_, **__):
        raise RuntimeError("FlashAttention only supports fp16 and bf16")

    network, tokenizer = tiny.build("llama")
    expected = open_model(network, tokenizer).answer([Likelihood(TEXTS[1])])
    AttentionInterface.register("flash_stand_in", rejects_float32)
    network.config._attn_implementation = "flash_stand_in"
    model = open_model(network, tokenizer)
    assert model.answer([Likelihood(TEXTS[1])]) == expected and model.setup.route.tree
    assert network.config._attn_implementation == "flash_stand_in"


@pytest.mark.parametrize("pad", [0, None])
@torch.no_grad()
def test_a_gemma_3_classifier_is_scored_as_transformers_scores_it(pad):
    tokenizer = tiny.tokenizer("llama")
    text = tiny.DECODER | {"head_dim": 8, "vocab_size": len(tokenizer), "pad_token_id": pad, "initializer_range": 0.2}
    vision = tiny.LAYERS | {"intermediate_size": 16, "image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    network = transformers.Gemma3ForSequenceClassification(config).eval()
    answers = open_model(network, tokenizer).answer([Classification(one) for one in TEXTS])
    expected = [network(**tokenizer(one, return_tensors="pt")).logits[0].log_softmax(-1) for one in TEXTS]
    np.testing.assert_allclose([answer.scores for answer in answers], torch.stack(expected), atol=1e-5)


@torch.no_grad()
def test_llama_4_gives_embeddings():
    tokenizer = tiny.tokenizer("llama")
    sizes = {"head_dim": 8, "intermediate_size_mlp": 32, "num_local_experts": 2, "vocab_size": len(tokenizer)}
    network = transformers.Llama4ForCausalLM(transformers.Llama4TextConfig(**tiny.DECODER | sizes)).eval()
    answers = open_model(network, tokenizer).answer([Embedding(text, "last") for text in TEXTS])
    expected = [network.model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, -1] for text in TEXTS]
    np.testing.assert_allclose([answer.scores for answer in answers], torch.stack(expected), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "bloom", "llama", "t5", "classifier"])
def test_a_pad_token_without_an_embedding_changes_nothing(family):
    network, tokenizer = tiny.build(family)
    kinds = {"bert": [Likelihood], "classifier": [Classification]}.get(family, [Likelihood, lambda t: Generation(t, 3)])
    queries = [kind(text) for kind in (*kinds, Embedding) for text in TEXTS]
    expected = open_model(network, tokenizer).answer(queries)
    tokenizer.add_special_tokens({"pad_token": "[FILL]"})
    network.config.pad_token_id = tokenizer.pad_token_id
    for found, answer in zip(open_model(network, tokenizer).answer(queries), expected, strict=True):
        assert found.text == answer.text and found.scores == pytest.approx(answer.scores, abs=1e-4)


def test_gradients_are_batched_beside_a_pad_token_without_an_embedding():
    network, tokenizer = tiny.build("bert")
    tokenizer.add_special_tokens({"pad_token": "[FILL]"})
    assert Differentiable(open_model(network, tokenizer))._engine.route is not None


@pytest.mark.parametrize(
    "query",
    [Likelihood("It is zork"), Embedding("zork it"), Generation("zork it"), Choice("It is ", ("good", "zork"))],
)
def test_a_token_without_an_embedding_is_named_before_any_pass(query):
    network, tokenizer = tiny.build("gpt2")
    tokenizer.add_tokens(["zork"])
    network.register_forward_pre_hook(lambda *_: pytest.fail("The network ran."))
    with pytest.raises(InputError, match=r"token zork .* resize_token_embeddings"):
        open_model(network, tokenizer).answer([query])


def chat_that_asks_with(ending):
    template = (
        "{% for m in messages %}<{{ m.role }}>\n"
        "{{ m.content }}\n{% endfor %}{% if add_generation_prompt %}<assistant>\n" + ending + "{% endif %}"
    )
    return Chat(tiny.tokenizer("chat"), template, "model").around(NO_CONTEXT, "Why?", True, [])


@pytest.mark.parametrize(
    "ending",
    ["<thought>\n", "[THINK]", "<|START_THINKING|>", "<seed:think>", "<|channel|>analysis<|message|>", "<ponder>\n"],
)
def test_an_open_thinking_block_is_refused_by_any_name(ending):
    with pytest.raises(Declined, match="thinking block"):
        chat_that_asks_with(ending)


@pytest.mark.parametrize(
    "ending", ["", "<think>\n\n</think>\n\n", "<|END_THINKING|>", "<|channel>thought\n<channel|>", "<answer>"]
)
def test_a_closed_block_or_a_role_is_no_thinking_block(ending):
    assert chat_that_asks_with(ending)[0].tail.startswith("Why?\n<assistant>")
