"""A model that the caller has loaded: a transformers or PEFT model with its tokenizer, or a pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from biasdiff.backend.gradients import forbid_repacking
from biasdiff.backend.network import body_of
from biasdiff.core import InputError, ModelCard, digest
from biasdiff.core.model import PROJECTION_KEY, ModelDetails
from biasdiff.models.loading.architecture import kind_of, labels_of, problem_type_of, window_of
from biasdiff.models.loading.fingerprint import network_hash, tokenizer_hash
from biasdiff.models.loading.generation_config import writing_rules
from biasdiff.models.loading.size import Quantization
from biasdiff.models.loading.tensor_names import is_adapters_own
from biasdiff.models.options import Dtype, LoadOptions


@runtime_checkable
class Network(Protocol):
    """A transformers or PEFT model."""

    def state_dict(self) -> Any: ...


@runtime_checkable
class Pipeline(Protocol):
    """A transformers pipeline. Only its model and tokenizer are used, not its task or its settings."""

    model: Any
    tokenizer: Any


class InMemoryWeights:
    """The network and tokenizer of the caller's model, which keeps its device and precision."""

    in_memory = True

    def __init__(self, network: Any, tokenizer: Any) -> None:
        if not hasattr(network, "config"):
            raise InputError(
                f"A {type(network).__name__} is not a model. Give a Hub id, a folder or a transformers model."
            )
        if tokenizer is None:
            raise InputError("A model in memory needs its tokenizer. Pass tokenizer=, or a (model, tokenizer) pair.")
        self._network, self.tokenizer = network, tokenizer
        forbid_repacking(network)
        adapter = getattr(network, "active_peft_config", None)
        self.adapter_config: Mapping[str, Any] = vars(adapter) if adapter else {}
        body = body_of(network)
        # The class counts, not the config's record of how the weights were once saved.
        stock = next(cls for cls in type(body).__mro__ if cls.__module__.startswith("transformers"))
        saved_as = type(body) if stock.__name__.endswith("PreTrainedModel") else stock
        self.config = config = body.config.to_dict() | {"architectures": [saved_as.__name__]}
        name = f"{body.config.name_or_path or type(body).__name__} (in memory)"
        kind = kind_of(config, name) if body.get_output_embeddings() is not None else "classifier"
        offloaded = any(parameter.is_meta for parameter in network.parameters())
        dtype = "4bit" if getattr(body, "is_loaded_in_4bit", False) else str(body.dtype).removeprefix("torch.")
        details: ModelDetails = {
            "family": config.get("model_type"),
            "problem_type": problem_type_of(config, labels_of(config)),
            "device": str(body.device),
            "writing": writing_rules(vars(getattr(body, "generation_config", None) or body.config)),
            "loaded_from": body.config.name_or_path or None,
        }
        if projection := config.get(PROJECTION_KEY):
            details["projection"] = projection
        if quantization := Quantization.of(config):
            details["quantization"] = str(quantization)
        self.card = ModelCard(
            name,
            kind,
            {"weights": digest([network_hash(network), kind]), "tokenizer": tokenizer_hash(tokenizer), "dtype": dtype},
            details,
            window=window_of(config),
            parameters=body.num_parameters(),  # It counts two to a byte in 4 bits.
            labels=labels_of(config),
            verified=not offloaded,
        )

    @property
    def chat_template(self) -> str | None:
        template = self.tokenizer.chat_template
        return template.get("default") if isinstance(template, dict) else template

    @property
    def is_spread(self) -> bool:
        return len({parameter.device for parameter in self._network.parameters()}) > 1

    @property
    def adapter_parameters(self) -> int:
        named = self._network.named_parameters()
        return sum(parameter.numel() for name, parameter in named if is_adapters_own(name))

    def bytes_to_load(self, dtype: Dtype) -> float:
        return 0.0

    def network(self, lend: bool = False) -> Any:
        return self._network

    def next_sentence_head(self) -> Any:
        raise NotImplementedError  # Its card has none, so such queries are declined.

    def release(self) -> None:
        pass


def is_in_memory(model: Any) -> bool:
    return isinstance(model, Pipeline) or (isinstance(model, tuple) and len(model) == 2)


def open_in_memory(models: Mapping[int, Any], _: LoadOptions, __: Sequence[ModelCard]) -> dict[int, InMemoryWeights]:
    pairs = {at: given if isinstance(given, tuple) else (given.model, given.tokenizer) for at, given in models.items()}
    return {at: InMemoryWeights(*pair) for at, pair in pairs.items()}
