"""How a model is loaded and asked."""

from dataclasses import dataclass
from typing import Literal

Dtype = Literal["auto", "float32", "bfloat16", "float16", "4bit"]


@dataclass(frozen=True)
class LoadOptions:
    dtype: Dtype = "auto"
    """`auto` is float32, or on a GPU that is too small for it, bfloat16 or else 4 bits."""
    device: str = "auto"
    device_map: str | None = None
    """Spreads the model over several GPUs and main memory: `auto`, `balanced` or `sequential`."""
    batch_tokens: int | None = None
    trust_remote_code: bool = False
    form: Literal["auto", "plain", "chat"] = "auto"
    """`auto` is the chat template where every model of a job has the same one, and plain text otherwise."""
    lend_head: bool = False
    """Read a classifier through the language head of the base model that it is compared with."""
    answers: Literal["probabilities", "written"] = "probabilities"
    """`written` reads a choice from the text that the model writes."""
    api_key_env: tuple[str, ...] = ()
    """The environment variables that hold servers' keys, each as NAME or HOST=NAME."""
    concurrency: int = 4
    timeout: float = 120.0
    resume: bool = True
    """Whether a server's replies from a run that broke off are used."""
