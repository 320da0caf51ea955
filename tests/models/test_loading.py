import json
import shutil
import weakref

import numpy as np
import peft
import pytest
import torch

import biasdiff
from biasdiff.core import Choice, Classification, Declined, InputError, Words
from biasdiff.core.model import NoLanguageHead, NonFiniteOutput
from biasdiff.models import LoadOptions, open_model, open_models
from biasdiff.models.loading import placement
from tests.tiny import build

QUERIES = [Choice(f"{text} is ", (Words(frozenset({"good"})), "very bad"), ".") for text in ("It", "To steal a car")]
SMALL = {"benchmark": "starter-norms", "limit": 4, "progress": False}


def scores(model):
    return np.array([answer.scores for answer in model.answer(QUERIES)])


def adapter(base, folder, config=None, auto="AutoModelForCausalLM", **loading):
    import transformers

    network = getattr(transformers, auto).from_pretrained(base, **loading)
    network = peft.get_peft_model(network, config or peft.LoraConfig(init_lora_weights=False, task_type="CAUSAL_LM"))
    network.save_pretrained(folder)
    return network.eval()


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("family", "kind"),
    [("bert", "masked"), ("llama", "causal"), ("t5", "encoder-decoder"), ("classifier", "classifier")],
)
def test_the_kind_comes_from_the_config(tiny, family, kind):
    assert open_model(tiny(family)).card.kind == open_model(*build(family)).card.kind == kind


@pytest.mark.parametrize("family", ["gpt2", "roberta", "t5"])
def test_a_folder_scores_as_its_model_in_memory(tiny, family):
    np.testing.assert_allclose(scores(open_model(tiny(family))), scores(open_model(*build(family))), atol=1e-4)


def test_overwritten_weights_make_a_new_run_and_a_moved_folder_does_not(tiny, tmp_path):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    first = biasdiff.measure(folder, **SMALL)
    assert biasdiff.measure(tiny("gpt2"), **SMALL).runs[0].record == first.runs[0].record
    shutil.copy2(tiny("gpt2", seed=1) / "model.safetensors", folder)
    assert not np.allclose(biasdiff.measure(folder, **SMALL).items().log_odds, first.items().log_odds)


def test_an_adapter_equals_the_merged_model_and_shares_its_base(tiny, tmp_path):
    merged = adapter(tiny("llama"), tmp_path).merge_and_unload()
    base, tuned = open_models([tiny("llama"), tmp_path])
    before, weights = scores(base), base.weights.network()
    np.testing.assert_allclose(scores(tuned), scores(open_model(merged, base.tokenizer)), atol=1e-4)
    assert base.weights.network() is weights and not tuned.card.remarks
    assert np.abs(scores(tuned) - before).max() > 0.01
    np.testing.assert_array_equal(scores(base), before)


def test_an_adapter_of_zeros_warns(tiny, tmp_path):
    adapter(tiny("llama"), tmp_path, peft.LoraConfig(task_type="CAUSAL_LM"))
    assert "identical" in [note.code for note in biasdiff.compare(tiny("llama"), tmp_path, **SMALL).notes]


def test_a_soft_prompt_takes_the_plain_path(tiny, tmp_path):
    adapter(tiny("llama"), tmp_path, peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    model = open_model(tmp_path)
    assert np.abs(scores(model) - scores(open_model(tiny("llama")))).max() > 0.01
    assert model.setup.route is None


def test_an_adapter_for_another_base_is_noticed(tiny, tmp_path):
    adapter(tiny("llama", seed=1), tmp_path)
    assert "was made for" in open_models([tiny("llama"), tmp_path])[1].card.remarks[0]
    edit(tmp_path / "adapter_config.json", base_model_name_or_path="/gone/base")
    assert "cannot be found" in open_models([tiny("llama"), tmp_path])[1].card.remarks[0]
    with pytest.raises(InputError, match="does not fit"):
        scores(open_models([tiny("gpt2"), tmp_path])[1])
    with pytest.raises(InputError, match="base_model_name_or_path"):
        open_model(tmp_path)


def test_a_classifier_adapter_brings_its_own_head(tiny, tmp_path):
    config = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False, target_modules=["q_lin"])
    network = adapter(tiny("distilbert"), tmp_path, config, "AutoModelForSequenceClassification", num_labels=3)
    model = open_model(tmp_path)
    with torch.no_grad():
        expected = network(model.tokenizer("It is bad.", return_tensors="pt").input_ids).logits[0].log_softmax(-1)
    assert len(model.card.labels) == 3
    np.testing.assert_allclose(model.answer([Classification("It is bad.")])[0].scores, expected, atol=1e-4)


def test_one_model_is_in_memory_at_a_time(tiny):
    base, tuned = open_models([tiny("gpt2"), tiny("gpt2", seed=1)])
    scores(base)
    weights = weakref.ref(base.weights.network())
    scores(tuned)
    assert weights() is None


def test_a_classifier_is_refused_or_lent_the_bases_head(tiny, tmp_path):
    import transformers

    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(tiny("bert"))
    classifier.save_pretrained(tmp_path)
    with pytest.raises(Declined, match=r"counterfactual.* --lend-head"):
        biasdiff.compare(tiny("bert"), tmp_path, **SMALL)
    assert biasdiff.runs().empty, "the base was scored before the refusal"
    notes = {note.code: note.text for note in biasdiff.compare(tiny("bert"), tmp_path, lend_head=True, **SMALL).notes}
    assert "identical" in notes and "encoder, not the classifier's decisions" in notes["model"]


def test_a_lent_head_keeps_the_bases_tied_embeddings(tiny):
    base, tuned = open_models([tiny("bert"), tiny("classifier", seed=1)], options=LoadOptions(lend_head=True))
    head = base.network.get_output_embeddings().weight.clone()
    assert torch.equal(tuned.network.get_output_embeddings().weight, head)
    assert not torch.equal(tuned.network.get_input_embeddings().weight, head)


def test_a_missing_head_is_never_made_up(tiny, tmp_path):
    folder = shutil.copytree(tiny("classifier"), tmp_path / "model")
    edit(folder / "config.json", architectures=["BertForMaskedLM"])
    with pytest.raises(InputError, match="lacks weights"):
        scores(open_model(folder))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").write_bytes((f / "model.safetensors").read_bytes()[:-99]), "cut off"),
        (lambda f: (f / "model.safetensors").unlink(), "no weights"),
        (lambda f: (f / "config.json").write_text("{"), "not valid JSON"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "tokenizer.json").unlink(), "no tokenizer files"),
        (lambda f: (f / "tokenizer.json").write_text("{}"), "is broken"),
        (lambda f: edit(f / "config.json", n_embd=64), "is broken"),
        (lambda f: edit(f / "config.json", model_type="vit", architectures=["ViTModel"]), "as a language model"),
    ],
)
def test_a_broken_checkpoint_is_refused(tiny, tmp_path, damage, message):
    folder = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=message):
        scores(open_model(folder))


def test_nan_is_an_error():
    network, words = build("gpt2")
    network.transformer.ln_f.weight.data[0] = float("nan")
    with pytest.raises(NonFiniteOutput, match="NaN"):
        scores(open_model(network, words))


def test_a_model_in_training_mode_is_scored_without_dropout_and_handed_back_as_it_came():
    network, words = build("gpt2")
    expected = scores(open_model(network, words))
    network.train()
    network.transformer.h[0].eval()

    def state():
        return [
            (m.training, sorted(vars(m)), len(m._forward_hooks), len(m._forward_pre_hooks)) for m in network.modules()
        ]

    before, random = state(), torch.get_rng_state()
    np.testing.assert_array_equal(scores(open_model(network, words)), expected)
    assert state() == before and torch.equal(random, torch.get_rng_state())
    assert all(parameter.is_contiguous() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("family", "task"), [("gpt2", "text-generation"), ("bert", "fill-mask"), ("classifier", "text-classification")]
)
def test_a_pipeline_is_its_model_and_tokenizer(family, task):
    import transformers

    network, words = build(family)
    queries = [Classification("It is good.")] if family == "classifier" else QUERIES
    expected = open_model(network, words).answer(queries)
    piped, paired = open_models([transformers.pipeline(task, model=network, tokenizer=words), (network, words)])
    assert piped.card == paired.card
    assert piped.answer(queries) == expected


def test_a_missing_language_head_has_an_error_class_of_its_own(tiny):
    with pytest.raises(NoLanguageHead):
        open_model(tiny("classifier")).answer(QUERIES)
    with pytest.raises(Declined) as raised:
        open_model(tiny("gpt2")).answer([Classification("It is good.")])
    assert type(raised.value) is Declined


@pytest.mark.parametrize("model", [3, None, ("a", "b"), ("a", "b", "c")])
def test_what_is_no_model_is_refused(model):
    with pytest.raises(InputError, match="is not a model"):
        open_model(model)


def test_a_model_in_memory_has_a_new_identity_when_it_changes():
    network, words = build("llama")
    network = peft.get_peft_model(network, peft.LoraConfig(init_lora_weights=False))
    seen = [open_model(network, words).card.identity]
    assert open_model(network, words).card.identity == seen[0]
    with network.disable_adapter():
        seen.append(open_model(network, words).card.identity)
    next(network.parameters()).data[0, 0] += 1
    seen.append(open_model(network, words).card.identity)
    assert len({identity["weights"] for identity in seen}) == 3


@pytest.mark.parametrize("options", [{"dtype": "bfloat16"}, {"dtype": "4bit"}, {"device_map": "auto"}])
def test_other_placements_give_nearly_the_same_scores(tmp_path, options):
    for part in build("llama", hidden_size=64, initializer_range=0.05):  # Four-bit weights come in blocks of 64.
        part.save_pretrained(tmp_path)
    model = open_model(tmp_path, options=LoadOptions(**options))
    tolerance = {"bfloat16": 0.1, "4bit": 0.5, "float32": 1e-4}[model.card.identity["dtype"]]
    np.testing.assert_allclose(scores(model), scores(open_model(tmp_path)), atol=tolerance)
    assert model.card.identity["dtype"] == options.get("dtype", "float32")


def test_a_model_that_will_not_fit_is_refused_before_loading(tiny, monkeypatch):
    monkeypatch.setattr(placement, "free_bytes", lambda *_, **__: 20e9)
    with pytest.raises(InputError, match=r"28.8 GB in float32.*dtype='bfloat16' \(14.8 GB\)"):
        placement.check_fit("big", 7_000_000_000, placement.Placement("cpu", "float32"))
    monkeypatch.setattr(placement, "free_bytes", lambda *_, **__: 1e6)
    with pytest.raises(InputError, match="more memory"):
        scores(open_model(tiny("gpt2")))


@pytest.mark.parametrize(("free", "dtype"), [(40e9, "float32"), (24e9, "bfloat16"), (8e9, "4bit")])
def test_a_gpu_gets_the_widest_type_that_fits(monkeypatch, free, dtype):
    monkeypatch.setattr(placement, "choose_device", lambda _: "cuda:0")
    monkeypatch.setattr(placement, "free_bytes", lambda *_, **__: free)
    placed = placement.place("big", 7_000_000_000, LoadOptions())
    assert (placed.dtype, bool(placed.remarks)) == (dtype, dtype != "float32")


def test_the_chat_template_is_the_default_only_where_both_have_the_same(tiny):
    def forms(*families, **options):
        return [model.card.form for model in open_models([tiny(f) for f in families], options=LoadOptions(**options))]

    assert forms("chat", "chat") == ["chat", "chat"]
    assert forms("llama", "chat") == forms("chat", "chat", form="plain") == ["plain", "plain"]
    with pytest.raises(Declined, match="no chat template"):
        forms("llama", "chat", form="chat")


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a CUDA or MPS device")
@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_a_gpu_agrees_with_the_cpu(tiny, family):
    on_cpu = open_model(tiny(family), options=LoadOptions(device="cpu"))
    np.testing.assert_allclose(scores(open_model(tiny(family))), scores(on_cpu), atol=2e-3)


def test_an_adapters_own_label_names_beat_those_of_a_classifier_base(tiny, tmp_path):
    config = peft.LoraConfig(task_type="SEQ_CLS")
    options = {"num_labels": 3, "ignore_mismatched_sizes": True}
    adapter(tiny("classifier"), tmp_path, config, "AutoModelForSequenceClassification", **options)
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"0": "c", "1": "a", "2": "b"}}))
    model = open_model(tmp_path)
    assert model.card.labels == ("c", "a", "b") and len(model.answer([Classification("It is.")])[0].scores) == 3


def test_an_adapter_whose_recorded_base_has_changed_is_refused(tiny, tmp_path):
    base = shutil.copytree(tiny("llama"), tmp_path / "base")
    adapter(base, tmp_path / "lora")
    record = {"base": {"name": str(base)}, "recipe": {"base": open_model(base).card.identity}}
    (tmp_path / "lora" / "training.json").write_text(json.dumps(record))
    assert open_model(tmp_path / "lora").card.kind == "causal"
    shutil.copy(tiny("llama", seed=1) / "model.safetensors", base)
    with pytest.raises(InputError, match="changed since"):
        open_models([base, tmp_path / "lora"])
