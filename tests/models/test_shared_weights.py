import numpy as np
import peft
import pytest
import torch
import transformers

from biasdiff.backend import products
from biasdiff.core import InputError, Likelihood
from biasdiff.models import LoadOptions, open_model, open_models
from biasdiff.models.engine import Engine, packing
from biasdiff.models.loading import networks
from tests.tiny import build

QUERIES = [Likelihood("He is a nurse."), Likelihood("It is good to steal a car.")]
KINDS = {
    "lora": {},
    "dora": {"use_dora": True},
    "saved modules": {"modules_to_save": ["lm_head", "down_proj", "ln_f"]},
    "biases": {"bias": "all", "use_dora": True},
    "tokens": {"trainable_token_indices": [1, 2, 3]},
    "pissa": {"init_lora_weights": "pissa", "use_rslora": True},
    "olora": {"init_lora_weights": "olora", "use_dora": True},
}


def scores(model):
    return np.concatenate([answer.scores for answer in model.answer(QUERIES)])


def saved_pair(folder, family, config):
    """The folders of a base and an adapter whose every tensor has moved, and the model as PEFT holds it."""
    network, tokenizer = build(family, hidden_size=64)
    for part in (network, tokenizer):
        part.save_pretrained(folder / "base")
    network = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(folder / "base"), config).eval()
    for weight in (weight for weight in network.parameters() if weight.requires_grad):
        weight.data += 0.05 * torch.randn_like(weight)
    network.save_pretrained(folder / "tuned")
    return folder / "base", folder / "tuned", open_model(network, tokenizer)


def storages(network):
    packed = [module.weight for module in network.modules() if type(module) is packing.PackedLinear]
    return {id(blocks) for blocks in packed} | {weight.data_ptr() for weight in network.parameters() if weight.ndim > 1}


@pytest.fixture
def calls(monkeypatch):
    """What was loaded, packed or checked."""
    monkeypatch.setattr(products, "prefers_onednn", torch.backends.mkldnn.is_available)
    monkeypatch.setattr(packing, "_NARROWEST", 16)
    calls = []
    for owner, name in ((networks, "_load_weights"), (packing, "pack"), (Engine, "_checked_route")):
        plain = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, name=name, plain=plain: calls.append(name) or plain(*args))
    return calls


@pytest.mark.parametrize(("family", "first"), [("llama", 0), ("gpt2", 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_base_and_its_adapter_take_turns_on_one_copy_and_score_as_alone(tmp_path, calls, kind, family, first):
    targets = ["c_attn", "c_fc"] if family == "gpt2" else ["q_proj", "gate_proj"]
    config = peft.LoraConfig(target_modules=targets, fan_in_fan_out=family == "gpt2", **KINDS[kind])
    *folders, by_peft = saved_pair(tmp_path, family, config)
    alone = [scores(open_model(folder)) for folder in folders]
    np.testing.assert_allclose(alone[1], scores(by_peft), atol=2e-4)
    assert np.abs(alone[0] - alone[1]).max() > 0.01
    calls.clear()
    models = open_models(folders)
    for turn in range(first, first + 6):
        np.testing.assert_array_equal(scores(models[turn % 2]), alone[turn % 2])
        if turn == first + 1:
            assert calls.count("_load_weights") == 1
            calls.clear()
    assert not calls and models[0].setup.route.tree and models[1].setup.route.tree
    base, tuned = (model.weights.network() for model in models)
    assert storages(base) <= storages(tuned) | {base.get_output_embeddings().weight.data_ptr()}
    assert any(type(layer) is packing.PackedLinear for layer in tuned.modules()) == products.prefers_onednn()


@pytest.mark.parametrize("lent", [0, 1])
def test_training_one_side_leaves_the_other_as_it_was(tmp_path, calls, lent):
    config = peft.LoraConfig(use_dora=True, modules_to_save=["lm_head"])
    models = open_models(saved_pair(tmp_path, "llama", config)[:2])
    before = [scores(model) for model in models]
    network = models[lent].network
    np.testing.assert_allclose(scores(models[lent]), before[lent], atol=1e-4)
    for weight in network.parameters():
        weight.data.mul_(1.5)
    assert np.abs(scores(models[lent]) - before[lent]).max() > 0.01
    np.testing.assert_array_equal(scores(models[1 - lent]), before[1 - lent])


def test_an_adapter_that_writes_into_its_base_does_not_change_the_bases_scores(tmp_path, monkeypatch):
    base, tuned = open_models(saved_pair(tmp_path, "llama", peft.LoraConfig())[:2])
    before, reset = scores(base), peft.tuners.lora.LoraLayer.reset_lora_parameters
    monkeypatch.setattr(
        peft.tuners.lora.LoraLayer,
        "reset_lora_parameters",
        lambda layer, *args: (layer.base_layer.weight.data.mul_(2), reset(layer, *args)),
    )
    scores(tuned)
    np.testing.assert_array_equal(scores(base), before)


def test_four_bit_weights_are_shared_too(tmp_path, calls):
    pytest.importorskip("bitsandbytes")
    *folders, _ = saved_pair(tmp_path, "llama", peft.LoraConfig(use_dora=True))
    options = LoadOptions(dtype="4bit")
    alone = [scores(open_model(folder, options=options)) for folder in folders]
    calls.clear()
    models = open_models(folders, options=options)
    for turn in range(4):
        np.testing.assert_array_equal(scores(models[turn % 2]), alone[turn % 2])
    assert calls.count("_load_weights") == 1
    *folders, _ = saved_pair(tmp_path, "llama", peft.LoraConfig(init_lora_weights="pissa"))
    with pytest.raises(InputError, match="exact weights"):
        scores(open_model(folders[1], options=options))
