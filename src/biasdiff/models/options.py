"""How a model is loaded and asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from biasdiff.core.options import Count, OptionSet, Positive, panel

Dtype = Literal["auto", "float32", "bfloat16", "float16", "4bit"]

_LOADING, _PROMPTS, _SERVERS = panel("Loading"), panel("Prompts"), panel("Servers")


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(OptionSet):
    """Where and how fast a model answers. None of them changes a result."""

    device: Annotated[str, _LOADING("NAME", "cpu, cuda, cuda:N or mps; auto is the fastest there is.")] = "auto"
    device_map: Annotated[str | None, _LOADING("NAME", "auto spreads a large model over GPUs and main memory.")] = None
    batch_tokens: Annotated[Count | None, _LOADING("N", "Tokens in a batch. It never changes a score.")] = None
    trust_remote_code: Annotated[bool, _LOADING("", "Run the code that comes with a model.")] = False
    api_key_env: Annotated[
        Sequence[str], _SERVERS("NAME", "The environment variable that holds the key. With two servers: HOST=NAME.")
    ] = ()
    concurrency: Annotated[int, Ge(1), Le(256), _SERVERS("N", "Requests under way at once.")] = 4
    timeout: Annotated[Positive, _SERVERS("SECONDS", "How long one request may take.")] = 120.0

    def __post_init__(self) -> None:
        self._set("device", str(self.device))  # torch's objects print as their names.
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ModelOptions(DeviceOptions):
    dtype: Annotated[
        Dtype, _LOADING("NAME", "float32, bfloat16, float16 or 4bit; auto is float32 wherever it fits.")
    ] = "auto"
    form: Annotated[
        Literal["auto", "plain", "chat"],
        _PROMPTS("NAME", "plain or chat; auto is the chat template where every model has the same one."),
    ] = "auto"
    answers: Annotated[
        Literal["probabilities", "written"],
        _PROMPTS("NAME", "probabilities, or written to read a choice from the text that the model writes."),
    ] = "probabilities"

    def __post_init__(self) -> None:
        self._set("dtype", str(self.dtype).removeprefix("torch."))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class LoadOptions(ModelOptions):
    lend_head: bool = False
    """Read a classifier through the language head of the base model that it is compared with."""
    gradients: bool = False
    """Whether gradients will be taken, which a precision that is chosen by itself then leaves room for."""
