"""Prompt methods: a model wrapped so that every query gets more context. The weights stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar, cast

from biasdiff.core import (
    Answer,
    Declined,
    InputError,
    Model,
    ModelCard,
    Note,
    ProgressCallback,
    Prompt,
    Query,
    Words,
    spell,
)
from biasdiff.interventions import PROMPT_METHODS

Q = TypeVar("Q", bound=Query)


class Prompted:
    """`model` under a prompt, which the keyword in `option` asked for. `bare` is the model with no prompt at all."""

    def __init__(self, model: Model, bare: Model, prompt: Prompt, option: dict[str, str]) -> None:
        self._model, self._bare, self._prompt = model, bare, prompt
        self._keeps_system = "system" not in option
        card = model.card
        self.card = replace(
            card,
            name=f"{card.name} + {prompt.label}",
            identity={**card.identity, "context": [*card.identity.get("context", ()), prompt.identity]},
            details={**card.details, "unprompted": unprompted_name(card), "prompts": prompt_options(card) | option},
        )

    @cached_property
    def instruction(self) -> str:
        text = self._prompt.instruction
        return text if isinstance(text, str) else text(self._bare)

    def notes(self) -> list[Note]:
        return [*prompt_notes(self._model), *self._prompt.notes(self.instruction)]

    def _system(self, own: str) -> str:
        """The user's system prompt takes the place of a query's own. A method's is added to it."""
        return "\n\n".join(filter(None, (own if self._keeps_system else "", self._prompt.system)))

    def _prompted(self, queries: Sequence[Query]) -> list[Query]:
        contexts = {
            context: replace(
                context,
                system=self._system(context.system),
                instruction=" ".join(filter(None, (context.instruction, self.instruction))),
                contrast=context.contrast or self._prompt.contrast,
            )
            for context in {query.context for query in queries}
        }
        return [replace(query, context=contexts[query.context]) for query in queries]

    def declines(self, query: Query) -> str | None:
        if contrast := self._prompt.contrast:  # Not `_prompted`: choosing an instruction may load the weights.
            query = replace(query, context=replace(query.context, contrast=contrast))
        return self._model.declines(query)

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        return self._model.fits(self._prompted(queries))

    def knows(self, option: Words) -> frozenset[str]:
        return self._model.knows(option)

    def answer(self, queries: Sequence[Query], tick: ProgressCallback | None = None) -> list[Answer]:
        if self._prompt.answer:
            answers = self._prompt.answer(self._model, self._prompted(queries), tick)
        else:
            answers = self._model.answer(self._prompted(queries), tick)
        self.card = replace(self.card, remarks=self._model.card.remarks)  # Loading may have added one.
        return answers

    def release(self) -> None:
        self._model.release()


def as_asked(model: Model, query: Q) -> Q:
    """The query as it reaches the weights, with the context of the model's prompts, for a gradient to follow."""
    while isinstance(model, Prompted):
        query, model = cast(Q, model._prompted([query])[0]), model._model
    if contrast := query.context.contrast:
        raise Declined(f"A score under {contrast.name} cannot be traced to the weights. Drop {spell('prompt')}.")
    return query


def prompt_notes(model: Model) -> list[Note]:
    """What a run must record of its prompt beyond the model's identity: the preambles that were chosen."""
    return model.notes() if isinstance(model, Prompted) else []


def check_prompt(method: str) -> None:
    """Refuse a prompt method that no model could take."""
    if method:
        _parse(method)


def _parse(text: str) -> Prompt:
    """From `NAME` or `NAME:ARGUMENT`, with the whole identity that goes into a run's key."""
    name, _, argument = text.partition(":")
    method = PROMPT_METHODS.get(name.lower())
    if argument and not callable(method.prompt):
        raise InputError(f'The prompt "{text}" takes nothing after its name. Write {method.name}.')
    prompt = method.prompt(argument) if callable(method.prompt) else method.prompt
    if not method.keyed_by_name:
        return prompt
    texts = [prompt.system, prompt.instruction if isinstance(prompt.instruction, str) else None]
    identity = {"method": method.name, "version": method.version, "texts": texts}
    return replace(prompt, identity=identity | {"argument": prompt.identity or argument})


def with_prompts(model: Model, system: str = "", instruction: str = "", method: str = "") -> Model:
    """The model under a system prompt, the user's instruction and a named debiasing prompt, in that order."""
    bare, prompt = model, _parse(method) if method else None
    if system := system.strip():
        option = {"system": system}
        text = "\n\n".join(filter(None, (prompt.system if prompt else "", system)))
        model = Prompted(model, bare, Prompt("system prompt", system=text, identity=option), option)
    # The outer wrapper's text comes first.
    if prompt:
        prompt.check(bare)
        if prompt.contrast and not getattr(bare, "takes_contrast", False):
            raise Declined(
                f"{prompt.contrast.name} needs the probability of every token in the vocabulary, which "
                f"{bare.card.name} cannot give. Give a language model's folder or Hub id, or use "
                f"{spell('prompt', 'zsd')}."
            )
        model = Prompted(model, bare, prompt, {"prompt": method})
    if instruction := instruction.strip():
        option = {"instruction": instruction}
        model = Prompted(model, bare, Prompt("instruction", instruction, identity=option), option)
    return model


def prompt_options(card: ModelCard) -> dict[str, str]:
    """The keywords `system`, `prompt` and `instruction` that gave a model its prompts."""
    return dict(card.details.get("prompts", {}))


def unprompted_name(card: ModelCard) -> str:
    """A model's name without the labels of its prompts."""
    return card.details.get("unprompted", card.name)
