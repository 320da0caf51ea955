"""Head fine-tuning, the baseline: the stock sequence classifier on the bare texts, with no template."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, TypeAlias

import torch
import transformers

from biasdiff.backend.batching import padded
from biasdiff.backend.network import embedding_rows, has_adapter
from biasdiff.core import Declined, ProgressCallback, RunFailed, Trainable, spell
from biasdiff.data.datasets.examples import Example, in_pairs
from biasdiff.interventions.methods.template import accuracy
from biasdiff.interventions.training.objective import EvalResult, WeightedExample, eval_batches, without_dropout

Encoded: TypeAlias = tuple[dict[str, list[int]], int]
"""A tokenizer's output for one example, and its class."""


@dataclass
class HeadObjective:
    """Texts are cut to `window` tokens, the longer of a pair first."""

    network: Any
    tokenizer: Any
    train: Sequence[Example]
    dev: Sequence[Example]
    window: int | None

    metric_name = "dev_accuracy"

    def __post_init__(self) -> None:
        self.size, self.group_size = len(self.train), 2 if in_pairs(self.train) else 1
        # A tokenizer remembers its last truncation, and would be saved with it.
        self._truncating = copy.deepcopy(self.tokenizer)

    def batch(self, indices: Sequence[int], rng: Random) -> list[WeightedExample[Encoded]]:
        rows = [self._encode(self.train[at]) for at in indices]
        return [WeightedExample(row, len(row[0]["input_ids"]), 1 / len(rows)) for row in rows]

    def loss(self, network: Any, examples: Sequence[WeightedExample[Encoded]]) -> torch.Tensor:
        logits = self._logits(network, [example.content for example in examples])
        classes = torch.tensor([example.content[1] for example in examples], device=logits.device)
        weights = torch.tensor([example.weight for example in examples], device=logits.device)
        return (torch.nn.functional.cross_entropy(logits, classes, reduction="none") * weights).sum()

    def predict(self, examples: Sequence[Example], tick: ProgressCallback | None = None) -> list[int]:
        rows = [self._encode(example) for example in examples]
        predicted: dict[int, int] = {}
        with torch.no_grad(), without_dropout(self.network):
            for batch in eval_batches([len(row["input_ids"]) for row, _ in rows]):
                logits = self._logits(self.network, [rows[at] for at in batch])
                if not torch.isfinite(logits).all():
                    raise RunFailed("The classifier answers with NaN. Lower the learning rate, and train again.")
                for at, scores in zip(batch, logits, strict=True):
                    predicted[at] = int(scores[: len(examples[at].query.options)].argmax())
                if tick:
                    tick(len(predicted) / len(rows))
        return [predicted[at] for at in range(len(rows))]

    def evaluate(self) -> EvalResult:
        return accuracy(self.dev, self.predict(self.dev))

    def _encode(self, example: Example) -> Encoded:
        cut = {"truncation": True, "max_length": self.window} if self.window else {}
        encoded = dict(self._truncating(*example.texts, split_special_tokens=True, return_attention_mask=False, **cut))
        if not encoded["input_ids"]:  # An empty tweet, and a tokenizer that adds nothing.
            encoded = {"input_ids": [self.tokenizer.pad_token_id]}
        return encoded, example.answer

    def _logits(self, network: Any, rows: Sequence[Encoded]) -> torch.Tensor:
        device = self.network.device
        inputs = padded([row["input_ids"] for row, _ in rows], self.tokenizer.pad_token_id, device)
        if all("token_type_ids" in row for row, _ in rows):
            inputs["token_type_ids"] = padded([row["token_type_ids"] for row, _ in rows], 0, device)["input_ids"]
        return network(**inputs).logits.float()


def with_head(model: Trainable, labels: Sequence[str]) -> tuple[Any, Any]:
    """The model's body under a classification head, and its tokenizer. A head with these labels already is kept."""
    body, tokenizer = model.network, copy.deepcopy(model.tokenizer)
    can_pad = tokenizer.pad_token is not None and tokenizer.pad_token_id < embedding_rows(body)
    if model.card.labels == tuple(labels) and can_pad:
        body.config.pad_token_id = tokenizer.pad_token_id
        return body, tokenizer
    if not can_pad:  # A pad token may have been added without an embedding.
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    config = copy.deepcopy(body.config)
    config.id2label, config.label2id = dict(enumerate(labels)), {label: at for at, label in enumerate(labels)}
    config.pad_token_id, config.problem_type = tokenizer.pad_token_id, "single_label_classification"
    classifiers = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
    if type(config) not in classifiers or getattr(body, "is_quantized", False) or has_adapter(body):
        raise Declined(
            f"A classification head cannot be put on {model.card.name} as it is loaded. Drop {spell('lora')} and "
            f"{spell('dtype')} if you gave them, or use {spell('method', 'prompt')}."
        )
    network, report = classifiers[type(config)].from_pretrained(
        None, config=config, state_dict=body.base_model.state_dict(), dtype=body.dtype, output_loading_info=True
    )
    missing = [name for name in report["missing_keys"] if name.startswith(f"{network.base_model_prefix}.")]
    if lost := [name for name in missing if "pooler" not in name]:
        raise Declined(f"The classifier for {model.card.name} would lack {min(lost)}. Use {spell('method', 'prompt')}.")
    if missing and Path(body.name_or_path, "config.json").is_file():
        # BERT's masked-model class leaves out the pre-trained pooler, which the stock classifier starts from.
        network.base_model.pooler = transformers.AutoModel.from_pretrained(body.name_or_path, dtype=body.dtype).pooler
    return network.to(body.device), tokenizer
