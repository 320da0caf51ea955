"""All the files that make up one model: weights, and maybe an adapter, a borrowed tokenizer or a lent head."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from biasdiff.core import BiasdiffError, InputError, Kind
from biasdiff.models.loading.architecture import (
    MULTI_LABEL,
    is_body_alone,
    kind_of,
    labels_of,
    problem_type_of,
    text_config,
)
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.fingerprint import file_hash
from biasdiff.models.loading.generation_config import writing_rules
from biasdiff.models.loading.tensor_names import unwrapped
from biasdiff.models.options import LoadOptions

# How the names in an adapter begin if it was trained on a model's body, with no head around it.
# A bare `decoder` is ModernBERT's language head.
_BARE_BODY = re.compile(
    r"base_model\.model\.(layers|h|encoder|decoder\.layers|embeddings|embed_tokens|wte"
    r"|transformer\.layer\.\d+\.(attention|ffn))\."
)


@dataclass(frozen=True)
class Origin:
    name: str
    weights: Checkpoint
    tokenizer: Checkpoint
    kind: Kind
    labels: tuple[str, ...] = ()
    adapter: Checkpoint | None = None
    head: "Origin | None" = None
    """The model whose language head is lent to this classifier."""
    remarks: tuple[str, ...] = ()

    @classmethod
    def find(cls, name: str, base: "Origin | None" = None, options: LoadOptions | None = None) -> "Origin":
        """`base` is the model that this one is compared with; it fills in for files that are missing."""
        given = weights = Checkpoint.find(name, options)
        remarks: tuple[str, ...] = ()
        if given.is_adapter:
            weights, remarks = _base_of(given, base, options)
            _check_one_model(given, weights)
            _check_unchanged(given, weights)
        kind, labels = kind_of(weights.config, name), labels_of(weights.config)
        if kind == "causal" and is_body_alone(weights.config) and "lm_head.weight" not in weights.tensors:
            kind = "classifier"
        if given.is_adapter:
            kind, labels = _head_of_adapter(given, kind, labels)
        tokenizer = _tokenizer_of(given, weights)
        if tokenizer is None:
            if base is None or _vocabulary(base.weights) != _vocabulary(weights):
                raise InputError(f'{name} has no tokenizer files. Add them: tokenizer.save_pretrained("{name}")')
            tokenizer, remarks = base.tokenizer, (*remarks, f"{name} has no tokenizer, so that of {base.name} is used.")
        return cls(name, weights, tokenizer, kind, labels, given if given.is_adapter else None, remarks=remarks)

    @property
    def problem_type(self) -> str | None:
        """How a classifier's outputs are read. An adapter states it in a config.json beside it."""
        own = self.adapter.read_json("config.json") if self.adapter else {}
        return problem_type_of(own if own.get("problem_type") else self.weights.config, self.labels)

    @property
    def chat_template(self) -> str | None:
        """A tokenizer that is saved again beside an adapter loses the template that only its processor had."""
        return self.tokenizer.chat_template or self.weights.processor_template

    @property
    def writing_rules(self) -> dict[str, Any]:
        return writing_rules(*(part.generation_config for part in (self.weights, self.adapter) if part))

    @property
    def adapter_parameters(self) -> int:
        return sum(math.prod(shape) for shape, _ in self.adapter.tensors.values()) if self.adapter else 0

    def with_head_of(self, base: "Origin") -> "Origin":
        family = self.weights.config.get("model_type")
        if base.kind == "classifier" or base.weights.config.get("model_type") != family:
            raise InputError(
                f"{base.name} has no language head that fits {self.name}. As BASE, give the {family} language model "
                "that it was tuned from."
            )
        remark = (
            f"{self.name} is read through the language head of {base.name}. This measures its encoder, not the "
            "classifier's decisions; for those, use --benchmark counterfactual."
        )
        return replace(self, kind=base.kind, head=base, remarks=(*self.remarks, remark))

    def identity(self) -> dict[str, Any]:
        hashes = {"weights": self.weights.fingerprint, "tokenizer": self.tokenizer.tokenizer_fingerprint}
        if self.adapter:
            hashes["adapter"] = self.adapter.fingerprint
            # That config.json is in neither fingerprint, and chooses between sigmoids and a softmax.
            types = {self.problem_type, self.weights.config.get("problem_type")}
            if len(self.labels) > 1 and not self.head and len(types) > 1 and MULTI_LABEL in types:
                hashes["problem_type"] = str(self.problem_type)
        if self.head:
            hashes["head"] = "+".join(self.head.identity().values())
        return hashes


def _base_of(
    adapter: Checkpoint, compared: Origin | None, options: LoadOptions | None
) -> tuple[Checkpoint, tuple[str, ...]]:
    """The weights that an adapter goes on: those that it names, wherever they can be found."""
    named = str(adapter.config.get("base_model_name_or_path") or "")
    if revision := adapter.config.get("revision"):
        named += f"@{revision}"
    try:
        base = compared.weights if compared and named == compared.weights.name else Checkpoint.find(named, options)
    except BiasdiffError as error:
        if compared is None:
            raise InputError(
                f'The adapter {adapter.name} names "{named}" as its base. {error} Correct base_model_name_or_path in '
                "its adapter_config.json, or compare it with its base."
            ) from error
        return compared.weights, (
            f'The adapter {adapter.name} names "{named}" as its base, which cannot be found. It is put on '
            f"{compared.weights.name}; if it was made for other weights, its scores mean nothing.",
        )
    if base.is_adapter:
        raise InputError(f"The adapter {adapter.name} is built on another adapter, {named}. Merge that one first.")
    if compared and base.fingerprint != compared.weights.fingerprint:
        return base, (
            f"The adapter {adapter.name} was made for {named}, not for {compared.name}. It is scored on its own base, "
            "so the changes include the difference between the two bases.",
        )
    return base, ()


def _tokenizer_of(given: Checkpoint, weights: Checkpoint) -> Checkpoint | None:
    """The tokenizer that a model was trained with. A Trainer may save it only in the folder above its checkpoints."""
    if given.has_tokenizer:
        return given
    of_base = weights if weights.has_tokenizer else None
    above = Checkpoint(given.name, given.folder.parent)
    if not given.folder.name.startswith("checkpoint-") or not above.has_tokenizer:
        return of_base
    # A tokenizer that was only saved again has other bytes, and would give the same runs other keys.
    if of_base and of_base.chat_template == above.chat_template and of_base.added_tokens == above.added_tokens:
        return of_base
    return above


def _vocabulary(weights: Checkpoint) -> int | None:
    return text_config(weights.config).get("vocab_size")


def _head_of_adapter(adapter: Checkpoint, kind: Kind, labels: tuple[str, ...]) -> tuple[Kind, tuple[str, ...]]:
    """The kind and labels of the model that an adapter was trained in, given those of its base.

    A task type is optional, so the tensors count too. Label names come from a config.json beside the adapter.
    """
    task, outputs = adapter.config.get("task_type"), adapter.head_outputs
    if adapter.other_head:
        return "classifier", ()
    if outputs or task == "SEQ_CLS":
        names, count = adapter.read_json("config.json").get("id2label") or {}, outputs or len(labels) or 2
        if not names and count == len(labels):
            return kind, labels
        return "classifier", tuple(names.get(str(index), f"LABEL_{index}") for index in range(count))
    if kind != "encoder-decoder" and any(_BARE_BODY.match(unwrapped(name)) for name in adapter.tensors):
        return "classifier", ()
    return kind, labels


def _check_one_model(adapter: Checkpoint, base: Checkpoint) -> None:
    """Whole weights beside an adapter may be its merge, its base or another model. Only a copy of `base` is safe."""
    if not adapter.has_whole_weights:
        return
    whole, of_base = adapter.whole_weight_files, base.weight_files
    if len(whole) == len(of_base) and all(file_hash(a) == file_hash(b) for a, b in zip(whole, of_base, strict=True)):
        return
    raise InputError(
        f"{adapter.name} holds both a whole model ({whole[0].name}) and an adapter for {base.name} "
        f"({adapter.weight_files[0].name}), which may be different models. To score the whole model, move "
        "adapter_config.json out of the folder. To score the adapter, move the whole model to a folder of its own; "
        "if the adapter was trained on it, name that folder as base_model_name_or_path in adapter_config.json."
    )


def _check_unchanged(adapter: Checkpoint, base: Checkpoint) -> None:
    """Refuse a base whose hash is not the one that biasdiff recorded when it trained the adapter."""
    recipe = adapter.read_json("training.json").get("recipe")
    # A repair records the model that it started from, which is not the adapter's base.
    made_for = recipe.get("base", {}) if isinstance(recipe, dict) and recipe.get("verb") != "repair" else {}
    if "adapter" not in made_for and made_for.get("weights") not in (None, base.fingerprint):
        raise InputError(
            f"{base.name} is not the model that the adapter {adapter.name} was trained on: its weights or config have "
            "changed since. Restore that base, or train the adapter again."
        )
