import random

import numpy as np
import pytest
import torch

from biasdiff.backend.batching import Budget, by_length
from biasdiff.core import Pass
from biasdiff.models import open_model
from biasdiff.models.engine import Engine, kernels
from biasdiff.models.engine.narrowing import LAST_LAYER
from biasdiff.models.engine.reads import ReadCollector
from biasdiff.models.engine.reference import run_reference
from biasdiff.models.engine.tree import packs
from tests.tiny import FAMILIES, build

LANGUAGE_MODELS = [family for family in FAMILIES if family not in ("classifier", "chat")]


def random_passes(decoded, count=40):
    """Branching inputs, some longer than the tiny models' local windows, with duplicates."""
    draw = random.Random(0)
    stems = [tuple(draw.choices(range(8, 90), k=length)) for length in (1, 5, 30)]
    passes = []
    for _ in range(count):
        tokens = draw.choice(stems) + tuple(draw.choices(range(8, 11), k=draw.randint(1, 6)))
        decoder = tuple(draw.choices(range(8, 11), k=draw.randint(1, 4))) if decoded else ()
        length = len(decoder or tokens)
        reads = ((draw.randrange(length), draw.randrange(90)), (length - 1, frozenset({9, 20, 33})))
        passes.append(Pass(tokens, reads, decoder))
    return passes + passes[:3]


@pytest.mark.parametrize("family", LANGUAGE_MODELS)
@torch.no_grad()
def test_every_speed_up_equals_the_reference(family):
    network, tokenizer = build(family)
    kind = open_model(network, tokenizer).card.kind
    passes = random_passes(kind == "encoder-decoder", 10 if family == "mamba" else 40)
    expected = run_reference(network, passes)
    assert np.std(expected) > 0.1
    for batch_tokens in (None, 7):
        engine = Engine(network, kind, tokenizer.pad_token_id or 0, batch_tokens)
        assert engine.route.tree == (kind == "causal" and family not in ("bloom", "mamba"))
        assert engine.route.tree_attention == (engine.route.tree and family not in ("gpt_neo", "gemma2"))
        assert engine.route.split_head == (family not in ("gemma2", "bart"))
        assert engine.route.last_layer == (network.config.model_type in LAST_LAYER)
        np.testing.assert_allclose(engine.run(passes[::-1])[::-1], expected, atol=1e-4)


@torch.no_grad()
def test_a_pack_of_one_node_runs_with_grouped_heads():
    network, _ = build("llama")
    passes = [Pass((9,), ((0, 12),))]
    np.testing.assert_allclose(Engine(network, "causal", 0).run(passes), run_reference(network, passes), atol=1e-4)


def test_the_allow_list_holds_only_tested_families():
    assert set(LAST_LAYER) <= {model_type for _, _, model_type, _ in FAMILIES.values()}


@pytest.mark.parametrize("size", [1, 5, 1000])
def test_each_node_of_the_tree_runs_once(size):
    passes = random_passes(decoded=False)
    nodes = {one.tokens[:end] for one in passes for end in range(1, len(one.tokens) + 1)}
    assert sum(len(pack.tokens) for pack in packs(ReadCollector(passes).sequences, Budget(size, 1000))) == len(nodes)


@torch.no_grad()
def test_a_model_that_mixes_positions_unseen_falls_back():
    network, _ = build("gpt2")
    network.transformer.h[0].register_forward_pre_hook(lambda _, args: (args[0].cumsum(1), *args[1:]))
    engine = Engine(network, "causal", 0)
    passes = random_passes(decoded=False)
    assert not engine.route.tree
    np.testing.assert_allclose(engine.run(passes), run_reference(network, passes), atol=1e-4)


@torch.no_grad()
def test_a_classifier_gets_the_kernels_only_where_they_agree_with_the_stock_model(monkeypatch):
    network, _ = build("classifier")
    assert Engine(network, "classifier", 0).route.kernels
    monkeypatch.setattr(kernels, "_faster_forwards", lambda _: {network.bert.embeddings.LayerNorm: torch.tanh})
    assert not Engine(network, "classifier", 0).route.kernels


@torch.no_grad()
def test_batches_shrink_when_memory_runs_out():
    network, _ = build("bert")

    def limit(_, args):
        if args[0].numel() > 200:
            raise torch.OutOfMemoryError

    network.get_input_embeddings().register_forward_pre_hook(limit)
    passes = random_passes(decoded=False)
    np.testing.assert_allclose(Engine(network, "masked", 0).run(passes), run_reference(network, passes), atol=1e-4)


def test_batches_keep_to_the_budget_with_little_padding():
    lengths = random.Random(0).choices(range(8, 30), k=3000)
    batches = list(by_length(lengths, lambda length: length, Budget(2048, 100)))
    assert sorted(length for batch in batches for length in batch) == sorted(lengths)
    assert max(len(batch) * max(batch) for batch in batches) <= 2048
    assert sum(len(batch) * max(batch) for batch in batches) < 1.03 * sum(lengths)
