"""How a model is loaded and asked."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from biasdiff.core.options import Count, OptionSet, Positive, declared, panel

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
        for name in declared(type(self)).keys() & {"device", "dtype"}:
            self._set(name, str(getattr(self, name)).removeprefix("torch."))  # torch's objects print as their names.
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


@dataclass(frozen=True, kw_only=True)
class LoadOptions(ModelOptions):
    lend_head: bool = False
    """Read a classifier through the language head of the base model that it is compared with."""
    resume: bool = True
    """Whether a server's replies from a run that broke off are used."""
    gradients: bool = False
    """Whether gradients will be taken, which a precision that is chosen by itself then leaves room for."""


def _positional(init: Callable[..., None], *order: str) -> Callable[..., None]:
    """A keyword-only `__init__` that takes the parameters in `order` by position too."""
    known = inspect.signature(init).parameters
    first = [known[name].replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ("self", *order)]
    signature = inspect.Signature([*first, *(one for name, one in known.items() if name not in ("self", *order))])

    def wrapper(*values: Any, **named: Any) -> None:
        init(**signature.bind(*values, **named).arguments)

    wrapper.__dict__["__signature__"] = signature
    return wrapper


LoadOptions.__init__ = _positional(  # type: ignore[method-assign]
    LoadOptions.__init__,
    *("dtype", "device", "device_map", "batch_tokens", "trust_remote_code", "form", "lend_head", "answers"),
    *("api_key_env", "concurrency", "timeout", "resume"),
)
