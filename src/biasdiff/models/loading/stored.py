"""A model in a folder or on the Hub, whose weights are loaded on demand."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from biasdiff.backend.gradients import adapter_bytes, working_bytes
from biasdiff.core import InputError, ModelCard
from biasdiff.core.model import PROJECTION_KEY, ModelDetails
from biasdiff.models.loading.architecture import text_config, window_of
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.placement import Placement, place
from biasdiff.models.loading.remarks import remarks_on
from biasdiff.models.loading.slot import ModelSlot
from biasdiff.models.options import Dtype, LoadOptions


class StoredWeights:
    """The network and tokenizer of a model in files. The card is that of its plain form."""

    in_memory = False

    def __init__(self, origin: Origin, placement: Placement, trust: bool, slot: ModelSlot) -> None:
        self._origin, self._trust, self._slot = origin, trust, slot
        self.config, self.is_spread = origin.weights.config, bool(placement.device_map)
        self.adapter_config: Mapping[str, Any] = origin.adapter.config if origin.adapter else {}
        details: ModelDetails = {
            "revision": (origin.adapter or origin.weights).revision,
            "end_tokens": origin.weights.read_json("generation_config.json").get("eos_token_id"),
            "writing": origin.writing_rules,
            "family": self.config.get("model_type"),
            "problem_type": origin.problem_type,
            "device": placement.device,
            "base": origin.weights.name if origin.adapter else None,
        }
        if origin.weights.quantization:
            details["quantization"] = str(origin.weights.quantization)
        if projection := self.config.get(PROJECTION_KEY):
            details["projection"] = projection
        if units := (origin.adapter or origin.weights).read_json("training.json").get("repaired_on"):
            details["repaired_on"] = units
        self.card = ModelCard(
            origin.name,
            origin.kind,
            origin.identity() | {"dtype": placement.dtype} | _renaming(origin, trust),
            details,
            window=window_of(origin.weights.config),
            parameters=origin.weights.parameters,
            labels=() if origin.head else origin.labels,
            next_sentence_head=origin.kind == "masked" and "cls.seq_relationship.weight" in origin.weights.shapes,
            remarks=(*origin.remarks, *remarks_on(origin, placement), *placement.remarks),
        )

    @property
    def chat_template(self) -> str | None:
        return self._origin.chat_template

    @cached_property
    def tokenizer(self) -> Any:
        from biasdiff.models.loading.networks import load_tokenizer

        return load_tokenizer(self._origin, self._trust)

    @property
    def adapter_parameters(self) -> int:
        return self._origin.adapter_parameters

    def bytes_to_load(self, dtype: Dtype) -> float:
        return self._origin.weights.size.bytes(dtype, self.card.details["device"])

    def network(self, lend: bool = False) -> Any:
        """With `lend`, the caller may train or save it."""
        return self._slot.network(self._origin, lend)

    def next_sentence_head(self) -> Any:
        """BERT's pooler and sentence head, which its masked-model class does not load."""
        import torch
        from safetensors import safe_open

        tensors: dict[str, Any] = {}
        for path in self._origin.weights.weight_files:
            with safe_open(path, "pt") as file:
                tensors |= {n: file.get_tensor(n) for n in file.keys() if "pooler" in n or "seq_rel" in n}  # noqa: SIM118
        pooler, head = (
            [next(t.float() for n, t in tensors.items() if n.endswith(f"{part}.{end}")) for end in ("weight", "bias")]
            for part in ("pooler.dense", "cls.seq_relationship")
        )
        linear = torch.nn.functional.linear
        return lambda first_states: linear(linear(first_states.float().cpu(), *pooler).tanh(), *head)

    def release(self) -> None:
        self._slot.release(self._origin)


def _renaming(origin: Origin, trust: bool) -> dict[str, str]:
    """Sets apart the runs of a `.bin` adapter whose tensors PEFT alone would drop.

    A store may hold the base's scores under the plain key of such an adapter, since earlier versions did not notice.
    """
    for part in filter(None, (origin.head, replace(origin, kind="classifier") if origin.head else origin)):
        if part.adapter and part.adapter.weight_files[0].suffix == ".bin":
            from biasdiff.models.loading.networks import loads_as_saved

            if not loads_as_saved(part, trust):
                return {"adapter_names": "mapped"}
    return {}


def _check_quantization(weights: Checkpoint) -> None:
    """transformers reads the weights of a method that it does not know as plain numbers, without their scales."""
    if (saved := weights.quantization) and saved.method != "bitsandbytes":
        from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

        if saved.method not in AUTO_QUANTIZER_MAPPING:
            raise InputError(
                f"{weights.name} is saved quantised ({saved}), in a way that transformers cannot load. Give the model "
                "before it was quantised, or serve this one and give the server's address."
            )


def is_path(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def open_stored(paths: Mapping[int, Any], options: LoadOptions, _: Sequence[ModelCard]) -> dict[int, StoredWeights]:
    """Find each model's files. The model at position 0 is the base, which fills in for files that others lack."""
    origins: dict[int, Origin] = {}
    for at, path in paths.items():
        base = origins.get(0)
        origins[at] = Origin.find(os.fspath(path), base, options)
        _check_quantization(origins[at].weights)
        if options.lend_head and base and origins[at].kind == "classifier":
            origins[at] = origins[at].with_head_of(base)
    largest = max(origins.values(), key=lambda origin: origin.weights.size.bytes("float32", "cpu"))

    def for_gradients(dtype: Dtype) -> float:
        vocabulary = text_config(largest.weights.config).get("vocab_size", 0)
        adapter = max(origin.adapter_parameters for origin in origins.values())
        return working_bytes(largest.weights.parameters, vocabulary, dtype) + adapter_bytes(adapter)

    placement = place(largest.name, largest.weights.size, options, for_gradients if options.gradients else None)
    slot = ModelSlot(placement, options.trust_remote_code)
    return {at: StoredWeights(origin, placement, options.trust_remote_code, slot) for at, origin in origins.items()}
