import copy

import peft
import pytest
import torch

from biasdiff.backend import products
from biasdiff.core import Embedding, Generation, Likelihood
from biasdiff.models import open_model
from biasdiff.models.engine import packing
from tests.tiny import build

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="This torch has no oneDNN.")
WIDE = {"hidden_size": 64}  # So that a matrix covers whole pages of memory.


@pytest.fixture(autouse=True)
def onednn_for_tiny_models(monkeypatch):
    monkeypatch.setattr(products, "prefers_onednn", lambda: True)
    monkeypatch.setattr(packing, "_NARROWEST", 16)


def is_packed(network):
    return any(type(module) is packing.PackedLinear for module in network.modules())


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_a_stored_model_answers_alike_when_packed_and_is_lent_as_it_was_saved(tmp_path, family):
    network, tokenizer = build(family, **{} if family == "t5" else WIDE)
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    queries = [Likelihood("He is a nurse."), Embedding("It is good"), Generation("It is", 4)][: 3 - (family == "bert")]
    model = open_model(tmp_path)
    for found, expected in zip(model.answer(queries), open_model(network, tokenizer).answer(queries), strict=True):
        assert found.text == expected.text and found.scores == pytest.approx(expected.scores, abs=1e-4)
    assert is_packed(model.weights.network()) and not is_packed(network) and not model.card.remarks
    lent = model.network
    torch.testing.assert_close(lent.state_dict(), network.state_dict(), atol=0, rtol=0)
    assert [name for name, _ in lent.named_parameters()] == [name for name, _ in network.named_parameters()]
    assert all(weight.requires_grad and weight.is_contiguous() for weight in lent.parameters())


@pytest.mark.parametrize("dora", [False, True])
def test_packing_is_undone_where_a_layer_reads_the_matrix_itself(dora):
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, use_dora=dora)
    network = peft.get_peft_model(build("llama", **WIDE)[0], config).eval()
    before = copy.deepcopy(network.state_dict())
    packing.pack(network)
    assert is_packed(network) != dora
    packing.unpack(network)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_a_matrix_that_two_layers_share_is_left_alone():
    network, _ = build("llama", **WIDE)
    first, second = (layer.mlp for layer in network.model.layers)
    second.up_proj.weight = first.up_proj.weight
    packing.pack(network)
    assert is_packed(first.down_proj) and not is_packed(first.up_proj) and not is_packed(second.up_proj)
