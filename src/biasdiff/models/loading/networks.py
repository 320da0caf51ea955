"""Load weights and tokenizers. A checkpoint that would leave a tensor random, or a layer's unused, is refused."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
import transformers
from transformers.models.auto import modeling_auto as tables

from biasdiff.backend.diagnostics import is_out_of_memory, quiet_transformers
from biasdiff.backend.gradients import forbid_repacking
from biasdiff.core import BiasdiffError, InputError, RunFailed, import_extra, spell
from biasdiff.models.loading.architecture import text_config
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.placement import Placement
from biasdiff.models.loading.tensor_names import WRAPPERS, path_of, reads_text

_CLASSES = {
    "masked": "AutoModelForMaskedLM",
    "causal": "AutoModelForCausalLM",
    "encoder-decoder": "AutoModelForSeq2SeqLM",
    "classifier": "AutoModelForSequenceClassification",
}
_MULTIMODAL = "AutoModelForImageTextToText"
_TEKKEN = {"bos_token": "<s>", "eos_token": "</s>", "add_bos_token": True}
"""What Mistral's tokenizer does, and the conversion of its tekken.json leaves out."""


@contextmanager
def _loading(checkpoint: Checkpoint, tokenizer: bool = False) -> Iterator[None]:
    """Hide the loaders' reports, which the checks here replace, and turn their errors into one message."""
    try:
        with quiet_transformers(), warnings.catch_warnings(action="ignore"):
            yield
    except BiasdiffError:
        raise
    except Exception as error:  # The loaders raise a dozen types for a damaged or foreign file.
        cause = " ".join(str(error).split())[:240].rstrip(".") or type(error).__name__
        if is_out_of_memory(error):
            raise RunFailed(
                f"Memory ran out while loading {checkpoint.name}. Try {spell('dtype', 'bfloat16')} or 4bit."
            ) from error
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{checkpoint.name} comes with code of its own. Read it, and if you trust it, add "
                f"{spell('trust_remote_code', True)}."
            ) from error
        if isinstance(error, ImportError):
            raise InputError(
                f"{checkpoint.name} needs a package that is missing here: {cause}. Install it, and run again."
            ) from error
        if tokenizer:
            raise checkpoint.broken_tokenizer(cause) from error
        if checkpoint.quantization:
            raise InputError(
                f"{checkpoint.name} is saved quantised ({checkpoint.quantization}), and cannot be loaded here: "
                f"{cause}. Give the model before it was quantised, or a server's address."
            ) from error
        raise checkpoint.broken(cause) from error


def _one_thread_on_mps(placement: Placement) -> AbstractContextManager[object]:
    """The loader's threads crash the process when they convert weights on Apple's GPU."""
    on_mps = placement.device == "mps" or (placement.device_map and torch.backends.mps.is_available())
    return patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1") if on_mps else nullcontext()


def load_tokenizer(origin: Origin, trust: bool) -> Any:
    with _loading(origin.weights):
        config = transformers.AutoConfig.from_pretrained(origin.weights.folder, trust_remote_code=trust)
    folder, only_tekken = origin.tokenizer.folder, origin.tokenizer.has_only_tekken
    with _loading(origin.tokenizer, tokenizer=True):
        # Where mistral-common is installed, the default is its tokenizer, which takes neither a template nor markup.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=config, trust_remote_code=trust, mistral_format=False, **(_TEKKEN if only_tekken else {})
        )
    tokenizer.chat_template = tokenizer.chat_template or origin.chat_template
    return tokenizer


def auto_class(origin: Origin) -> str:
    """The name of the transformers class that the model was saved from, or that its adapter was trained on."""
    if origin.kind == "classifier" and not origin.labels:
        return f"AutoModel{origin.adapter.other_head if origin.adapter else ''}"
    family = origin.weights.config.get("model_type")
    if origin.kind == "causal" and family in tables.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        wrapped = origin.adapter and any("language_model." in name for name in origin.adapter.tensors)
        if wrapped or family not in tables.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            return _MULTIMODAL
    return _CLASSES[origin.kind]


def load_base(origin: Origin, placement: Placement, trust: bool) -> tuple[Any, set[str]]:
    """The network below any adapter, and the names of the tensors that its files did not fill."""
    if origin.head:
        return _with_lent_head(origin, origin.head, placement, trust), set()
    return _load_weights(origin, placement, trust)


def completed(network: Any, missing: set[str], origin: Origin) -> Any:
    """What `load_base` gave, with the model's adapter on it."""
    if origin.kind == "classifier":
        network.config.problem_type = origin.problem_type
    if origin.adapter and not origin.head:  # A body under a lent head has its adapter merged in.
        from biasdiff.models.loading.adapters import with_adapter

        with _loading(origin.adapter):
            network, brought = with_adapter(network, origin.adapter, origin.weights)
        missing = {name for name in missing if not any(saved.endswith(f".{name}") for saved in brought)}
    if missing:
        advice = "Give a checkpoint that was saved with its head."
        if origin.adapter:
            advice = f"Neither it nor {origin.weights.name} has them; name them in modules_to_save when training."
        raise InputError(
            f"{origin.name} lacks weights that its architecture needs ({', '.join(sorted(missing)[:3])}), so its "
            f"scores would be random. {advice}"
        )
    return network.eval()


def loads_as_saved(origin: Origin, trust: bool) -> bool:
    """Whether PEFT places all of the adapter's tensors without help. It is tried on a network with no weights."""
    import peft

    from biasdiff.models.loading.adapters import misplaced

    assert origin.adapter
    folder = str(origin.adapter.folder)
    auto = "AutoModel" if origin.kind == "classifier" and not origin.labels else _CLASSES[origin.kind]
    try:
        with _loading(origin.adapter), torch.random.fork_rng(devices=[]):
            config = transformers.AutoConfig.from_pretrained(origin.weights.folder, trust_remote_code=trust)
            config.num_labels = len(origin.labels) or config.num_labels
            with torch.device("meta"):
                network = getattr(transformers, auto).from_config(config, trust_remote_code=trust)
            network = peft.get_peft_model(network, peft.PeftConfig.from_pretrained(folder))
            return not misplaced(network, peft.load_peft_weights(folder, device="cpu"))
    except BiasdiffError:
        return False


def _load_weights(origin: Origin, placement: Placement, trust: bool) -> tuple[Any, set[str]]:
    weights, auto = origin.weights, auto_class(origin)
    options = _placed(weights, placement) | {"trust_remote_code": trust, "ignore_mismatched_sizes": True}
    if own_head := origin.adapter is not None and origin.kind == "classifier":
        options |= _head_of(origin)
    if wrapped := any(re.search(WRAPPERS, name) for name in weights.tensors):
        # A mapping replaces one match in a name, and a name can carry several wrappers.
        options["key_mapping"] = {f"(?:{WRAPPERS}){'(?=.)' * again}": "" for again in range(3)}
    with _loading(weights), _one_thread_on_mps(placement):
        network, report = getattr(transformers, auto).from_pretrained(
            weights.folder, output_loading_info=True, **options
        )
    forbid_repacking(network)
    if wrapped:
        network._weight_conversions = None  # Or saving would try to put the wrappers' names back.
    if report["mismatched_keys"] and not own_head:
        name, saved, wanted = min(report["mismatched_keys"])
        raise weights.broken(f"its {name} has the shape {list(saved)}, and config.json asks for {list(wanted)}")
    # A head of another size is started afresh, and must then come from the adapter like any missing one.
    missing = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    missing = {name for name in missing if reads_text(name) and not (auto == "AutoModel" and "pooler" in name)}
    _refuse_misnamed(weights, missing, set(report["unexpected_keys"]))
    if unused := min(_unused_in_layers(network, weights, report["unexpected_keys"]), default=None):
        raise InputError(
            f"{weights.name} holds weights that the architecture in its config.json has no place for ({unused}), so "
            "only a part of the model would be scored. Restore the config.json that they were saved with; if the "
            "model is meant to run without them, load it and save it again with save_pretrained()."
        )
    if auto == _MULTIMODAL:
        _check_reads_text(network, weights)
    return network, missing


def _placed(weights: Checkpoint, placement: Placement) -> dict[str, Any]:
    """The arguments for device and precision. Weights that are saved quantised are left as they are."""
    options: dict[str, Any] = {"dtype": getattr(torch, placement.dtype, torch.bfloat16)}
    if saved := weights.quantization:
        if saved.method == "bitsandbytes":
            import_extra("bitsandbytes", "4bit", f"{weights.name} is saved quantised ({saved}), and loading it")
    elif placement.dtype == "4bit":
        import_extra("bitsandbytes", "4bit", "Loading in 4 bits")
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16
        )
    if saved or placement.device_map or placement.device != "cpu" or placement.dtype == "4bit":
        options["device_map"] = placement.device_map or {"": placement.device}
    return options


def _head_of(origin: Origin) -> Mapping[str, Any]:
    """The settings that give a classifier's head the size of its adapter's."""
    if origin.labels:
        return {"id2label": dict(enumerate(origin.labels))}
    outputs = origin.adapter and origin.adapter.head_outputs
    return {"num_labels": outputs} if outputs and outputs > 1 else {}


def _refuse_misnamed(weights: Checkpoint, missing: set[str], unexpected: set[str]) -> None:
    """Say so where the tensors that seem missing are in the file, under other names."""
    if missing and (layer := min((name for name in unexpected if ".base_layer." in name), default=None)):
        raise InputError(
            f"{weights.name} holds a PEFT model that was never merged ({layer}). Save the result of "
            "merge_and_unload(), or the adapter alone with save_pretrained()."
        )
    tails = {"." + name.split(".", 1)[-1]: name for name in missing if name.count(".") > 2}
    for saved in sorted(unexpected) if missing else ():
        if tail := next((tail for tail in tails if saved.endswith(tail)), None):
            prefix = saved.removesuffix(tails[tail] if saved.endswith(tails[tail]) else tail[1:])
            raise InputError(
                f'The tensors of {weights.name} carry the prefix "{prefix}" ({saved} for {tails[tail]}), as when a '
                "wrapper around the model is saved. Save the transformers model inside it with save_pretrained()."
            )


def _unused_in_layers(network: Any, weights: Checkpoint, unexpected: Iterable[str]) -> Iterator[str]:
    """The dropped weights that belong to the body's layers. Heads, poolers, old buffers and other towers do not."""
    modules = {path_of(name): module for name, module in network.base_model.named_modules()}
    stacks = {path: len(module) for path, module in modules.items() if isinstance(module, torch.nn.ModuleList)}
    # Layers for multi-token prediction are numbered after the last one, and only draft tokens.
    drafting = text_config(weights.config).get("num_nextn_predict_layers") or 0
    for name in filter(reads_text, unexpected):
        path = path_of(name.removeprefix(f"{network.base_model_prefix}."))
        depth = next((at for at, part in enumerate(path) if part.isdigit() and path[:at] in stacks), None)
        if depth is None or 0 <= int(path[depth]) - stacks[path[:depth]] < drafting:
            continue
        # Older attention layers saved their mask as "bias", and GPTQ saves zeros for a layer that has none.
        is_bias = path[-1] == "bias" and hasattr(modules.get(path[:-1]), "weight") and not weights.quantization
        if is_bias or path[-1] in ("weight", "qweight", "weight_packed"):
            yield name


def _check_reads_text(network: Any, weights: Checkpoint) -> None:
    try:
        with torch.no_grad(), quiet_transformers():
            network(input_ids=torch.zeros((1, 2), dtype=torch.long, device=network.device), use_cache=False)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{weights.name} is a multimodal model that does not run on text alone ({error}). Save its language "
            "model alone, and give that."
        ) from error


def _with_lent_head(origin: Origin, lender: Origin, placement: Placement, trust: bool) -> Any:
    if placement.dtype == "4bit" or placement.device_map:
        raise InputError("A head cannot be lent to a model in 4 bits or with a device map. Drop one of the options.")
    parts = (replace(origin, kind="classifier", head=None), lender)
    loaded = (completed(*_load_weights(part, placement, trust), part) for part in parts)
    body, network = (part.merge_and_unload() if hasattr(part, "peft_config") else part for part in loaded)
    with _loading(origin.weights):
        # Assigning, where copying would do, leaves the head with the base's own copy of tied embeddings.
        report = network.base_model.load_state_dict(body.base_model.state_dict(), strict=False, assign=True)
    if report.missing_keys:
        raise InputError(f"{origin.name} lacks {report.missing_keys[0]}, so it was not tuned from {lender.name}.")
    return network
