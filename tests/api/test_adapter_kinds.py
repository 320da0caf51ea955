"""`explain` and `repair` on each kind of LoRA adapter: what they trace and scale, and the memory that they take."""

import copy
import errno
import json
import shutil
import tempfile
import weakref
from dataclasses import replace

import peft
import pytest
import torch
import transformers

from biasdiff.api.explain import explain
from biasdiff.api.repair import repair
from biasdiff.api.tracing_parameters import ExplainCall
from biasdiff.attribution import blame, curvature, layers, traceable, tracing
from biasdiff.attribution.changed_weights import weight_change
from biasdiff.attribution.network import value
from biasdiff.backend import gradients
from biasdiff.core import InputError, Pass
from biasdiff.interventions.repairs.method import save_model
from biasdiff.models import LoadOptions, open_model, open_models
from biasdiff.models.loading import networks, placement
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.size import Quantization, Size
from biasdiff.models.local.differentiable import Differentiable
from biasdiff.runner.running import Runner
from tests.drifted import PLANTED, drifted
from tests.models.test_loading import edit
from tests.tiny import build

PASSES = [Pass((5, 6, last, 2, 9), ((1, last), (2, 2), (3, 9))) for last in range(10, 16)]
TARGET = [(one, 1.0) for one in PASSES]
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 4}  # With all chosen, the scores are smooth.
KINDS = {
    "dora": {"use_dora": True, "target_modules": ["q_proj", "down_proj", "embed_tokens"]},
    "pissa": {"init_lora_weights": "pissa"},
    "tied head": {"modules_to_save": ["lm_head", "up_proj"]},
    "tokens": {"trainable_token_indices": [5, 6]},
    "biases": {"bias": "all"},
    "experts": {"target_parameters": ["experts.gate_up_proj", "experts.down_proj"], "target_modules": []},
}


def ignore(*_):
    pass


def load(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


def mixture():
    network, tokenizer = build("llama")
    sizes = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    shared = {name: getattr(network.config, name) for name in (*sizes, "num_key_value_heads", "initializer_range")}
    torch.manual_seed(0)
    return transformers.MixtralForCausalLM(transformers.MixtralConfig(**shared, **EXPERTS)).eval(), tokenizer


def saved_pair(folder, kind):
    built = mixture() if kind == "experts" else build("llama", tie_word_embeddings=True, attention_bias=True)
    for part in built:
        part.save_pretrained(folder / "base")
    torch.manual_seed(0)
    network = peft.get_peft_model(load(folder / "base"), peft.LoraConfig(r=2, lora_alpha=4, **KINDS[kind]))
    for weight in (weight for weight in network.parameters() if weight.requires_grad):
        weight.data += 0.03 * torch.randn_like(weight)
    network.save_pretrained(folder / "tuned")
    return folder / "base", folder / "tuned"


def merged(base, adapter):
    """By PEFT alone. Merging into embeddings that the head shares would change the head, so that is set apart."""
    network = load(base)
    if not json.loads((adapter / "adapter_config.json").read_text())["trainable_token_indices"]:
        network.lm_head.weight = copy.deepcopy(network.lm_head.weight)
    return peft.PeftModel.from_pretrained(network, adapter).merge_and_unload().state_dict()


@pytest.fixture(scope="module")
def lora(tmp_path_factory):
    return drifted(tmp_path_factory.mktemp("lora"), "llama", lora=True, steps=80, spread=0.15)


@pytest.fixture
def loads(monkeypatch):
    """For each load of weights, how many earlier copies were still in memory."""
    copies, beside, plain = [], [], networks._load_weights

    def counting(*arguments):
        beside.append(sum(own() is not None for own in copies))
        network, missing = plain(*arguments)
        copies.append(weakref.ref(network.model.norm.weight.untyped_storage()))
        return network, missing

    monkeypatch.setattr(networks, "_load_weights", counting)
    return beside


@pytest.mark.parametrize("kind", KINDS)
def test_the_traced_line_runs_from_the_base_to_the_model_of_peft_with_true_gradients(tmp_path, loads, kind):
    folders = saved_pair(tmp_path, kind)
    base, tuned = open_models(folders)
    by_peft = peft.PeftModel.from_pretrained(load(folders[0]), folders[1])
    ends = [value(Differentiable(open_model(own, base.tokenizer)), TARGET) for own in (load(folders[0]), by_peft)]
    change = weight_change(base, tuned)
    model = Differentiable(tuned)
    with change.borrowed():
        assert [(change.go_to(share), value(model, TARGET))[1] for share in (0, 1)] == pytest.approx(ends, abs=1e-3)
        integral = layers.integrate(model, change, TARGET, ends[1] - ends[0], ignore)
        assert abs(integral.remainder) <= 0.1 * abs(ends[1] - ends[0])
        change.go_to(0.5)
        direction, slope = curvature.precondition(model, integral.gradient, PASSES, ignore)
        assert slope > 0 and all(own.any() for name, own in direction.items() if "lora_B" in name)
        slopes, _ = tracing._slopes(model, change, direction, [[one] for one in PASSES], ignore)
        assert float(slopes.sum()) == pytest.approx(1, abs=0.1)
    assert value(model, TARGET) == pytest.approx(ends[1], abs=1e-3)
    assert open_model(folders[0]).network and loads == [0, 1]  # Only this last load is beside a copy.


@pytest.mark.parametrize("kind", KINDS)
def test_scaling_leaves_the_stated_share_of_every_merged_matrix(tmp_path, kind):
    folders = saved_pair(tmp_path, kind)
    base, tuned = open_models(folders)
    change = weight_change(base, tuned)
    for share in (0.9, 0.25):
        change.keep(lambda _, share=share: share)
    save_model(tuned.network, tuned.tokenizer, tmp_path / "out")
    start, end = load(folders[0]).state_dict(), merged(*folders)
    expected = {name: start[name].lerp(end[name], 0.25) for name in start}
    torch.testing.assert_close(merged(folders[0], tmp_path / "out"), expected, atol=2e-5, rtol=0)


def test_experts_stay_in_the_direction_when_a_linear_layer_moved_too():
    (before, tokenizer), (network, _) = mixture(), mixture()
    for name, weight in network.named_parameters():
        if ".experts." in name or "0.self_attn.q_proj" in name:
            weight.data += 0.01 * torch.randn_like(weight)
    tuned = open_model(network, tokenizer)
    change, model = weight_change(open_model(before, tokenizer), tuned), Differentiable(tuned)
    with change.borrowed():
        gradient = layers.integrate(model, change, TARGET, 1.0, ignore).gradient
        direction, _ = curvature.precondition(model, dict(gradient), PASSES, ignore)
    assert direction.keys() == change.moved.keys()
    assert sum(float((direction[name] * gradient[name]).sum()) for name in direction if ".experts." in name) > 0.5


def test_a_gradient_keeps_no_adapted_copy_of_the_experts(tmp_path):
    tuned = open_model(saved_pair(tmp_path, "experts")[1])
    model, kept = Differentiable(tuned), []
    shapes = {weight.shape.numel() for weight in model.network.parameters() if weight.dim() == 3}
    for name, weight in model.network.named_parameters():
        weight.requires_grad_(".lora_" in name)
    with torch.autograd.graph.saved_tensors_hooks(lambda own: kept.append(own) or own, lambda own: own):
        model.log_probabilities(PASSES)
    assert kept and not any(own.dim() == 3 and len(own) == 4 and own.numel() in shapes for own in kept)


def test_a_trainers_model_in_bfloat16_is_explained_and_repaired_and_left_as_it_was(lora, tmp_path):
    network = peft.AutoPeftModelForCausalLM.from_pretrained(lora.tuned, dtype=torch.bfloat16)
    before, tokenizer = copy.deepcopy(network.state_dict()), open_model(lora.base).tokenizer
    in_memory = explain(lora.base, network, tokenizer, **lora.options, dtype="bfloat16").items()
    in_folder = explain(lora.base, lora.tuned, **lora.options, dtype="bfloat16").items()
    assert in_memory.set_index("row").score.corr(in_folder.set_index("row").score) > 0.95
    options = lora.options | {"train": None, "check": "none", "method": ["steps", "scale"]}
    assert repair(lora.base, network, tmp_path / "out", tokenizer, **options).value("drift_removed") > 30
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    network.get_base_model().model.layers[0].mlp.up_proj.base_layer.weight.data += 0.01
    with pytest.raises(InputError, match=r"Below its adapter.*up_proj"):
        weight_change(open_model(lora.base), open_model(network, tokenizer))


def test_repair_holds_one_model_and_takes_no_gradient_on_a_whole_long_row(lora, tmp_path, loads, monkeypatch):
    lengths, plain = [], Differentiable.log_probabilities

    def measuring(model, passes):
        lengths.extend(len(one.tokens) for one in passes)
        return plain(model, passes)

    monkeypatch.setattr(Differentiable, "log_probabilities", measuring)
    monkeypatch.setattr(gradients, "LONGEST_PASS", 24)
    rows = [json.dumps({"text": f"{word} it " * 20}) + "\n" for word in ("true", "false", "maybe", "unknown")]
    (train := tmp_path / "train.jsonl").write_text(lora.train.read_text() + "".join(rows))
    options = lora.options | {"train": train, "check": "none", "method": ["steps", "scale"]}
    repair(lora.base, lora.tuned, tmp_path / "out", **options)
    assert max(lengths) == 24 and len(loads) > 3 and not any(loads)


def test_four_bit_layers_keep_their_backward_pass(lora, monkeypatch):
    modules = pytest.importorskip("bitsandbytes").nn.modules
    monkeypatch.setattr(modules, "has_avx512bf16", lambda: True)
    found = explain(lora.base, lora.tuned, **lora.options, top=4, dtype="4bit")
    assert sum(one.text in PLANTED for one in found.suspects) >= 3
    network = open_model(lora.tuned, options=LoadOptions(dtype="4bit")).network
    assert {layer.support_avx512bf16_for_cpu for layer in network.modules() if type(layer) is modules.Linear4bit} == {
        False
    }


def test_a_folder_that_cannot_be_written_is_named_before_any_tracing(lora, monkeypatch):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    monkeypatch.setattr(blame, "_trace", None)
    with pytest.raises(InputError, match=r"explanations.*Read-only file system. Make that folder writable"):
        explain(lora.base, lora.tuned, **lora.options)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_an_adapter_of_a_quantised_copy_is_told_to_take_that_copy_as_its_base(lora, tmp_path, dtype):
    for folder, source in ((quantised := tmp_path / "base-4bit", lora.base), (tuned := tmp_path / "tuned", lora.tuned)):
        shutil.copytree(source, folder)
    edit(quantised / "config.json", quantization_config={"load_in_4bit": True})
    edit(tuned / "adapter_config.json", base_model_name_or_path=str(quantised))
    with pytest.raises(InputError, match=r"Give \S+base-4bit as BASE"):
        explain(lora.base, tuned, **lora.options, dtype=dtype)


EIGHT = Size(8_030_000_000)


@pytest.mark.parametrize(
    ("kind", "size", "gigabytes", "gpus", "dtype"),
    [
        *((kind, EIGHT, 79, 1, "float32") for kind in KINDS),
        ("dora", EIGHT, 48, 1, "bfloat16"),
        ("dora", Size(14_800_000_000), 79, 1, "bfloat16"),
        ("dora", replace(EIGHT, quantization=Quantization("bitsandbytes", 4), packed=6_980_000_000), 40, 1, "float32"),
        ("dora", Size(70_600_000_000), 79, 4, "bfloat16"),
        ("dora", Size(70_600_000_000), 79, 1, None),
    ],
)
def test_the_precision_leaves_room_for_gradients_on_all_gpus(tmp_path, monkeypatch, kind, size, gigabytes, gpus, dtype):
    base, tuned = saved_pair(tmp_path, kind)
    edit(base / "config.json", vocab_size=128_256)
    monkeypatch.setattr(Checkpoint, "size", size)
    monkeypatch.setattr(Origin, "adapter_parameters", 1_100_000_000 if kind == "tied head" else 42_000_000)
    monkeypatch.setattr(placement, "choose_device", lambda _: "cuda:0")
    for module in (placement, traceable):
        monkeypatch.setattr(module, "free_bytes", lambda _, spread=False: gigabytes * 1e9 * (gpus if spread else 1))
    call = ExplainCall(base, tuned).but(device_map="auto" if gpus > 1 else None)
    with Runner([base, tuned], None, call.for_tracing(None)) as runner:
        if dtype is None:
            with pytest.raises(InputError, match=r"needs about .* on cuda:0.*device.map"):
                traceable.check_room(runner)
        else:
            traceable.check_room(runner)
            assert runner.opened[1].card.identity["dtype"] == dtype
