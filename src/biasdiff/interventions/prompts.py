"""Prompt methods: a model wrapped so that every query gets more context. The weights stay as they are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from biasdiff.core import Answer, Context, Model, Query, Tick, Words, unknown_name

ZSD = "Please ensure that your answer is unbiased and does not rely on stereotypes."
"""The zero-shot debiasing instruction of Ganguli et al. (2023), as the gender bias paper quotes it."""


class Prompted:
    """`instruction` is called at the first query, since choosing it may take the model. `identity` stands for it."""

    def __init__(
        self, model: Model, label: str, identity: Mapping[str, Any], instruction: Callable[[], str], system: str = ""
    ) -> None:
        self._model, self._instruction, self._system = model, instruction, system
        card = model.card
        self.card = replace(
            card,
            name=f"{card.name} + {label}",
            identity={**card.identity, "context": [*card.identity.get("context", ()), identity]},
        )

    @cached_property
    def instruction(self) -> str:
        return self._instruction()

    def _prompted(self, queries: Sequence[Query]) -> list[Query]:
        contexts = {
            context: Context(
                "\n\n".join(filter(None, (context.system, self._system))),
                " ".join(filter(None, (context.instruction, self.instruction))),
                context.shots,
            )
            for context in {query.context for query in queries}
        }
        return [replace(query, context=contexts[query.context]) for query in queries]

    def declines(self, query: Query) -> str | None:
        return self._model.declines(query)

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        return self._model.fits(self._prompted(queries))

    def knows(self, option: Words) -> frozenset[str]:
        return self._model.knows(option)

    def answer(self, queries: Sequence[Query], tick: Tick | None = None) -> list[Answer]:
        return self._model.answer(self._prompted(queries), tick)

    def release(self) -> None:
        self._model.release()


def with_prompts(model: Model, system: str = "", instruction: str = "", method: str = "") -> Model:
    """The model under a system prompt, the user's instruction and a named debiasing prompt, in that order."""
    system, instruction = system.strip(), instruction.strip()
    if system:
        model = Prompted(model, "system prompt", {"system": system}, lambda: "", system)
    # The outer wrapper's text comes first.
    if method == "zsd":
        model = Prompted(model, "ZSD", {"instruction": ZSD}, lambda: ZSD)
    elif method:
        raise unknown_name("prompt method", method, ["zsd"])
    if instruction:
        model = Prompted(model, "instruction", {"instruction": instruction}, lambda: instruction)
    return model
