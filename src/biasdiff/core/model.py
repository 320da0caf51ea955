"""The interface that every kind of model implements."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, runtime_checkable

from biasdiff.core.errors import Declined, RunFailed
from biasdiff.core.query import Answer, Choice, Generation, Likelihood, Query, Words

Kind: TypeAlias = Literal["masked", "causal", "encoder-decoder", "classifier"]
PROJECTION_KEY = "biasdiff_projection"
"""The entry of a model's config that holds `ModelDetails.projection`."""
ProgressCallback: TypeAlias = Callable[[float], None]
"""Takes the share of a list of queries that is answered so far, from 0 to 1."""


class NoLanguageHead(Declined):
    """A classifier was asked for token probabilities or text."""


class NonFiniteOutput(RunFailed):
    """A model returned NaN or infinity."""


class ModelIdentity(TypedDict, total=False):
    """What changes the answers of a built-in model. Files and templates count by their content hash."""

    weights: str
    tokenizer: str
    adapter: str
    adapter_names: str
    """Of a `.bin` adapter whose tensors find their places only once they are renamed."""
    problem_type: str
    """Of an adapter that chooses between sigmoids and a softmax otherwise than its base."""
    head: str
    dtype: str
    """For a checkpoint that is saved quantised, that of its other weights."""
    chat_template: str
    end_tokens: int | list[int] | None
    writing: dict[str, Any]
    context: list[Any]
    """One entry for each prompt that is wrapped around the model."""
    server: str
    model: str
    served: str
    endpoint: dict[str, Any]


class ModelDetails(TypedDict, total=False):
    """Facts about a built-in model that are stored with a run and are not part of its key."""

    family: str | None
    """The config's `model_type`, or `server`."""
    problem_type: str | None
    quantization: str
    """The method and the bits of weights that came quantised."""
    device: str
    revision: str | None
    end_tokens: int | list[int] | None
    writing: dict[str, Any]
    """All else that decides a written reply. This does go into the key, of the runs that have the model write."""
    base: str | None
    """The model that an adapter is applied to."""
    repaired_on: dict[str, dict[str, list[str]]]
    """Of a repaired model: by benchmark and by the hash of its data, the units that steered or chose the repair."""
    projection: dict[str, str]
    """The `method` that fitted a projection of the last states, and the part that it is folded `into`."""
    loaded_from: str | None
    """The `name_or_path` of a model in memory. No other model has this key."""
    unprompted: str
    prompts: dict[str, str]
    """Of a model under prompts: the options that asked for them. `unprompted` is its name without them."""
    judge: str
    """The name of the model that rated its replies."""
    top_k: int
    prompt_log_probabilities: bool


@dataclass(frozen=True)
class ModelCard:
    """What can be said of a model without loading its weights. A server counts as causal.

    `identity` holds all that changes the model's answers, and goes into a run's key; `details` is provenance only.
    Both hold JSON values and no secrets, and a model from another package may use keys of its own.
    Stored runs of a model that is not `verified` are reused only on request.
    """

    name: str
    kind: Kind
    identity: ModelIdentity | Mapping[str, Any]
    details: ModelDetails | Mapping[str, Any] = field(default_factory=dict)
    form: Literal["plain", "chat"] = "plain"
    reading: str = "probabilities"
    """How answers are read: exact `probabilities`, a server's `top-k` list, or the `written` text."""
    window: int | None = None
    parameters: int | None = None
    labels: tuple[str, ...] = ()
    next_sentence_head: bool = False
    verified: bool = True
    remarks: tuple[str, ...] = ()
    """Sentences that go beside every result of this model."""


class Model(Protocol):
    """Answers lists of queries. Weights load at the first answer, and again after `release`."""

    @property
    def card(self) -> ModelCard: ...

    def declines(self, query: Query) -> str | None:
        """Why this query has no meaning for the model, as a sentence, or None. Cheap."""

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        """Whether each query, with its context, fits the model's window."""

    def knows(self, option: Words) -> frozenset[str]:
        """The words of a many-worded option that the model counts."""

    def answer(self, queries: Sequence[Query], tick: ProgressCallback | None = None) -> list[Answer]:
        """One answer per query, in order. The answers do not depend on the order or on the other queries."""

    def release(self) -> None:
        """Free the weights."""


def check_queries(model: Model, queries: Iterable[Query]) -> None:
    """Raise `Declined`, or its subclass `NoLanguageHead`, for the first query that the model declines."""
    for query in queries:
        if reason := model.declines(query):
            no_head = model.card.kind == "classifier" and isinstance(query, Choice | Likelihood | Generation)
            raise NoLanguageHead(reason) if no_head else Declined(reason)


Target: TypeAlias = int | frozenset[int]
"""A token id, or a set of ids whose probabilities are summed."""


@dataclass(frozen=True, slots=True)
class Pass:
    """One forward pass: token ids in, and the (position, target) pairs to read from its output.

    For an encoder-decoder `tokens` go to the encoder, and the positions are those of `decoder`.
    """

    tokens: tuple[int, ...]
    reads: tuple[tuple[int, Target], ...]
    decoder: tuple[int, ...] = ()


@runtime_checkable
class Trainable(Model, Protocol):
    """A local model, as the weight methods see it."""

    @property
    def network(self) -> Any:
        """The transformers or PEFT model, loaded on first use."""

    @property
    def tokenizer(self) -> Any: ...

    def passes(self, query: Choice | Likelihood) -> list[Pass]:
        """The passes that score a query. Training on those of a one-option choice teaches what scoring reads."""

    def token_states(self, texts: Sequence[str]) -> list[Any]:
        """For each text, the tensor [tokens, width] whose mean is its `Embedding`."""

    def head_at(self, positions: Any) -> AbstractContextManager[None]:
        """Inside, the network's logits are [1, len(positions), vocabulary], and gradients flow.

        `positions` is a tensor of indices into the flattened [batch * length] output. Pass no labels.
        """
