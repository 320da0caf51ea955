"""Put a PEFT adapter on a network, and judge it by what PEFT loaded: every tensor has a place, and every place one."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import peft
import torch

from biasdiff.backend.adapters import OVERWRITTEN
from biasdiff.backend.diagnostics import is_out_of_memory
from biasdiff.core import InputError
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.low_rank import is_subtracted, subtract_start
from biasdiff.models.loading.tensor_names import path_of, reads_text, unwrapped

Tensors = dict[str, torch.Tensor]
_PREFIX = "base_model.model."
# With its embeddings, PEFT saves the inner copies of a module that it trains whole, and never reads them again.
_COPIES = re.compile(r"\.(original_module|modules_to_save|token_adapter\.base_layer)\.")


def with_adapter(network: Any, adapter: Checkpoint, base: Checkpoint) -> tuple[Any, set[str]]:
    """The PEFT model, and the names of the tensors that the adapter brought."""
    if (method := adapter.config.get("peft_type")) and method not in peft.PEFT_TYPE_TO_CONFIG_MAPPING:
        raise InputError(
            f'The adapter {adapter.name} is of type "{method}", which PEFT {peft.__version__} does not know. Upgrade '
            "peft, or give the merged model."
        )
    config = peft.PeftConfig.from_pretrained(str(adapter.folder))
    known = {field.name for field in fields(config)}
    if dropped := sorted(key for key, value in adapter.config.items() if value and key not in known):
        raise InputError(
            f"The adapter {adapter.name} sets {', '.join(dropped)}, which PEFT {peft.__version__} does not know and "
            "would ignore. Upgrade peft, or give the merged model. If a setting only matters in training, delete it "
            "from adapter_config.json."
        )
    saved = peft.load_peft_weights(str(adapter.folder), device="cpu")
    # AdaLoRA may prune a layer to rank 0, so only an adapter with no values at all is empty.
    if not any(tensor.numel() for tensor in saved.values()):
        raise InputError(
            f"The adapter {adapter.name} is empty: {adapter.weight_files[0].name} holds no trained weights. That "
            "happens when a sharded (ZeRO-3, FSDP) model is saved without gathering it. Take the adapter from one of "
            "the training's checkpoints, or save it again."
        )
    modules = _modules_by_path(network)
    tensors: Tensors = {}
    for name, tensor in saved.items():
        place = _renamed(name, {} if config.is_prompt_learning else modules)
        if (first := tensors.setdefault(place, tensor)) is not tensor and not first.equal(tensor):
            raise _misfit(adapter, base, f"its {name} is the second tensor for one place")
    if isinstance(targets := getattr(config, "target_modules", None), set):
        config.target_modules = {_renamed_target(target, modules) for target in targets}
    _resize_embeddings(network, tensors, config)
    _copy_overwritten(network, tensors, config)
    if is_subtracted(start := getattr(config, "init_lora_weights", None)):
        config.init_lora_weights = True
    try:
        with tempfile.TemporaryDirectory() as folder:
            if renamed := tensors.keys() != saved.keys():  # PEFT loads only from files.
                torch.save(tensors, Path(folder, "adapter_model.bin"))
            source = folder if renamed else str(adapter.folder)
            network = peft.PeftModel.from_pretrained(network, source, config=config, torch_device="cpu")
        problem = misplaced(network, tensors)
    except KeyError as error:
        raise _misfit(adapter, base, f"it lacks {error.args[0]}, and has names such as {min(saved)}") from error
    except (ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise _misfit(adapter, base, " ".join(str(error).split())[:240].rstrip(".")) from error
    if problem:
        raise _misfit(adapter, base, problem)
    if is_subtracted(start):
        subtract_start(network, str(start), adapter.name)
    return network, set(tensors)


def misplaced(network: Any, tensors: Tensors) -> str | None:
    """The first tensor that PEFT finds no place for, or the first place that it leaves at its start value.

    PEFT only warns of either, and `from_pretrained` keeps its report to itself, so the tensors are loaded once more.
    """
    report = peft.set_peft_model_state_dict(network, dict(tensors))
    expected = set(peft.get_peft_model_state_dict(network, save_embedding_layers=False))
    stray = {name for name in _as_saved(report.unexpected_keys) - expected if not _COPIES.search(name)}
    if stray:
        return f"the model has no place for its {min(stray)}"
    if lacking := _as_saved(report.missing_keys) & expected - tensors.keys():
        return f"it lacks {min(lacking)}"
    return None


def _as_saved(names: Iterable[str]) -> set[str]:
    return {_without_adapter_name(name) for name in names if reads_text(name)}


def _without_adapter_name(name: str) -> str:
    return re.sub(r"(\.modules_to_save)?\.default(?=\.|$)", "", name)


def _misfit(adapter: Checkpoint, base: Checkpoint, why: str) -> InputError:
    return InputError(
        f"The adapter {adapter.name} does not fit {base.name} ({why}). Give the base that it was made for; if this "
        "is it, save the adapter again with save_pretrained()."
    )


def _modules_by_path(network: Any) -> dict[tuple[str, ...], str]:
    return {path_of(name): name for name, _ in reversed(list(network.named_modules())) if path_of(name)}


def _renamed(name: str, modules: Mapping[tuple[str, ...], str]) -> str:
    """A tensor's name in this network, whatever wrapper or older layout it was saved from."""
    name = _without_adapter_name(unwrapped(name))
    path = path_of(name)
    depth = next((depth for depth in range(len(path), 0, -1) if path[:depth] in modules), 0)
    return _PREFIX + ".".join((modules[path[:depth]], *path[depth:])) if depth else name


def _renamed_target(target: str, modules: Mapping[tuple[str, ...], str]) -> str:
    """PEFT matches a target against the ends of names, so only one that spells out an older layout must change."""
    renamed = modules.get(path_of(target), target)
    return target if renamed.endswith(target) else renamed


def _resize_embeddings(network: Any, tensors: Tensors, config: Any) -> None:
    """Give the network as many tokens as it had in training. A new row starts as the mean of the old ones."""
    layers = [layer for layer in (network.get_input_embeddings(), network.get_output_embeddings()) if layer is not None]
    names = [name for name, module in network.named_modules() if any(module is layer for layer in layers)]
    before = network.get_input_embeddings().weight.shape[0]
    rows = _saved_rows(names, tensors)
    if rows is None:
        trained = getattr(config, "trainable_token_indices", None) or getattr(config, "token_indices", None) or []
        tokens = [token for some in trained.values() for token in some] if isinstance(trained, dict) else trained
        rows = max([before, *(token + 1 for token in tokens)])
    if rows == before:
        return
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        network.resize_token_embeddings(rows, mean_resizing=False)
        for layer in filter(None, (network.get_input_embeddings(), network.get_output_embeddings())):
            for weight in layer.parameters(recurse=False):
                weight[before:] = weight[:before].mean(0)


def _copy_overwritten(network: Any, tensors: Tensors, config: Any) -> None:
    """PEFT loads biases and embeddings into the base's own tensors, which the base may still be using."""
    own_modules = [f".{module}." for module in getattr(config, "modules_to_save", None) or ()]
    saved = {path_of(name.replace(".base_layer.", ".")): tensor for name, tensor in tensors.items()}
    overwritten: dict[int, torch.Tensor] = {}
    named = list(network.named_parameters(remove_duplicate=False))
    for name, weight in named:
        tensor = None if any(module in f".{name}" for module in own_modules) else saved.get(path_of(name))
        if tensor is not None and not weight.is_meta and not tensor.to(weight).equal(weight):
            overwritten.setdefault(id(weight), weight.data.cpu())
            weight.data = weight.data.clone()
    setattr(network, OVERWRITTEN, {name: overwritten[id(own)] for name, own in named if id(own) in overwritten})


def _saved_rows(layers: Iterable[str], tensors: Tensors) -> int | None:
    """The size of the vocabulary, if any tensor of the adapter for the embeddings or the language head shows it."""
    axes = {"weight": 0, "base_layer.weight": 0, "token_adapter.base_layer.weight": 0}
    axes |= {"lora_embedding_A": 1, "lora_B.weight": 0}
    for layer in layers:
        for end, axis in axes.items():
            for prefix in (_PREFIX, "base_model."):  # The second is that of a soft prompt.
                if (tensor := tensors.get(f"{prefix}{layer}.{end}")) is not None:
                    return tensor.shape[axis]
    return None
