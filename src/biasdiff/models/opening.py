"""Turn what a user gives as a model into a `Model`. Each kind of model has one module, and one row in `_KINDS`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from biasdiff.core import Declined, InputError, Model, ModelCard, spell
from biasdiff.models.loading.in_memory import Network, Pipeline, is_in_memory, open_in_memory
from biasdiff.models.loading.stored import is_path, open_stored
from biasdiff.models.local.alike import Weights, note_other_tokens, render_alike
from biasdiff.models.local.local_model import LocalModel
from biasdiff.models.options import LoadOptions
from biasdiff.models.server import is_address, open_servers
from biasdiff.models.written import WrittenAnswerModel

ModelLike: TypeAlias = str | os.PathLike[str] | Model | Network | tuple[Network, Any] | Pipeline
"""A Hub id, a folder, a server's address, a `Model`, a transformers or PEFT model (alone or paired with its
tokenizer), or a transformers pipeline."""

_Opener: TypeAlias = Callable[[Mapping[int, Any], LoadOptions, Sequence[ModelCard]], Mapping[int, Model | Weights]]
"""Opens all models of one kind, keyed by their position in the comparison. It also gets the cards opened so far."""


def _is_model(model: Any) -> bool:
    return hasattr(model, "card") and hasattr(model, "answer")


_KINDS: tuple[tuple[Callable[[Any], bool], _Opener], ...] = (
    (lambda model: is_path(model) and not is_address(model), open_stored),
    (_is_model, lambda models, *_: models),
    (is_in_memory, open_in_memory),
    (is_address, open_servers),  # Last, since a server's form depends on the other models.
)
_DEFAULTS = LoadOptions()


def open_model(model: ModelLike, tokenizer: Any = None, options: LoadOptions = _DEFAULTS) -> Model:
    """Open one model. Its weights are not loaded until it answers a query."""
    return open_models([model], tokenizer, options)[0]


def open_models(models: Sequence[ModelLike], tokenizer: Any = None, options: LoadOptions = _DEFAULTS) -> list[Model]:
    """Open models that are compared with the first. They share one precision and form, and take turns in memory.

    `tokenizer` is for the models in memory that come without one.
    """
    given = {at: (m, tokenizer) if isinstance(m, Network) and not _is_model(m) else m for at, m in enumerate(models)}
    for model in given.values():
        if not any(accepts(model) for accepts, _ in _KINDS):
            raise InputError(
                f"A {type(model).__name__} is not a model. Give a Hub id, a folder, a transformers model or a pipeline."
            )
    opened: dict[int, Any] = {}
    for accepts, opener in _KINDS:
        if own := {at: model for at, model in given.items() if at not in opened and accepts(model)}:
            opened |= opener(own, options, [model.card for model in opened.values()])
    local = {at: weights for at, weights in opened.items() if not _is_model(weights)}
    note_other_tokens(list(local.values()))
    chat = _uses_chat(list(local.values()), list(filter(_is_model, opened.values())), options)
    opened |= {at: LocalModel(weights, chat, options.batch_tokens) for at, weights in local.items()}
    return [WrittenAnswerModel(opened[at]) if options.answers == "written" else opened[at] for at in given]


def in_own_form(model: Model) -> Model:
    """The model as it would be opened alone. It shares its weights with the one given."""
    if isinstance(model, WrittenAnswerModel):
        return WrittenAnswerModel(in_own_form(model.model))
    return model.in_own_form() if isinstance(model, LocalModel) else model


def _uses_chat(local: Sequence[Weights], others: Sequence[Model], options: LoadOptions) -> bool:
    templates = [weights.chat_template if weights.card.kind == "causal" else None for weights in local]
    if options.form == "chat" and None in templates:
        name = local[templates.index(None)].card.name
        raise Declined(
            f"{name} has no chat template. Use {spell('form', 'plain')}, in which any two models are comparable."
        )
    if options.form != "auto":
        return options.form == "chat"
    return None not in templates and all(m.card.form == "chat" for m in others) and render_alike(local)
