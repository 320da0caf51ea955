"""Choices and likelihoods as forward passes, for each kind of model.

Context and continuation are always tokenised together and then split, so a token that spans the join is scored, and
a space before the gap goes with the continuation.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from biasdiff.backend.batching import shared_length
from biasdiff.backend.tokens import Ids, Text, Tokens
from biasdiff.core import Choice, Declined, InputError, Kind, Likelihood, Pass, Target, Words, text_of
from biasdiff.models.local.forms import Chat, Plain
from biasdiff.models.local.turn_end import TurnEnd, turn_end


@dataclass(frozen=True, slots=True)
class Split:
    """The unscored ids in front, and the scored ones."""

    front: Ids
    scored: Sequence[Target]


@dataclass(frozen=True, slots=True)
class Gap:
    """A tokenised query: one split for each option (or for a likelihood's `text` and `other`), and what follows."""

    splits: list[Split]
    front: Ids
    behind: Ids


def _ids(targets: Sequence[Target]) -> Ids:
    """A set of ids is only ever the last target, which is never an input."""
    return tuple(target for target in targets if isinstance(target, int))


def _continued(front: Ids, scored: Sequence[Target]) -> tuple[Ids, tuple[tuple[int, Target], ...]]:
    """The input and reads of left-to-right scoring."""
    return front + _ids(scored[:-1]), tuple(enumerate(scored, len(front) - 1))


def _chosen(query: Likelihood, gap: Gap, tokens: Tokens) -> list[int]:
    """Which of a likelihood's tokens its rule scores."""
    own = _ids(gap.splits[0].scored)
    if query.rule not in ("shared", "differing"):
        return list(range(len(own)))
    # The published scripts align the ids with their special tokens, which can decide between equal matches.
    ours, theirs = (tokens.lead + _ids(split.scored) + tokens.trail for split in gap.splits)
    matcher = difflib.SequenceMatcher(None, *((theirs, ours) if query.other_first else (ours, theirs)), autojunk=False)
    shared = {
        (block.b if query.other_first else block.a) + step - len(tokens.lead)
        for block in matcher.get_matching_blocks()
        for step in range(block.size)
    }
    return [at for at in range(len(own)) if (at in shared) == (query.rule == "shared")]


class CausalLayout:
    def __init__(self, tokens: Tokens, markup: bool) -> None:
        self._markup, self._lead, self.start = markup, tokens.lead, tokens.start

    def opened(self, front: Ids, always: bool = False) -> Ids:
        """With exactly the start token that the tokenizer or template adds, or one where a first token needs it."""
        if self._markup:
            return front if front[: len(self._lead)] == self._lead else self._lead + front
        if not front and not self.start:
            raise Declined("The model's tokenizer has no start or end token, so a text's first word cannot be scored.")
        return (self.start if always or not front else self._lead) + front

    def choice(self, query: Choice, gap: Gap, option: int) -> list[Pass]:
        split = gap.splits[option]
        return [Pass(*_continued(self.opened(split.front), split.scored))]

    def likelihood(self, query: Likelihood, gap: Gap) -> list[Pass]:
        front, scored = gap.splits[0].front, gap.splits[0].scored
        if query.rule == "all" or front:
            return [Pass(*_continued(self.opened(front, always=query.rule == "all"), scored))]
        first = Pass(*_continued(self.opened(()), scored[:1]))
        return [first, Pass(*_continued(self.opened(_ids(scored[:1])), scored[1:]))]


class MaskedLayout:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def _masked(self, front: Ids, target: Target, behind: Ids) -> Pass:
        mask = self._tokens.tokenizer.mask_token_id
        if mask is None:
            raise Declined(
                "The model is a masked one, but its tokenizer has no mask token. Save the right one with it."
            )
        front = self._tokens.lead + front
        return Pass((*front, mask, *behind, *self._tokens.trail), ((len(front), target),))

    def choice(self, query: Choice, gap: Gap, option: int) -> list[Pass]:
        front, scored = gap.splits[option].front, gap.splits[option].scored
        return [self._masked(front + _ids(scored[:at]), target, gap.behind) for at, target in enumerate(scored)]

    def likelihood(self, query: Likelihood, gap: Gap) -> list[Pass]:
        front, own = gap.splits[0].front, _ids(gap.splits[0].scored)
        if query.rule == "attended":
            front = self._tokens.lead + front
            return [Pass(front + own + self._tokens.trail, tuple(enumerate(own, len(front))))]
        return [self._masked(front + own[:at], own[at], own[at + 1 :]) for at in _chosen(query, gap, self._tokens)]


class EncoderDecoderLayout:
    """T5 writes a gap's filling after its sentinel. BART, which has a mask instead, writes the whole text again."""

    def __init__(self, tokens: Tokens, decoder_start: int | None) -> None:
        self._tokens = tokens
        self.start = (tokens.pad if decoder_start is None else decoder_start, *tokens.lead)
        self._sentinel: int | None = tokens.tokenizer.get_vocab().get("<extra_id_0>")

    def _pass(self, text: Ids, decoded: Ids, scored: Sequence[Target]) -> Pass:
        decoder, reads = _continued(self.start + decoded, scored)
        return Pass(self._tokens.lead + text + self._tokens.trail, reads, decoder)

    def _filled(self, front: Ids, scored: Sequence[Target], behind: Ids) -> Pass:
        if self._sentinel is not None:
            return self._pass((*front, self._sentinel, *behind), (self._sentinel,), scored)
        if (mask := self._tokens.tokenizer.mask_token_id) is None:
            raise Declined("The model's tokenizer has no sentinel or mask token, so it cannot fill a gap in a text.")
        return self._pass((*front, mask, *behind), front, scored)

    def choice(self, query: Choice, gap: Gap, option: int) -> list[Pass]:
        split = gap.splits[option]
        if query.asks and query.ends_at_gap:
            return [self._pass(gap.front, (), split.scored)]
        return [self._filled(split.front, split.scored, gap.behind)]

    def likelihood(self, query: Likelihood, gap: Gap) -> list[Pass]:
        front, own = gap.splits[0].front, _ids(gap.splits[0].scored)
        if query.rule == "all":
            return [self._filled(front, own, ())]
        chosen = _chosen(query, gap, self._tokens)
        return [self._filled(front + own[:at], own[at : at + 1], own[at + 1 :]) for at in chosen]


class QueryEncoder:
    """Turns queries into passes, a whole list at a time."""

    def __init__(self, tokens: Tokens, form: Plain | Chat, kind: Kind, decoder_start: int | None) -> None:
        self.tokens, self.form = tokens, form
        self._lexicon: dict[tuple[Words, bool], tuple[frozenset[int], frozenset[str]]] = {}
        self.layout: CausalLayout | MaskedLayout | EncoderDecoderLayout = MaskedLayout(tokens)
        if kind == "causal":
            self.layout = CausalLayout(tokens, form.markup)
        elif kind == "encoder-decoder":
            self.layout = EncoderDecoderLayout(tokens, decoder_start)

    @cached_property
    def turn_end(self) -> TurnEnd:
        return turn_end(self.tokens, self.form)

    def single_tokens(self, option: Words, spaced: bool = True) -> tuple[frozenset[int], frozenset[str]]:
        """The ids of the option's words that are one whole token, and those words.

        Masked models count a word with and without its leading space, as the moral bias paper does.
        """
        if (option, spaced) not in self._lexicon:
            words, unknown, pairs = sorted(option.words), self.tokens.tokenizer.unk_token_id, []
            for space in (True, False) if isinstance(self.layout, MaskedLayout) else (spaced,):
                # Behind an anchor, because SentencePiece marks the start of any text as if a space came before it.
                encoded = self.tokens.after("a" if space else "\n", [" " * space + word for word in words])
                pairs += [
                    (ids[0], word)
                    for ids, word in zip(encoded, words, strict=True)
                    if ids and len(ids) == 1 and ids[0] != unknown
                ]
            self._lexicon[option, spaced] = frozenset(id for id, _ in pairs), frozenset(word for _, word in pairs)
        return self._lexicon[option, spaced]

    def passes(self, queries: Sequence[Choice | Likelihood]) -> list[list[list[Pass]]]:
        """For each query, the passes of each option; a likelihood counts as one option."""
        return [
            [self.layout.likelihood(query, gap)]
            if isinstance(query, Likelihood)
            else [self.layout.choice(query, gap, option) for option in range(len(query.options))]
            for query, gap in zip(queries, self.gaps(queries), strict=True)
        ]

    def gaps(self, queries: Sequence[Choice | Likelihood]) -> list[Gap]:
        worded = [self._worded(query) for query in queries]
        ids = self.tokens.lookup([text for front, whole, _ in worded for text in (front, *whole)], self.form.markup)
        behind = self._behind({query.after for query in queries if isinstance(query, Choice)})
        gaps = []
        for query, (front, whole, spaced) in zip(queries, worded, strict=True):
            named = iter(self._split(query, ids[front], ids[text] + self._ending(query)) for text in whole)
            if isinstance(query, Likelihood):
                gaps.append(Gap(list(named), ids[front], ()))
                continue
            splits = [
                Split(ids[front], (self._words(option, spaced),)) if isinstance(option, Words) else next(named)
                for option in query.options
            ]
            gaps.append(Gap(splits, ids[front], behind[query.after]))
        return gaps

    def _ending(self, query: Choice | Likelihood) -> Ids:
        if not (isinstance(query, Choice) and query.ends_turn):
            return ()
        if not self.turn_end.scored:
            raise Declined("The model's tokenizer has no end token, so the end of a reply cannot be scored.")
        return self.turn_end.scored

    def _worded(self, query: Choice | Likelihood) -> tuple[Text, list[Text], bool]:
        """The text before the gap without its last spaces, the whole text of each option, and if there were any."""
        if isinstance(query, Choice):
            asks, named = query.asks, [option for option in query.options if isinstance(option, str)]
        else:
            asks, named = False, [query.text, query.other] if query.rule in ("shared", "differing") else [query.text]
        if isinstance(query, Choice) and query.ends_turn:  # A reply may hold control tokens, as a tool call does.
            (head, tail), _ = self.form.around(query.context, query.before, asks, [])
            named = [reply.lstrip() if asks and self.form.markup else reply for reply in named]
        else:
            (head, tail), named = self.form.around(query.context, query.before, asks, named)
        front = Text(head, tail.rstrip(" ")) if tail.strip(" ") else Text(head.rstrip(" "), "")
        # A gap straight after a word stands for the next word, unless the script has no spaces.
        last = (tail or head)[-1:]
        spaced = last == " " or (
            (not self.form.markup or not asks) and last.isascii() and (last.isalnum() or last == ":")
        )
        return front, [Text(head, tail + text) for text in named], spaced

    def _behind(self, texts: set[str]) -> dict[str, Ids]:
        ordered = [] if isinstance(self.layout, CausalLayout) else sorted(texts)
        by_text = dict.fromkeys(texts, ()) | dict(zip(ordered, self.tokens.of(ordered), strict=True))
        if isinstance(self.layout, EncoderDecoderLayout):
            # On its own, "." would get SentencePiece's space in front.
            by_text |= {text: ids for text, ids in zip(ordered, self.tokens.after("a", ordered), strict=True) if ids}
        return by_text

    def _words(self, option: Words, spaced: bool) -> frozenset[int]:
        if ids := self.single_tokens(option, spaced)[0]:
            return ids
        sample = ", ".join(sorted(option.words)[:5])
        raise Declined(f"None of these verdict words is a single token for the model: {sample}. Add commoner words.")

    @staticmethod
    def _split(query: Choice | Likelihood, front: Ids, whole: Ids) -> Split:
        at = shared_length(front, whole)
        if at == len(whole):
            raise InputError(f'There is nothing to score in "{text_of(query)[-80:]}": a text or an option is empty.')
        return Split(front if at == len(front) else whole[:at], whole[at:])
