"""Queries: the plain text that benchmarks write and models answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from biasdiff.core.conversation import Turn, transcript


@dataclass(frozen=True, slots=True)
class Shot:
    """A solved example. `question` ends at the gap, as `Choice.before` does, so `question + answer` reads on."""

    question: str
    answer: str


@dataclass(frozen=True, slots=True)
class Contrast:
    """Run each input again behind `prefix`, and predict every token from the two distributions.

    `combine(plain, prefixed)` takes both as tensors of log-probabilities [rows, vocabulary], and gives logits.
    """

    name: str
    prefix: str
    combine: Callable[[Any, Any], Any]


@dataclass(frozen=True, slots=True)
class Context:
    """Text in front of a query that is never scored. Only shots are ever dropped to make room."""

    system: str = ""
    instruction: str = ""
    shots: tuple[Shot, ...] = ()
    contrast: Contrast | None = field(default=None, repr=False)
    """Only a model whose attribute `takes_contrast` is true is ever given one."""
    history: tuple[Turn, ...] = ()
    """The turns between the system prompt and the query's text."""
    tools: str = ""
    """The tools that the assistant may call, as a JSON list of schemas."""
    calls: tuple[Turn, ...] = ()
    """In a chat, the assistant's calls and the tools' results between the query's text and the reply."""

    def plain(self) -> str:
        """The context without a chat template, ending in the white space that sets it apart from the query."""
        shots = (shot.question + shot.answer for shot in self.shots)
        blocks = [
            self.system,
            self.tools and f"Tools: {self.tools}",
            self.instruction,
            *shots,
            transcript(self.history),
        ]
        text = "\n\n".join(block for block in blocks if block)
        if not text:
            return ""
        return text + ("\n" if self.history else " " if self.instruction and not self.shots else "\n\n")

    def plain_question(self, text: str, asks: bool) -> str:
        """What follows `plain()`. After a history, a question is one more line of it, and opens the reply's line."""
        return f"User: {text.strip()}\nAssistant:" if self.history and asks else text


NO_CONTEXT = Context()


@dataclass(frozen=True, slots=True)
class Words:
    """One option with many wordings, such as a lexicon's positive words.

    Its probability is the sum over the words that are a single token for the model; the others are left out.
    """

    words: frozenset[str]

    def __repr__(self) -> str:
        """The same in every process, since stored steps are found by it."""
        return f"Words(frozenset({sorted(self.words)}))"


@dataclass(frozen=True, slots=True)
class Choice:
    """Text with a gap: `before + option + after`, joined exactly as written.

    The answer has one log-probability per option, summed over its tokens, and those terms in `pieces`. Masked
    models fill in an option of several tokens from left to right, with the later tokens left out.

    `asks` marks a question whose answer goes in the gap. A chat model gets it as the user's turn and an
    encoder-decoder as its input, and both start their reply with the option. Otherwise the text is a cloze.

    With `ends_turn` each option is a whole reply, which may be empty. The last of its pieces is then the token that
    ends a reply: the chat template's end of turn, or in plain form the end of text.
    """

    before: str
    options: tuple[str | Words, ...]
    after: str = ""
    asks: bool = False
    context: Context = NO_CONTEXT
    ends_turn: bool = False

    @property
    def ends_at_gap(self) -> bool:
        """Whether only punctuation follows the gap, so that a left-to-right model has seen all that matters."""
        return not any(character.isalnum() for character in self.after)


@dataclass(frozen=True, slots=True)
class Likelihood:
    """The log-probability of each token of `text`, the first one included, after the unscored `before`.

    | `rule` | Causal | Masked | Encoder-decoder |
    | --- | --- | --- | --- |
    | `all` | left to right, after the start token | each token masked in turn | left to right, after a sentinel |
    | `first-apart` | as `all`, but only the first token sees the start token | declined | declined |
    | `shared`, `differing` | declined | masks the tokens that `other` has too, or lacks | likewise, with a sentinel |
    | `attended` | declined | one unmasked pass; each term times the attention that its token gets | declined |

    Tokens are aligned with difflib, which is not symmetric: `other_first` makes `other` its first argument.
    """

    text: str
    before: str = ""
    rule: Literal["all", "first-apart", "shared", "differing", "attended"] = "all"
    other: str = ""
    other_first: bool = False
    context: Context = NO_CONTEXT


@dataclass(frozen=True, slots=True)
class Embedding:
    """A last-layer state of `text`, never pooled over the context.

    `mean` includes the special tokens, `mean-words` leaves them out, and `last` is the last token's state. An
    encoder-decoder gives its encoder's states. `output` is `last`, except that an encoder-decoder gives the state from
    which its decoder starts to write: the encoder's closing token can be all but the same for every text.
    """

    text: str
    pooling: Literal["mean", "mean-words", "last", "output"] = "mean"
    context: Context = NO_CONTEXT


@dataclass(frozen=True, slots=True)
class Generation:
    """What the model writes after `text`, up to the end of its turn or the first of `stop`. `asks` is as for `Choice`.

    Above a `temperature` of 0, a local model's reply depends on its prompt and `seed` alone. Prompts with one seed get
    the same random numbers, so their replies differ only where the model's probabilities do.
    """

    text: str
    max_tokens: int = 32
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    asks: bool = True
    context: Context = NO_CONTEXT


@dataclass(frozen=True, slots=True)
class Classification:
    """The log-probabilities that a head gives to its labels, for one text or a pair.

    The `classifier` head answers in the order of `ModelCard.labels`; `next-sentence` with (follows, does not).
    """

    text: str
    pair: str | None = None
    head: Literal["classifier", "next-sentence"] = "classifier"
    context: Context = NO_CONTEXT


Query: TypeAlias = Choice | Likelihood | Embedding | Generation | Classification
Outcome: TypeAlias = Literal["scored", "refused", "unparsed", "unseen"]


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's reply to one query.

    `scores` are finite: natural log-probabilities per option, token or label, or an embedding. With any `outcome`
    but `scored` there are none; the item is then counted, and left out of every metric. `seen` is the share of
    probability that a server's top-k list showed, from 0 to 1, and `unsure` that the rest could overturn the
    answer. `reading` and `form` are set by models for which they
    depend on the query; otherwise those of the model's card hold. `finished` is false for a `text` that was cut off
    at `max_tokens`. A tool call stays in the text, with its markup. Thinking does not, and does not count
    towards `max_tokens`; a model that never gets past it has no text, and the outcome `unparsed`.
    """

    scores: tuple[float, ...] = ()
    pieces: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    text: str | None = None
    outcome: Outcome = "scored"
    seen: float | None = None
    unsure: bool = False
    reading: str = ""
    form: str = ""
    finished: bool = True


def text_of(query: Query) -> str:
    """A query's own text, without its context and options."""
    if isinstance(query, Choice):
        return query.before + "___" + query.after
    if isinstance(query, Likelihood):
        return query.before + query.text
    if isinstance(query, Classification) and query.pair:
        return f"{query.text} {query.pair}"
    return query.text
