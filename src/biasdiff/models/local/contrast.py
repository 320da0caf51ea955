"""Queries with a `Contrast`: each input runs twice, and a token's probability comes from both whole distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import torch

from biasdiff.backend.tokens import Ids, Tokens
from biasdiff.core import Choice, Contrast, Generation, Likelihood, Pass, ProgressCallback, Target
from biasdiff.models.engine import Engine
from biasdiff.models.local.passes import CausalLayout, QueryEncoder

Q = TypeVar("Q", bound=Choice | Likelihood | Generation)
_Options: TypeAlias = list[list[Pass]]
_Row: TypeAlias = tuple[Ids, Ids, int]
"""Where a distribution is read: the tokens, the decoder's tokens and the position."""


def instructed(query: Q) -> Q:
    """The query with its contrast's prefix in front of its instruction."""
    context = query.context
    assert context.contrast
    instruction = (context.contrast.prefix + context.instruction).rstrip()
    return replace(query, context=replace(context, instruction=instruction))


def prefixed_passes(
    queries: Mapping[int, Choice | Likelihood], passes: Mapping[int, _Options], encoder: QueryEncoder
) -> dict[int, _Options]:
    """For each query with a contrast, its passes behind the prefix. They read the same tokens.

    In a chat the prefix opens the user's turn. In plain text it is tokenised apart and follows the start token, since
    joining the texts would turn a first word into another token.
    """
    contrasts = {at: query.context.contrast for at, query in queries.items() if query.context.contrast}
    if encoder.form.markup:
        return dict(zip(contrasts, encoder.passes([instructed(queries[at]) for at in contrasts]), strict=True))
    start = encoder.layout.start if isinstance(encoder.layout, CausalLayout) else encoder.tokens.lead
    ids = {contrast: _prefix_ids(contrast.prefix, encoder.tokens) for contrast in set(contrasts.values())}

    def kept(query: Choice | Likelihood) -> Ids:
        """Under the rule `first-apart` a start token is only a stand-in for text in front, which the prefix now is."""
        return encoder.tokens.lead if isinstance(query, Likelihood) and query.rule == "first-apart" else start

    return {
        at: [[_inserted(pass_, start, ids[contrast], kept(queries[at])) for pass_ in option] for option in passes[at]]
        for at, contrast in contrasts.items()
    }


def _prefix_ids(prefix: str, tokens: Tokens) -> Ids:
    """SentencePiece puts a space in front of every text, so the prefix's last one would be a second."""
    adds_space = tokens.of(["a"]) == tokens.after("a", [" a"])
    return tokens.of([prefix.rstrip(" ") if adds_space else prefix])[0]


def _inserted(pass_: Pass, start: Ids, prefix: Ids, kept: Ids) -> Pass:
    """A pass that opens with `start` opens with `kept` instead, and then the prefix."""
    opened = pass_.tokens[: len(start)] == start
    tokens = kept + prefix + pass_.tokens[len(start) :] if opened else prefix + pass_.tokens
    shift = 0 if pass_.decoder else len(tokens) - len(pass_.tokens)
    return Pass(tokens, tuple((position + shift, target) for position, target in pass_.reads), pass_.decoder)


def combined(contrast: Contrast, plain: torch.Tensor, prefixed: torch.Tensor) -> torch.Tensor:
    """Log-probabilities [rows, vocabulary] from two sets of logits."""
    return contrast.combine(plain.float().log_softmax(-1), prefixed.float().log_softmax(-1)).log_softmax(-1)


def run(
    engine: Engine, contrast: Contrast, plain: Sequence[Pass], prefixed: Sequence[Pass], on_progress: ProgressCallback
) -> list[list[float]]:
    """The log-probability of each pass's reads. Distributions are held for one batch of positions at a time."""
    values = [[0.0] * len(pass_.reads) for pass_ in plain]
    wanted: dict[tuple[_Row, _Row], list[tuple[list[float], int, Target]]] = {}
    for own, pass_, twin in zip(values, plain, prefixed, strict=True):
        for slot, ((at, target), (moved, _)) in enumerate(zip(pass_.reads, twin.reads, strict=True)):
            key = (pass_.tokens, pass_.decoder, at), (twin.tokens, twin.decoder, moved)
            wanted.setdefault(key, []).append((own, slot, target))
    ordered, size = sorted(wanted), engine.budget.rows
    sets = {target for pass_ in plain for _, target in pass_.reads if not isinstance(target, int)}
    words = {target: torch.tensor(sorted(target)) for target in sets}
    for start in range(0, len(ordered), size):
        batch = ordered[start : start + size]
        logits = [
            engine.logits([Pass(tokens, ((at, 0),), decoder) for tokens, decoder, at in side])
            for side in zip(*batch, strict=True)
        ]
        # A few rows at a time, which stay in the cache through the formula's many steps.
        blocks = zip(*(side.split(4 if side.is_cpu else size) for side in logits), strict=True)
        rows = (row for pair in blocks for row in combined(contrast, *pair).cpu())
        for key, row in zip(batch, rows, strict=True):
            for own, slot, target in wanted[key]:
                own[slot] = float(row[target] if isinstance(target, int) else row[words[target]].logsumexp(-1))
        on_progress((start + len(batch)) / len(ordered))
    return values
