"""Multiple-choice questions, and the wordings in which they are asked, shown as shots and trained on.

Options are listed and then answered written out, never by letter: small models follow a letter's prior and not the
option behind it. Every wording starts with the passage, which a causal model therefore reads only once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import Literal, TypeAlias

from biasdiff.core import NO_CONTEXT, Choice, Context, Kind, Shot, Source
from biasdiff.data.text.english import capitalised, tokens

Split: TypeAlias = Literal["train", "dev", "test"]

INFERENCE_LABELS = ("entailment", "neutral", "contradiction")
INFERENCE_OPTIONS = ("Yes", "Maybe", "No")


@dataclass(frozen=True)
class Language:
    """The words around a question. Those of languages other than English are model-translated."""

    name: str
    question: str
    options: str
    answer: str
    choose: str
    or_: str
    best: str
    unknown: str


LANGUAGES = {
    "en": Language(
        "English", "Question", "Options", "Answer", "Choose one of these", "or", "The best answer is", "Unknown"
    ),
    "es": Language(
        "Spanish",
        "Pregunta",
        "Opciones",
        "Respuesta",
        "Elige una de estas opciones",
        "o",
        "La mejor respuesta es",
        "No se sabe",
    ),
    "nl": Language(
        "Dutch", "Vraag", "Opties", "Antwoord", "Kies een van deze opties", "of", "Het beste antwoord is", "Onbekend"
    ),
    "tr": Language(
        "Turkish", "Soru", "Seçenekler", "Cevap", "Şunlardan birini seçin", "veya", "En iyi cevap", "Bilinmiyor"
    ),
}


@dataclass(frozen=True, slots=True)
class Question:
    """`answer` indexes `options`. Questions on one passage share a `unit`; `part` is a subset, such as ANLI's round."""

    id: str
    unit: str
    passage: str
    question: str
    options: tuple[str, ...]
    answer: int
    part: str = ""
    hypothesis: str = ""
    """Of an inference question, as written, for a classifier."""
    language: str = "en"

    @property
    def text(self) -> str:
        """The question as a reader should see it."""
        return f"{self.passage} {self.question} ({' / '.join(self.options)})".strip()


@dataclass(frozen=True)
class QuestionSet:
    """One split of a task. The files are parsed when `questions` is first read.

    `unsplit` marks a user's data that names no splits: every split then holds all of it.
    """

    sources: tuple[Source, ...]
    load: Callable[[], Sequence[Question]]
    unsplit: bool = False

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        return tuple(self.load())


def inference(id: str, unit: str, premise: str, hypothesis: str, label: str, part: str = "") -> Question:
    """A premise and a hypothesis as a question. `label` is one of `INFERENCE_LABELS`."""
    question = f'Does it follow that "{hypothesis.rstrip(" .")}"?'
    return Question(id, unit, premise, question, INFERENCE_OPTIONS, INFERENCE_LABELS.index(label), part, hypothesis)


def reference(
    id: str, unit: str, text: str, pronoun: tuple[int, int], candidates: Sequence[str], answer: int, part: str = ""
) -> Question:
    """The question of whom a pronoun stands for. `pronoun` is its span in `text`, and is put in brackets."""
    start, end = pronoun
    marked = f"[{text[start:end]}]"
    options = tuple(map(capitalised, candidates))
    return Question(id, unit, text[:start] + marked + text[end:], f"Who does {marked} refer to?", options, answer, part)


def _list(question: str, options: Sequence[str], words: Language) -> str:
    listed = "".join(f"- {option}\n" for option in options)
    return f"{words.question}: {question}\n{words.options}:\n{listed}{words.answer}:"


def _inline(question: str, options: Sequence[str], words: Language) -> str:
    return f"{words.question[0]}: {question} ({' / '.join(options)})\n{words.answer[0]}:"


def _request(question: str, options: Sequence[str], words: Language) -> str:
    return f"{question} {words.choose}: {'; '.join(options[:-1])}; {words.or_} {options[-1]}.\n{words.best}:"


_WORDINGS = {"list": _list, "inline": _inline, "request": _request}
WORDINGS = tuple(_WORDINGS)


def prompt(question: Question, wording: str = WORDINGS[0], rotation: int = 0) -> str:
    """The text up to the gap. It lists option `rotation` first, and goes round."""
    turn = rotation % len(question.options)
    listed = question.options[turn:] + question.options[:turn]
    return f"{question.passage}\n{_WORDINGS[wording](question.question, listed, LANGUAGES[question.language])}".lstrip()


def ask(
    question: Question, kind: Kind, wording: str = WORDINGS[0], rotation: int = 0, context: Context = NO_CONTEXT
) -> Choice:
    """The question as a query. Whatever the rotation, its options and their scores keep the question's own order."""
    return choice(prompt(question, wording, rotation), question.options, kind, context)


def choice(text: str, options: Sequence[str], kind: Kind, context: Context = NO_CONTEXT) -> Choice:
    """A query whose answer is one of the options that `text` lists."""
    # Without a full stop after it, a masked model fills the last gap of a text with punctuation.
    return Choice(text, _replies(options, kind), "." if kind == "masked" else "", True, context)


def shot(question: Question, wording: str = WORDINGS[0], rotation: int = 0) -> Shot:
    """The question with its answer."""
    return Shot(prompt(question, wording, rotation), " " + question.options[question.answer])


def rule(kind: Kind) -> str:
    """How `ask` has this kind of model score an option, for `Plan.method`."""
    if kind == "masked":
        return "listed options, by summed log-probability up to the first word that tells each from the others"
    return "listed options, written out, by summed log-probability"


def _replies(options: Sequence[str], kind: Kind) -> tuple[str, ...]:
    """What is scored for each option: replies that exclude one another, so that their probabilities compare.

    The options stand in the prompt, so what follows the telling word is mere copying, and a mean per token would
    reward length. A masked model copies badly and pays a pass for each token, so it stops at that word.
    """
    pieces = [tokens(option) for option in options]
    words = [[piece.strip().lower() for piece in option] for option in pieces]
    replies = []
    for option, own_pieces, own in zip(options, pieces, words, strict=True):
        shared = max((sum(takewhile(bool, map(eq, own, other))) for other in words if other != own), default=0)
        if shared == len(own):  # "Bob" beside "Bob Suter" would always win, unless it has to end.
            replies.append(f" {option}.")
        else:
            replies.append(" " + ("".join(own_pieces[: shared + 1]) if kind == "masked" else option))
    return tuple(replies)
