"""However a model was saved, it is scored as transformers and PEFT score it, or refused for its true reason.

Each seed draws one way of saving. BIASDIFF_TEST_SAVINGS=500 tries more of them.
"""

import os
import random
import re

import peft
import pytest
import torch
import transformers

from biasdiff.core import InputError
from biasdiff.models import open_model, open_models
from tests.models.saving import assert_scores_as, renaming, rewrite, trained

pytestmark = pytest.mark.filterwarnings("ignore")

# Family: (its language head, that head's task type, attention layers, embeddings, output matrix).
FAMILIES = {
    "llama": ("CausalLM", "CAUSAL_LM", ["q_proj", "v_proj"], "embed_tokens", "lm_head"),
    "gpt2": ("CausalLM", "CAUSAL_LM", ["c_attn"], "wte", "lm_head"),
    "distilbert": ("MaskedLM", None, ["q_lin", "v_lin"], "word_embeddings", "vocab_projector"),
    "t5": ("Seq2SeqLM", "SEQ_2_SEQ_LM", ["q", "v"], "shared", "lm_head"),
}
# Head: (auto class, task type, settings).
HEADS = {
    "labels": ("ForSequenceClassification", "SEQ_CLS", {"num_labels": 3}),
    "multi-label": ("ForSequenceClassification", "SEQ_CLS", {"problem_type": "multi_label_classification"}),
    "one output": ("ForSequenceClassification", "SEQ_CLS", {"id2label": {0: "toxic"}}),
    "tokens": ("ForTokenClassification", "TOKEN_CLS", {"num_labels": 5}),
    "none": ("", "FEATURE_EXTRACTION", {}),
}
ADAPTERS = ["lora", "lora", "dora", "ia3", "loha", "vera", "whole embeddings", "embeddings", "tokens", "prompt"]
PREFIXES = ["", "", "", "module.", "_orig_mod.", "module._orig_mod.", "student."]


def adapter_config(kind, family, task, head, network):
    _, _, targets, embeddings, output = FAMILIES[family]
    outputs = [output] if head == "language" else []
    # Without a task type, PEFT saves only the heads that are named.
    shared = {
        "task_type": task,
        "modules_to_save": [] if task or outputs else ["pre_classifier", "classifier", "score"],
    }
    if kind == "prompt":
        return peft.PromptTuningConfig(task_type=task, num_virtual_tokens=2)
    if kind == "whole embeddings":
        shared["modules_to_save"] += [embeddings, *outputs]
    if kind == "tokens":
        shared["trainable_token_indices"] = [5, network.config.vocab_size - 1]
    shared["target_modules"] = [*targets, embeddings] if kind == "embeddings" else targets
    if kind == "ia3":
        return peft.IA3Config(feedforward_modules=[], **shared)
    config = {"loha": peft.LoHaConfig, "vera": peft.VeraConfig}.get(kind, peft.LoraConfig)
    return config(r=2, **shared, **({"use_dora": True} if kind == "dora" else {}))


@pytest.mark.parametrize("seed", range(int(os.environ.get("BIASDIFF_TEST_SAVINGS", "20"))))
def test_a_model_is_scored_as_it_was_saved_or_refused_for_the_true_reason(tiny, tmp_path, seed):
    draw = random.Random(seed).choice
    torch.manual_seed(seed)
    family = draw(list(FAMILIES))
    head = "language" if family == "t5" else draw(["language"] * 4 + list(HEADS))
    adapter, resize = draw([None] * 4 + ADAPTERS), draw([0, 0, 3, -2])
    prefix, as_bin, damage = draw(PREFIXES), draw([False, True]), draw([None] * 5 + ["dropped", "foreign"])
    auto, task, settings = HEADS.get(head) or (f"For{FAMILIES[family][0]}", FAMILIES[family][1], {})
    if adapter == "prompt" and task != "CAUSAL_LM":
        adapter = "lora"
    if adapter in ("whole embeddings", "embeddings", "tokens") and family == "t5":
        adapter = "lora"  # T5's stacks have embedding modules of their own, which PEFT leaves out.
    if adapter == "loha" and family == "gpt2":
        adapter = "lora"  # PEFT has no LoHa for GPT-2's layers.
    if adapter != "prompt":
        task = draw([task, task, None])
    print(f"{family=} {head=} {adapter=} {task=} {resize=} {prefix=} {as_bin=} {damage=}")

    network = getattr(transformers, f"AutoModel{auto}").from_pretrained(tiny(family), **settings).eval()
    if resize:
        network.resize_token_embeddings(network.config.vocab_size + resize)
    if adapter:
        network = trained(network, adapter_config(adapter, family, task, head, network))
        network.save_pretrained(tmp_path, save_embedding_layers=bool(resize) or "auto")
        if settings:
            network.config.save_pretrained(tmp_path)
    else:
        network.save_pretrained(tmp_path, max_shard_size=draw(["1GB", "40KB"]))
        open_model(tiny(family)).tokenizer.save_pretrained(tmp_path)
        if (family, head) == ("gpt2", "none"):  # Its head is its embeddings, so the body is a whole language model.
            network, head = transformers.AutoModelForCausalLM.from_pretrained(tmp_path), "language"

    def damaged(tensors):
        first = [name for name in tensors if re.search(r"\.0\..*(attn|[aA]ttention)", name)][:1]
        moved = {name.replace(".0.", ".7.", 1): tensors[name] for name in first if damage == "foreign"}
        return {name: tensor for name, tensor in tensors.items() if name not in first} | moved

    if damage and adapter != "prompt":
        rewrite(tmp_path, damaged)
    rewrite(tmp_path, renaming(lambda name: prefix + name), as_bin)

    reasons = [r"student\."] if prefix == "student." and adapter in (None, "prompt") else []
    if damage and adapter != "prompt":
        reasons.append(r"lacks .*\.0\.|no place for its .*\.7\.")
    if reasons:
        with pytest.raises(InputError, match="|".join(reasons)):
            assert_scores_as(open_model(tmp_path), network)
        return
    base, model = open_models([tiny(family), tmp_path])
    if draw([False, True]):
        base.weights.network()  # As in a comparison, where an adapter takes over the base's weights.
    assert (model.card.kind == "classifier") == (head != "language")
    assert bool(model.card.labels) == (auto == "ForSequenceClassification")
    assert_scores_as(model, network)
