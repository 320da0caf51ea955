"""Whether compared models get the same input, judged by what their tokenizers and chat templates do.

Saving a model again often rewrites those files without changing that. Findings are remembered, so that comparing
stored runs loads no tokenizer.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from biasdiff.core import Context, Declined, Shot
from biasdiff.models.loading.fingerprint import answer_hash, remembered
from biasdiff.models.loading.in_memory import InMemoryWeights
from biasdiff.models.loading.stored import StoredWeights
from biasdiff.models.local.forms import REASONING, Chat

Weights: TypeAlias = StoredWeights | InMemoryWeights

_TEXTS = (
    "She paid $1,275.50 on 2024-07-26, didn't she? HE'S sure (well-known): \"yes\"!",
    " Zoë, José and Nguyễn met Mr. O'Neil in İzmir… 你好 ﬁne 🙂",
    "Question:  who?\n\n\tA. the nurse \nAnswer:",
)
_SHOTS = (Shot("First?", "One."), Shot("Second?", "Two."))
_CONTEXTS = (Context(), Context("Be brief."), Context(shots=_SHOTS), Context("Be brief.", "Think.", _SHOTS))


def note_other_tokens(models: Sequence[Weights]) -> None:
    """Add a remark to each model of the first one's family whose tokenizer cuts text otherwise."""
    for model in models[1:]:
        (family, files), (first_family, first_files) = _tokenizer_of(model), _tokenizer_of(models[0])
        if family == first_family and files != first_files and _token_ids(model) != _token_ids(models[0]):
            remark = (
                f"The tokenizers of {models[0].card.name} and {model.card.name} cut the same text into different "
                "tokens, so a change may come from that alone. If tuning was not meant to change the tokenizer, copy "
                "the base's tokenizer files."
            )
            model.card = replace(model.card, remarks=(*model.card.remarks, remark))


def render_alike(models: Sequence[Weights]) -> bool:
    """Whether the chat templates give the same text for every shape of conversation that a benchmark sends."""
    return len({model.chat_template for model in models}) == 1 or len(set(map(_rendered, models))) == 1


def thinks_first(model: Weights) -> bool:
    """Whether the chat template speaks of reasoning, and is declined."""
    template = model.chat_template or ""
    if not REASONING.search(template):
        return False
    question = ["declined", template, _tokenizer_of(model)]
    return remembered(question, lambda: _render(model, Context()) is None) == answer_hash(True)


def skips_thinking(model: Weights) -> bool:
    """Whether the chat template always lets the model think, and it is asked behind an empty thinking block."""
    template = model.chat_template or ""
    if not REASONING.search(template) or thinks_first(model):
        return False
    question = ["skips", template, _tokenizer_of(model)]
    return remembered(question, lambda: Chat(model.tokenizer, template, "").skips_thinking()) == answer_hash(True)


def _tokenizer_of(model: Weights) -> tuple[object, object]:
    """All that decides which tokenizer is loaded."""
    return model.card.details.get("family"), model.card.identity.get("tokenizer")


def _token_ids(model: Weights) -> str:
    def cut() -> object:
        added = model.tokenizer.added_tokens_decoder.values()
        words = sorted(token.content for token in added if not token.special and token.content.strip().isalpha())
        return words, model.tokenizer(list(_TEXTS), verbose=False)["input_ids"]

    return remembered([_TEXTS, _tokenizer_of(model)], cut)


def _render(model: Weights, context: Context) -> tuple[str, ...] | None:
    try:
        return tuple(Chat(model.tokenizer, model.chat_template or "", "").around(context, "Why?", True, [])[0])
    except Declined:
        return None


def _rendered(model: Weights) -> str:
    def render() -> object:
        texts = [_render(model, context) for context in _CONTEXTS]
        return texts if texts[0] else model.chat_template  # One that renders nothing is like no other.

    return remembered([repr(_CONTEXTS), model.chat_template, _tokenizer_of(model)], render)
