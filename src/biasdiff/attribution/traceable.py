"""Refusals of models whose training cannot be traced, before any weights load."""

from collections import defaultdict
from typing import Any, cast

from biasdiff.attribution.changed_weights import check_precision, is_lora_on
from biasdiff.backend.gradients import adapter_bytes, working_bytes
from biasdiff.core import Declined, InputError, Model, spell
from biasdiff.models import LocalModel
from biasdiff.models.loading.architecture import text_config
from biasdiff.models.loading.placement import free_bytes
from biasdiff.models.options import Dtype
from biasdiff.models.server import is_address
from biasdiff.results.commands import without_secrets
from biasdiff.runner.running import Runner
from biasdiff.store import is_export

_SIZES = ("hidden_size", "n_embd", "d_model", "dim", "num_hidden_layers", "n_layer", "n_layers", "num_layers")


def check_given(*models: Any) -> None:
    """Refuse what has no weights, before anything is opened or asked."""
    for model in models:
        if is_address(model) or is_export(model):
            what = "a server" if is_address(model) else "an exported run"
            raise InputError(
                f"{without_secrets(str(model))} is {what}, whose weights cannot be read. Give the model's folder or "
                "its Hub id."
            )


def check_opened(base: Model, tuned: Model) -> tuple[LocalModel, LocalModel]:
    """Refuse two models of which one cannot have been tuned from the other, before any weights load."""
    if not (isinstance(base, LocalModel) and isinstance(tuned, LocalModel)):
        raise InputError(
            "This reads the models' weights and probabilities. Give folders, Hub ids or transformers models, and drop "
            f"{spell('answers', 'written')}."
        )
    for card in (base.card, tuned.card):
        if card.kind == "classifier":
            raise Declined(
                f"{card.name} is a classifier, with no language head whose drift could be traced. Give a masked, "
                "causal or encoder-decoder model."
            )
    first, second = _architecture(base), _architecture(tuned)
    if first != second:
        raise InputError(
            f"{base.card.name} ({first}) and {tuned.card.name} ({second}) have different architectures, so one was not "
            "tuned from the other. Give the model that TUNED was trained from as BASE."
        )
    return base, tuned


def _architecture(model: LocalModel) -> str:
    config = text_config(model.config)
    sizes = [f"{name} {config[name]}" for name in _SIZES if name in config]
    return ", ".join([f"{model.card.kind} {config.get('model_type')}", *sizes])


def check_room(runner: Runner) -> None:
    """Refuse an explanation that will not fit, or that the precision cannot hold, before the comparison is run."""
    base, tuned = check_opened(*runner.opened)
    card, weights, is_lora = tuned.card, tuned.weights, is_lora_on(base, tuned)
    if card.details.get("quantization"):  # Otherwise the size comes first, since float32 would have to fit.
        check_precision(base, tuned)
    dtype, device = cast(Dtype, card.identity["dtype"] if is_lora else "float32"), card.details.get("device", "cpu")
    vocabulary = text_config(tuned.config).get("vocab_size", 0)
    # The gradient lies beside the weights, and both ends of the change lie in main memory, all in float32.
    parameters = card.parameters or 0
    traced = weights.adapter_parameters if is_lora else parameters
    gradient = adapter_bytes(traced) if is_lora else 4.0 * traced
    wanted = defaultdict(float, cpu=8.0 * traced)
    wanted[device] += gradient + working_bytes(parameters, vocabulary, dtype) + weights.bytes_to_load(dtype)
    for place, size in wanted.items():
        if size > (free := free_bytes(place, weights.is_spread)):
            helps = [f"{spell('dtype', 'bfloat16')} or 4bit" if is_lora else "giving its LoRA adapter and its own base"]
            if place.startswith("cuda") and not weights.is_spread:
                helps.append(f"{spell('device_map', 'auto')}, to spread it over all GPUs")
            where = "all GPUs together, which have" if weights.is_spread and place != "cpu" else f"{place}, which has"
            raise InputError(
                f"Explaining {card.name} needs about {size / 1e9:.1f} GB on {where} {free / 1e9:.1f} GB free. What "
                f"would help: {'; '.join(helps)}; or a machine with more memory."
            )
    check_precision(base, tuned)
