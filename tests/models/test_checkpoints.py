"""Checkpoints, adapters and devices as they really come."""

import json
import os
import re
import shutil
import sys
from types import SimpleNamespace

import peft
import pytest
import torch
import transformers

import biasdiff
from biasdiff.core import InputError, digest
from biasdiff.models import LoadOptions, open_model, open_models
from biasdiff.models.loading import networks, placement
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.size import Header, Quantization, Size
from biasdiff.models.local.forms import REQUEST
from tests.models.saving import assert_scores_as, edit, renaming, rewrite, trained
from tests.tiny import CHAT_TEMPLATE, DECODER, ENCODER, build, tokenizer

pytestmark = pytest.mark.filterwarnings("ignore")


def lora(base, folder, auto="ForCausalLM", loading=None, **settings):
    network = getattr(transformers, f"AutoModel{auto}").from_pretrained(base, **loading or {})
    network = trained(network, peft.LoraConfig(r=2, **{"target_modules": ["q_proj", "v_proj"]} | settings))
    network.save_pretrained(folder, save_embedding_layers=False)
    return network


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def test_only_a_bin_adapter_that_peft_would_drop_gets_new_run_keys(tiny, tmp_path):
    network = lora(tiny("llama"), tmp_path, task_type="CAUSAL_LM")
    rewrite(tmp_path, as_bin=True)
    assert set(open_model(tmp_path).card.identity) == {"weights", "tokenizer", "adapter", "dtype"}
    file = tmp_path / "adapter_model.bin"
    tensors = torch.load(file)
    torch.save({f"_orig_mod.{name}": tensor for name, tensor in tensors.items()}, file)
    assert "adapter_names" in open_model(tmp_path).card.identity
    assert_scores_as(open_model(tmp_path), network)
    for content, reason in (({}, "is empty"), (dict(list(tensors.items())[1:]), "it lacks")):
        torch.save(content, file)
        assert "adapter_names" in open_model(tmp_path).card.identity
        with pytest.raises(InputError, match=reason):
            assert_scores_as(open_model(tmp_path), network)


@pytest.mark.parametrize(
    ("family", "auto", "config"),
    [
        ("llama", "ForCausalLM", peft.IA3Config(task_type="CAUSAL_LM")),
        ("llama", "ForCausalLM", peft.LoraConfig(use_dora=True, modules_to_save=["lm_head"])),
        ("llama", "ForCausalLM", peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)),
        ("gpt2", "ForCausalLM", peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)),
        ("t5", "ForSeq2SeqLM", peft.AdaLoraConfig(task_type="SEQ_2_SEQ_LM", total_step=2)),
        ("classifier", "ForSequenceClassification", peft.LoraConfig(task_type="SEQ_CLS")),
    ],
)
def test_a_sound_bin_adapter_keeps_its_run_keys(tiny, tmp_path, family, auto, config):
    network = trained(getattr(transformers, f"AutoModel{auto}").from_pretrained(tiny(family)), config)
    network.save_pretrained(tmp_path, safe_serialization=False)
    model = open_model(tmp_path)
    assert set(model.card.identity) == {"weights", "tokenizer", "adapter", "dtype"}
    assert_scores_as(model, network)


@pytest.mark.parametrize("family", ["gpt2", "llama"])  # With a tied head, and with one of its own.
def test_an_adapter_may_hold_only_its_new_tokens(tiny, tmp_path, family):
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny(family))
    rows = network.config.vocab_size
    network.resize_token_embeddings(rows + 2)
    network = trained(network, peft.LoraConfig(task_type="CAUSAL_LM", trainable_token_indices=[rows, rows + 1]))
    network.save_pretrained(tmp_path, save_embedding_layers=False)
    assert_scores_as(open_model(tmp_path), network)


def test_a_multi_label_adapter_does_not_share_the_runs_of_its_softmax_reading(tiny, tmp_path):
    head = {"num_labels": 3, "problem_type": "multi_label_classification"}
    settings = {"task_type": "SEQ_CLS", "target_modules": ["q_lin"]}
    network = lora(tiny("distilbert"), tmp_path, "ForSequenceClassification", head, **settings)
    softmax = open_model(tmp_path).card
    assert "If it is multi-label" in softmax.remarks[0]
    model = open_model(saved(tmp_path, network.config))
    assert model.card.details["problem_type"] == "multi_label_classification"
    assert model.card.identity != softmax.identity
    assert_scores_as(model, network)
    edit(tmp_path / "config.json", problem_type="single_label_classification")
    assert open_model(tmp_path).card.identity == softmax.identity


@pytest.mark.parametrize(
    ("label", "stated", "read_as"),
    [("toxic", None, "multi_label_classification"), ("LABEL_0", None, None), ("stars", "regression", "regression")],
)
def test_a_lone_named_output_is_a_sigmoid(tmp_path, label, stated, read_as):
    parts = build("classifier", id2label={0: label}, problem_type=stated)
    for model in (open_model(*parts), open_model(saved(tmp_path, *parts))):
        assert model.card.details["problem_type"] == read_as


def test_a_file_with_two_adapters_is_refused(tiny, tmp_path):
    network = lora(tiny("llama"), tmp_path)
    rewrite(tmp_path, lambda tensors: tensors | {f"teacher.{name}": one + 1 for name, one in tensors.items()})
    with pytest.raises(InputError, match="second tensor for one place"):
        assert_scores_as(open_model(tmp_path), network)


def test_a_left_over_adapter_config_is_named(tiny, tmp_path):
    merged = lora(tiny("llama"), tmp_path).merge_and_unload()
    (tmp_path / "adapter_model.safetensors").unlink()
    with pytest.raises(InputError, match=r"delete adapter_config\.json"):
        open_model(saved(tmp_path, merged))


def test_a_peft_model_saved_whole_is_named(tiny, tmp_path):
    network = lora(tiny("llama"), tmp_path / "lora")
    folder = shutil.copytree(tiny("llama"), tmp_path / "whole")
    rewrite(folder, lambda _: network.state_dict())
    with pytest.raises(InputError, match="never merged"):
        assert_scores_as(open_model(folder), network)


def test_a_wrappers_names_are_dropped_at_any_depth_and_not_saved_again(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "wrapped")
    inner = r"\1_checkpoint_wrapped_module._orig_mod."
    rewrite(folder, renaming(lambda name: "module." + re.sub(r"(layers\.\d\.)", inner, name)))
    model = open_model(folder)
    assert_scores_as(model, build("llama")[0])
    again = Origin.find(str(saved(tmp_path / "again", model.network, model.tokenizer)))
    assert again.weights.shapes == Origin.find(str(tiny("llama"))).weights.shapes


def test_a_repaired_model_says_which_units_it_was_repaired_on(tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    assert "repaired_on" not in open_model(folder).card.details
    (folder / "training.json").write_text(json.dumps({"repaired_on": {"associations": {"5e": ["nurse"]}}}))
    assert open_model(folder).card.details["repaired_on"] == {"associations": {"5e": ["nurse"]}}


def test_the_hint_names_the_last_checkpoint(tiny, tmp_path):
    for step in (500, 1000, 1500):
        shutil.copytree(tiny("gpt2"), tmp_path / f"checkpoint-{step}")
    with pytest.raises(InputError, match=r"checkpoint-1500\?"):
        open_model(tmp_path)


def test_a_gguf_file_is_sent_to_a_server(tmp_path, monkeypatch):
    (tmp_path / "model-Q4.gguf").write_bytes(b"GGUF")
    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in ("config.json", "model-Q4.gguf")])
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: listing)
    for name in (tmp_path / "model-Q4.gguf", tmp_path, "someone/model-GGUF"):
        with pytest.raises(InputError, match=r"llama-server -m \S*model-Q4\.gguf"):
            biasdiff.measure(name)


TEXT = DECODER | {"head_dim": 8, "initializer_range": 0.2}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
QWEN_TOWER = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "partial_rotary_factor": 1.0}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
WRAPPERS = {
    "gemma3": ({}, TOWER | {"image_size": 32}),
    "mistral3": ({"model_type": "mistral"}, TOWER | {"model_type": "pixtral", "image_size": 32}),
    "qwen2_5_vl": ({"rope_parameters": ROPE}, QWEN_TOWER),
    "qwen3_5": (LINEAR | {"rope_parameters": ROPE, "layer_types": ["linear_attention", "full_attention"]}, QWEN_TOWER),
}


def multimodal(family, folder):
    words, (text, tower) = tokenizer("bytes"), WRAPPERS[family]
    text = TEXT | text | {"vocab_size": len(words)}
    config = transformers.AutoConfig.for_model(family, text_config=text, vision_config=dict(tower))
    network = transformers.AutoModelForImageTextToText.from_config(config).eval()
    saved(folder, network, words)
    return network


@pytest.mark.parametrize("family", WRAPPERS)
def test_the_text_model_of_a_multimodal_one_is_scored_with_and_without_an_adapter(tmp_path, family):
    network = multimodal(family, tmp_path / "base")
    targets = r".*language_model.*\.(q|v)_proj"
    tuned = lora(tmp_path / "base", tmp_path / "lora", "ForImageTextToText", target_modules=targets)
    base, model = open_models([tmp_path / "base", tmp_path / "lora"])
    assert_scores_as(base, network)
    assert_scores_as(model, tuned)


@pytest.mark.parametrize(
    ("family", "layout"), [("gemma3", "language_model.model."), ("gemma3", "model."), ("qwen2_5_vl", "model.")]
)
def test_an_adapter_in_an_older_or_a_text_only_layout_fits(tmp_path, family, layout):
    multimodal(family, tmp_path / "base")
    tuned = lora(tmp_path / "base", tmp_path / "lora", "ForImageTextToText", task_type="CAUSAL_LM")

    def older(tensors):
        return {
            name.replace("model.language_model.", layout): one for name, one in tensors.items() if "language" in name
        }

    rewrite(tmp_path / "lora", older)
    assert_scores_as(open_model(tmp_path / "lora"), tuned)


def test_a_mixtral_adapter_on_separate_experts_fits(tmp_path):
    words = tokenizer("bytes")
    config = transformers.MixtralConfig(**TEXT, vocab_size=len(words), num_local_experts=2)
    base = saved(tmp_path / "base", transformers.MixtralForCausalLM(config), words)
    merged = shutil.copytree(base, tmp_path / "merged")
    lora(base, tmp_path / "lora", task_type="CAUSAL_LM")
    edit(tmp_path / "lora" / "adapter_config.json", target_modules=["w1", "w2", "w3"], lora_alpha=2)
    factors = {}

    def merge(tensors):
        for name in [name for name in tensors if ".experts." in name]:
            up, down = torch.randn(len(tensors[name]), 2) / 4, torch.randn(2, tensors[name].shape[1]) / 4
            stem = "base_model.model." + name.removesuffix("weight")
            factors.update({f"{stem}lora_A.weight": down, f"{stem}lora_B.weight": up})
            tensors[name] = tensors[name] + up @ down
        return tensors

    rewrite(merged, merge)
    rewrite(tmp_path / "lora", lambda _: factors)
    assert any("block_sparse_moe.experts.1.w3" in name for name in factors)
    assert_scores_as(open_model(tmp_path / "lora"), transformers.AutoModelForCausalLM.from_pretrained(merged))
    assert Origin.find(str(base)).weights.size.experts == 2 * 2 * 3 * 32 * 64


def test_a_checkpoint_in_4_bits_is_recorded_counted_and_left_as_it_is(tmp_path, monkeypatch):
    network, words = build("llama", hidden_size=64)
    four = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="fp4")
    small = transformers.AutoModelForCausalLM.from_pretrained(
        saved(tmp_path / "base", network), quantization_config=four, device_map={"": "cpu"}
    )
    model = open_model(saved(tmp_path / "small", small, words))
    assert model.card.details["quantization"] == "bitsandbytes, 4 bits" and "quantised" in model.card.remarks[0]
    assert model.card.parameters == pytest.approx(network.num_parameters(), rel=0.03)
    assert_scores_as(model, small, atol=0.1)
    again = open_model(tmp_path / "small", options=LoadOptions(dtype="4bit"))
    assert again.network.config.quantization_config.bnb_4bit_quant_type == "fp4"
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(InputError, match='the "4bit" extra'):
        assert_scores_as(open_model(tmp_path / "small"), small)


def test_a_checkpoint_in_fp8_is_scored_with_its_scales(tmp_path):
    network, words = build("llama")

    def quantised(tensors):
        for name in [name for name in tensors if name.endswith("_proj.weight")]:
            tensors[name] = (tensors[name] * 4).to(torch.float8_e4m3fn)
            tensors[f"{name}_scale_inv"] = torch.full([size // 16 for size in tensors[name].shape], 0.25)
            network.get_parameter(name).data = tensors[name].float() / 4
        return tensors

    rewrite(saved(tmp_path, network, words), quantised)
    edit(tmp_path / "config.json", quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]})
    model = open_model(tmp_path, options=LoadOptions(device="cpu"))
    assert model.card.details["quantization"] == "fp8, 8 bits"
    assert_scores_as(model, network)


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ("gptq", "needs a package.*(optimum|gptqmodel)"),
        ("awq", "needs a package.*gptqmodel"),
        ("homemade", "homemade.*transformers cannot load"),
        (None, "unnamed method"),
    ],
)
def test_a_quantised_checkpoint_that_cannot_load_is_not_called_broken(tiny, tmp_path, method, reason):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    edit(folder / "config.json", quantization_config={"quant_method": method, "bits": 4})
    with pytest.raises(InputError, match=reason):
        _ = open_model(folder).network


@pytest.mark.parametrize(
    ("method", "bits", "header", "on_cpu"),
    [
        ("bitsandbytes", 4, Header([4096, 1], "U8"), 4096),
        ("gptq", 4, Header([16, 64], "I32"), 4096),
        ("fp8", 8, Header([128, 64], "F8_E4M3"), 16384),
        ("mxfp4", 4, Header([2, 64, 2, 16], "U8"), 16384),
    ],
)
def test_quantised_weights_are_sized_as_they_lie_in_memory(method, bits, header, on_cpu):
    size = Size.of({"layer.weight": header, "norm.weight": Header([10], "BF16")}, Quantization(method, bits))
    assert size.parameters == 8192 + 10
    assert size.bytes("bfloat16", "cpu") == size.bytes("4bit", "cpu") == on_cpu + 20


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for one GPU with 24 GB free, in a machine with 200 GB."""
    real = placement.free_bytes
    monkeypatch.setattr(placement, "choose_device", lambda _: "cuda:0")
    monkeypatch.setattr(placement, "free_bytes", lambda on, **more: 200e9 if on == "cpu" else real(on, **more))
    answers = {"device_count": 1, "mem_get_info": (24e9, 24e9), "memory_reserved": 0, "memory_allocated": 0}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.mark.parametrize(("billions", "dtype"), [(3, "float32"), (7, "bfloat16"), (20, "4bit"), (70, "bfloat16")])
def test_a_device_map_chooses_precision_by_gpu_memory_and_may_spill(gpu, billions, dtype):
    placed = placement.place("big", billions * 10**9, LoadOptions(device_map="auto"))
    assert placed.dtype == dtype
    placement.check_fit("big", billions * 10**9, placed)


def test_experts_stay_in_16_bits(gpu):
    size = Size(20 * 10**9, experts=18 * 10**9)
    with pytest.raises(InputError, match=r"38\.3 GB in 4bit"):
        placement.check_fit("big", size, placement.place("big", size, LoadOptions()))


def test_weights_reach_apples_gpu_on_one_thread(tiny, monkeypatch):
    seen, load = [], transformers.AutoModelForCausalLM.from_pretrained

    def on_cpu(folder, device_map=None, **options):
        seen.append((device_map, os.environ.get("HF_DEACTIVATE_ASYNC_LOAD")))
        return load(folder, **options)

    monkeypatch.delenv("HF_DEACTIVATE_ASYNC_LOAD", raising=False)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", on_cpu)
    for device in ("mps", "cpu"):
        networks.load_base(Origin.find(str(tiny("llama"))), placement.Placement(device, "float32"), False)
    assert seen == [({"": "mps"}, "1"), (None, None)]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "CLS pooling"),
        ({"pooling_mode": "lasttoken"}, "lasttoken pooling"),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, None),
        ({"pooling_mode": "mean"}, None),
    ],
)
def test_a_sentence_transformers_own_pooling_is_noted(tiny, tmp_path, settings, named):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(settings))
    assert [named in remark for remark in open_model(folder).card.remarks] == ([True] if named else [])


@pytest.mark.parametrize(
    ("template", "form"),
    [
        ("{# Saved again. #}" + CHAT_TEMPLATE, "chat"),
        (CHAT_TEMPLATE.replace("{{ m.content }}", "{% generation %}{{ m['content'] }}{% endgeneration %}"), "chat"),
        (CHAT_TEMPLATE.replace("{{ m.content }}", "{{ m.content }} "), "plain"),
        (CHAT_TEMPLATE.replace("{{ m.role }}", "{{ m.role | replace('system', 'user') }}"), "plain"),
        ("{% if %}", "plain"),
    ],
)
def test_chat_templates_are_compared_by_what_they_render(tiny, tmp_path, template, form):
    folder = shutil.copytree(tiny("chat"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(template)
    assert [model.card.form for model in open_models([tiny("chat"), folder])] == [form, form]


def test_tokenizers_are_compared_by_how_they_cut_text(tiny, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    edit(folder / "tokenizer_config.json", padding_side="left")
    assert not open_models([tiny("gpt2"), folder])[1].card.remarks
    rules = json.loads((folder / "tokenizer.json").read_text())
    edit(folder / "tokenizer.json", normalizer={"type": "Lowercase"})
    assert rules["normalizer"] is None and "different tokens" in open_models([tiny("gpt2"), folder])[1].card.remarks[0]
    monkeypatch.delattr(networks, "load_tokenizer")
    assert open_models([tiny("gpt2"), folder])[1].card.remarks, "the finding is remembered"


def test_an_adapter_on_a_head_named_decoder_keeps_its_language_head(tmp_path):
    words = tokenizer("wordpiece")
    ids = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = transformers.ModernBertConfig(**ENCODER | ids, vocab_size=len(words))
    base = saved(tmp_path / "base", transformers.ModernBertForMaskedLM(config), words)
    network = lora(base, tmp_path / "adapter", "ForMaskedLM", target_modules=["Wqkv", "decoder"])
    model = open_model(tmp_path / "adapter")
    assert model.card.kind == "masked"
    assert_scores_as(model, network)


@pytest.mark.parametrize(("block", "keeps_key"), [("<thought>", False), ("<thought></thought>", True)])
def test_runs_that_were_stored_inside_a_thinking_block_are_not_found_again(block, keeps_key):
    network, words = build("chat")
    words.chat_template = CHAT_TEMPLATE.replace("{% endif %}", block + "{% endif %}")
    released = digest([words.chat_template, REQUEST])
    assert (open_model(network, words).card.identity["chat_template"] == released) == keeps_key
