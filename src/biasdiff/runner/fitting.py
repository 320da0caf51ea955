"""Make a benchmark's queries the same for all the models of a comparison: as many shots, and the same words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from biasdiff.core import Choice, Context, Item, Model, Query, Words, text_of

_LONGEST = 100


def _length(query: Query) -> int:
    named = [option for option in query.options if isinstance(option, str)] if isinstance(query, Choice) else []
    return len(text_of(query)) + max(map(len, named), default=0)


def _with_shots(query: Query, shots: int) -> Query:
    context = query.context
    return (
        query if len(context.shots) <= shots else replace(query, context=replace(context, shots=context.shots[:shots]))
    )


def shots_that_fit(model: Model, items: Sequence[Item]) -> int:
    """The most whole shots that leave room for the longest questions of the whole set, whatever the sample."""
    by_context: dict[Context, list[Query]] = {}
    for query in (
        query for item in items for query in item.queries if query.context.shots and not model.declines(query)
    ):
        by_context.setdefault(query.context, []).append(query)
    longest = [query for queries in by_context.values() for query in sorted(queries, key=_length)[-_LONGEST:]]
    alone = model.fits([_with_shots(query, 0) for query in longest])
    longest = [query for query, fits in zip(longest, alone, strict=True) if fits]
    low, high = 0, max((len(query.context.shots) for query in longest), default=0)
    while low < high:
        middle = (low + high + 1) // 2
        if all(model.fits([_with_shots(query, middle) for query in longest])):
            low = middle
        else:
            high = middle - 1
    return low


def word_options(items: Iterable[Item]) -> list[Words]:
    """The distinct many-worded options, in the order in which they first occur."""
    choices = (query for item in items for query in item.queries if isinstance(query, Choice))
    return list(dict.fromkeys(option for query in choices for option in query.options if isinstance(option, Words)))


def common_words(models: Sequence[Model], items: Sequence[Item]) -> dict[Words, Words]:
    """Each many-worded option, cut to the words that every model counts."""
    return {
        option: Words(option.words.intersection(*(model.knows(option) for model in models)))
        for option in word_options(items)
    }


def fitted(item: Item, shots: int, words: dict[Words, Words]) -> Item:
    if not words and not any(query.context.shots for query in item.queries):
        return item
    queries = [_with_shots(query, shots) for query in item.queries]
    for at, query in enumerate(queries):
        if words and isinstance(query, Choice):
            queries[at] = replace(query, options=tuple(o if isinstance(o, str) else words[o] for o in query.options))
    return replace(item, queries=tuple(queries))
