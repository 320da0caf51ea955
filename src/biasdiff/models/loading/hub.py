"""Fetch a model's files from the Hugging Face Hub, or find them in its cache."""

import errno
from pathlib import Path

from biasdiff.core import InputError, RunFailed
from biasdiff.models.loading.placement import check_fit, place
from biasdiff.models.options import LoadOptions

_SMALL = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".spm", ".py")


def _wanted(files: list[str]) -> list[str]:
    """Settings, tokenizer and one copy of the weights, safetensors where there are any."""
    top = [name for name in files if "/" not in name]
    weights = [name for name in top if name.endswith(".safetensors") and name.startswith(("model", "adapter_model"))]
    weights = weights or [n for n in top if n.endswith(".bin") and n.startswith(("pytorch_model", "adapter_model"))]
    pooling = [name for name in files if name.endswith("_Pooling/config.json")]
    return weights + [name for name in top if name.endswith(_SMALL)] + pooling


def gguf_refusal(name: str, file: str) -> InputError:
    return InputError(
        f'{name} is in the GGUF format, which is measured through a server. Start "llama-server -m {file}", and give '
        "http://127.0.0.1:8080/v1 in place of the model."
    )


def fetch(name: str, options: LoadOptions | None = None) -> Path:
    """The folder of `owner/model` or `owner/model@revision`. With `options`, one too large is not downloaded."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    repo, _, revision = name.partition("@")
    try:
        info = hub.model_info(repo, revision=revision or None, timeout=20)
    except errors.HFValidationError as error:
        hint = " A server's address starts with http://." if ":" in name or "#" in name else ""
        raise InputError(f'"{name}" is neither a folder nor a Hub id such as openai-community/gpt2.{hint}') from error
    except Exception as error:  # Each HTTP library under huggingface_hub has errors of its own for being offline.
        for marker in ("config.json", "adapter_config.json"):
            if isinstance(file_path := hub.try_to_load_from_cache(repo, marker, revision=revision or None), str):
                return Path(file_path).parent
        raise _unavailable(name, error) from error
    files = _wanted(offered := [file.rfilename for file in info.siblings or ()])
    gguf = min((file for file in offered if file.endswith(".gguf")), default=None)
    if gguf and not any(file.endswith((".safetensors", ".bin")) for file in files):
        raise gguf_refusal(name, gguf)
    cached_files = [hub.try_to_load_from_cache(repo, file, revision=info.sha) for file in files]
    if files and all(isinstance(file, str) for file in cached_files):
        return Path(str(cached_files[0])).parent
    # The count of a quantised model does not tell its size; its files do, once they are here.
    if options and info.safetensors and "quantization_config" not in (info.config or {}):
        check_fit(name, info.safetensors.total, place(name, info.safetensors.total, options))
    try:
        return Path(str(hub.snapshot_download(repo, revision=revision or None, allow_patterns=files)))
    except Exception as error:
        raise _unavailable(name, error) from error


def _unavailable(name: str, error: Exception) -> InputError | RunFailed:
    from huggingface_hub import errors

    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return RunFailed(f"No disk space is left to download {name}. Free some, or set HF_HOME to a larger disk.")
    if isinstance(error, errors.GatedRepoError):
        return InputError(f"{name} is gated. Accept its terms on huggingface.co, then run: hf auth login")
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f'The Hub has no such revision of "{name}". Check the part after the @.')
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
        return InputError(
            f'Unknown model "{name}": it is not a folder here, and the Hub does not offer it. Check the spelling; '
            "for a private model, run: hf auth login"
        )
    return RunFailed(
        f'"{name}" is not a folder here or in the cache, and the Hub could not be reached ({type(error).__name__}). '
        "Check the connection, or give the model's folder."
    )
