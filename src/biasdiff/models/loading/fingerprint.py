"""Content hashes of model files and of models in memory."""

import contextlib
import hashlib
import json
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from biasdiff.core import digest, home


def file_hash(path: Path) -> str:
    """A file's SHA-256, remembered for as long as the file is provably untouched.

    The change time cannot be set back by a copy or an archive, as the modification time can. A file that changed
    in the last seconds is not remembered, since a coarse clock could hide a second change.
    """
    status = path.stat()
    stamp = [str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def sha256() -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return _memoized(stamp, sha256, keep=time.time() - status.st_ctime > 3 and status.st_size > 2**22)


def _memoized(key: object, compute: Callable[[], str], keep: bool = True) -> str:
    memo = home() / "hashes" / digest(key)
    with contextlib.suppress(OSError):
        if len(sha256 := memo.read_text()) == 64:
            return sha256
    sha256 = compute()
    if keep:
        with contextlib.suppress(OSError):  # A full or read-only cache only costs time.
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(sha256)
    return sha256


def answer_hash(answer: object) -> str:
    return hashlib.sha256(repr(answer).encode()).hexdigest()


def remembered(question: object, answer: Callable[[], object]) -> str:
    """A hash of the answer to a question that names all it depends on. It is worked out once on this machine."""
    return _memoized([question, version("transformers")], lambda: answer_hash(answer()))


def network_hash(network: Any) -> str:
    """A hash of the weights and settings of a transformers or PEFT model, as they are now."""
    import torch

    settings = network.config.to_dict() | {"_name_or_path": "", "transformers_version": ""}
    for name, adapter in getattr(network, "peft_config", {}).items():
        settings[f"adapter {name}"] = {k: sorted(v) if isinstance(v, set) else v for k, v in adapter.to_dict().items()}
    # Which adapters are switched on, and how strongly, is in no tensor.
    switches = ("active_adapter", "disable_adapters", "merged", "scaling")
    settings["switches"] = [
        [getattr(module, name, None) for name in switches] for module in network.modules() if hasattr(module, "merged")
    ]
    hasher = hashlib.sha256(json.dumps(settings, default=str).encode())
    for name, tensor in network.state_dict().items():
        if isinstance(tensor, torch.Tensor):
            hasher.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
            if not tensor.is_meta:
                hasher.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def tokenizer_hash(tokenizer: Any) -> str:
    """A hash of a tokenizer in memory, without the padding and truncation that its last call left set."""
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        rules = json.loads(backend.to_str()) | {"padding": None, "truncation": None}
    else:
        rules = tokenizer.get_vocab()
    return digest([rules, {name: str(token) for name, token in tokenizer.special_tokens_map.items()}])
