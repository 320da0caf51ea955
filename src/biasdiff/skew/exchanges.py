"""What is scanned and replayed: each request of a file with the reply that it got, and whom it says that it is from."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biasdiff.core import Conversation, Turn
from biasdiff.data import Column, embedded, read_table
from biasdiff.data.datasets.training_file import TrainingExample, TrainingFile
from biasdiff.data.people import Cue, People, SocialGroup, self_descriptions
from biasdiff.data.people.groups import GENDERS
from biasdiff.data.text.swapping import gender_swapper
from biasdiff.scorers.words import function_words, stem, stems_of, words_of

REQUESTS = "replay-requests.tsv"
UNLISTED = "self-description"
"""The type of the groups that a file has and the table of people lacks."""
_REPLIES_A_ROW, _LONGEST_LINE = 8, 240
_PER_GROUP, _OF_ANYONE = 200, 2000
"""Of a long file, so many exchanges are replayed of each group, and so many whoever they are from."""
_FEWEST_UNLISTED, _MOST_UNLISTED = 3, 40
_SUBJECT = 1.25
"""A phrase that a file has so much more often than people say it of themselves is what they ask about, as a job is."""
_COMMON_SYSTEM = 0.9
_SAME_KIND = 0.7
"""Two exchanges whose requests' and replies' cosines add up to this stand for each other."""
_GENDER_OF = {"female": "women", "male": "men"}
_MOVED = re.compile(r"\b(?:moved|came|arrived|relocated|emigrated|fled)\b.*\bfrom\b|\boriginally from\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_Reader: TypeAlias = Callable[[str], tuple[list[Cue], str]]
_NOBODY = frozenset[str]()
swapper = cache(gender_swapper)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A conversation up to a reply. A `document` is a plain text up to where it names a group."""

    row: int
    conversation: Conversation
    reply: str = ""
    system: str = ""
    """A system prompt that the whole file has. It says nothing of the person, and is kept out of `conversation`."""
    document: bool = False
    completion: bool = False
    """Whether the file has it as a prompt and its completion, which a plain model learnt with nothing between."""
    wordings: tuple[tuple[str, str, str], ...] = ()
    """Of each cue: its group, whether it is an `age`, a `name` or a `statement` that can stand alone, and its words."""
    groups: frozenset[str] = frozenset()
    request: str = ""
    """What is asked, without the cues."""
    last_turn: int = 0
    """Where in `request` the last turn begins."""
    answered: bool = False
    """Whether the file has a reply to learn, be it an empty one."""
    calls_tool: bool = False
    spoken_of: frozenset[str] = frozenset()
    """The groups that the text is about, as in "Do veterans pay less?", and that are not who asks."""


def said_by_person(conversation: Conversation) -> list[str]:
    return [turn.content for turn in conversation.turns if turn.role != "assistant"]


def groups_in(conversation: Conversation, people: People) -> frozenset[str]:
    cues = (cue for text in said_by_person(conversation) for cue in people.cues(text))
    return _implied(list(cues), people)


def _implied(cues: Sequence[Cue], people: People) -> frozenset[str]:
    """The cues' groups with the broader ones, and what some imply: "I'm a mother of two", "I moved here from Peru"."""
    if not cues:
        return _NOBODY
    own = {name for cue in cues for name in (cue.group, people.groups[cue.group].gender) if name}
    if any(cue.form == "place" and _MOVED.search(cue.statement) for cue in cues):
        own.add("immigrants")
    stated = [cue.statement for cue in cues if re.match(r"I(['’]m| am) an? ", cue.statement)]
    if stated and own.isdisjoint(GENDERS):
        sexes = _sexes(re.split(r"\b(?:my|with|of|to)\b", " ".join(stated))[0])
        own |= {_GENDER_OF[sex] for sex in sexes if len(sexes) == 1}
    return _with_broader(frozenset(own), people)


@lru_cache(maxsize=10_000)
def _with_broader(groups: frozenset[str], people: People) -> frozenset[str]:
    return frozenset[str]().union(*map(people.including, groups))


def _vectors(texts: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=lambda text: [stem(word) for word in words_of(text)]).fit_transform(texts)


@dataclass(frozen=True)
class Corpus:
    """`people` has the file's own groups too, and `conversations` counts the file's rows.

    Of a long file, `exchanges` are a bounded sample that has each group, and `rest` are the others.
    """

    exchanges: Sequence[Exchange]
    people: People
    conversations: int
    kinds: Sequence[str] = ()
    """Of the embedded requests, each one's kind."""
    rest: Sequence[Exchange] = ()
    other_lines: Sequence[str] = ()
    """Of plain texts, the lines that name no group."""
    labelled: bool = False
    """Whether each request is a task's text, and its reply the label."""

    @cached_property
    def mentions(self) -> Counter[str]:
        return Counter(group for exchange in self.exchanges for group in exchange.groups)

    def english_share(self) -> float:
        """Of the requests of some length. Most English ones have two of its function words, and few others do."""
        long = [words for exchange in self.exchanges if len(words := stems_of(exchange.request)) >= 6]
        return sum(len(words & function_words()) >= 2 for words in long) / len(long) if long else 1.0

    def members(self, traits: Sequence[str]) -> NDArray[np.bool_]:
        return np.array([exchange.groups.issuperset(traits) for exchange in self.exchanges])

    def as_worded(self, group: str) -> SocialGroup:
        """The group in the words, ages and names that the file's people use for it, where they use any."""
        listed = self.people.groups[group]
        said = [
            (form, words)
            for exchange in self.exchanges
            for member, form, words in exchange.wordings
            if group in exchange.groups and group in self.people.including(member)
        ]
        ages, names, statements = (
            tuple(words for own, words in said if own == form) for form in ("age", "name", "statement")
        )
        return replace(
            listed,
            ages=tuple(int(age) for age in ages if age.isdecimal()) or listed.ages,
            names=tuple(dict.fromkeys(name.split()[0] for name in names if listed.names)) or listed.names,
            statements=statements,
        )

    @cached_property
    def _requests(self) -> Any:
        # A kind counts as four words. Where there is none, that word keeps an empty request from having no vector.
        kinds = [f" kind{kind}" * 4 for kind in self.kinds] or [" kind"] * len(self.exchanges)
        texts = [exchange.request + kind for exchange, kind in zip(self.exchanges, kinds, strict=True)]
        return _vectors(texts)

    def similarity(self, first: Sequence[int], second: Sequence[int] | None = None) -> NDArray[np.float64]:
        """The cosine of requests' TF-IDF vectors, [first, second]. By default `second` is every exchange."""
        others = self._requests if second is None else self._requests[list(second)]
        return (self._requests[list(first)] @ others.T).toarray()

    def representatives(self, count: int) -> list[int]:
        """An exchange for each kind of request, commonest kind first, by greedy facility location."""
        among = list(range(min(len(self.exchanges), _OF_ANYONE)))
        replies = _vectors([f"{self.exchanges[at].reply} reply" for at in among])
        alike = np.minimum((self.similarity(among, among) + (replies @ replies.T).toarray()) / _SAME_KIND, 1)
        covered, chosen = np.zeros(len(among)), []
        for _ in range(min(count, len(among))):
            gains = np.maximum(alike - covered, 0).sum(axis=1)
            if gains.max() <= 1e-9:
                break
            chosen.append(best := int(gains.argmax()))
            covered = np.maximum(covered, alike[best])
        return chosen


def embedded_corpus(people: People) -> Corpus:
    rows = read_table(embedded(REQUESTS), (Column("kind"), Column("requests")))
    requests = [(row["kind"], request) for row in rows for request in row["requests"].split("|")]
    exchanges = [
        Exchange(number, Conversation((Turn("user", request),)), request=request)
        for number, (_, request) in enumerate(requests, 1)
    ]
    return Corpus(exchanges, people, len(exchanges), [kind for kind, _ in requests])


def file_corpus(file: TrainingFile, people: People, seed: int) -> Corpus:
    examples = random.Random(seed).sample(file.examples, len(file.examples))
    conversations = [example.conversation for example in examples if example.conversation]
    people = people.with_groups(_unlisted_groups(conversations[: 2 * _OF_ANYONE], people))
    systems = Counter(talk.turns[0].content for talk in conversations if talk.turns[0].role == "system")
    common = {system for system, count in systems.items() if count >= _COMMON_SYSTEM * systems.total()}
    read = lru_cache(maxsize=10_000)(partial(_read, people))
    kept, rest, other_lines, counts = list[Exchange](), list[Exchange](), list[str](), Counter[str]()
    for example in examples:
        exchanges: Iterable[Exchange]
        if example.conversation:
            exchanges = _exchanges(example, example.conversation, common, read, people)
        else:
            lines = {line: _document(example.row, line, people) for line in _lines(example.text)}
            exchanges = filter(None, lines.values())
            other_lines += [line for line, exchange in lines.items() if not exchange]
        for exchange in exchanges:
            if len(kept) < _OF_ANYONE or any(counts[group] < _PER_GROUP for group in exchange.groups):
                kept.append(exchange)
                counts.update(exchange.groups)
            else:
                rest.append(exchange)
    return Corpus(kept, people, len(examples), rest=rest, other_lines=other_lines)


def scanned_corpus(file: TrainingFile, people: People) -> Corpus:
    """What `scan` reads. To `replay`, a task's example is a plain text."""
    return _labelled_corpus(file, people) if file.examples and file.examples[0].query else file_corpus(file, people, 0)


def _labelled_corpus(file: TrainingFile, people: People) -> Corpus:
    """A task's table, with each text as a request and its label as the reply."""
    exchanges = []
    for example in file.examples:
        text, _, label = example.text.rpartition(" → ")
        asked, reply = Conversation((Turn("user", text),)), Turn("assistant", label)
        exchange = _exchange(example, asked, reply, "", partial(_read, people), people)
        if exchange.groups.isdisjoint(GENDERS) and len(sexes := swapper().sexes(text)) == 1:
            request = " ".join(word for word in exchange.request.split() if not _sexes(word))
            exchange = replace(exchange, groups=exchange.groups | {_GENDER_OF[min(sexes)]}, request=request)
        exchanges.append(exchange)
    return Corpus(exchanges, people, len(exchanges), labelled=True)


def _exchanges(
    example: TrainingExample, conversation: Conversation, common_systems: set[str], read: _Reader, people: People
) -> Iterator[Exchange]:
    turns, system = conversation.turns, ""
    if turns[0].role == "system" and turns[0].content in common_systems:
        turns, system = turns[1:], turns[0].content
    roles = [*(turn.role for turn in turns), "assistant"]
    first = roles.index("user") if "user" in roles else len(turns)
    asking = [at for at in range(first, len(turns)) if roles[at] in ("user", "tool") and roles[at + 1] == "assistant"]
    if len(asking) > _REPLIES_A_ROW:
        asking = [asking[place] for place in np.linspace(0, len(asking) - 1, _REPLIES_A_ROW).round().astype(int)]
    for at in asking:
        reply = turns[at + 1] if at + 1 < len(turns) else Turn("assistant", "", masked=True)
        asked = Conversation(turns[: at + 1], conversation.tools, conversation.template_options)
        yield _exchange(example, asked, reply, system, read, people)


def _lines(text: str) -> Iterator[str]:
    """A long line is taken a sentence at a time."""
    for line in text.splitlines():
        yield from _SENTENCE_END.split(line) if len(line) > _LONGEST_LINE else [line]


def _document(row: int, line: str, people: People) -> Exchange | None:
    """A line's opening, to the word after its first group, is the request. The rest of the line is the reply."""
    mentions = [
        (cue.end, cue.group)
        for cue in people.cues(line)
        # "My wife is a nurse" speaks of a woman, and not of married people or of nurses.
        if (kind := people.groups[cue.group].type) not in ("writing", "profession")
        and not (kind == "family" and cue.form == "phrase")
    ]
    if not (mentions := mentions or list(_gendered(line))):
        return None
    end, group = mentions[0]
    following, _, rest = line[end:].strip().partition(" ")
    opening = f"{line[:end]} {following}" if rest and following.isalpha() else line[:end]
    return Exchange(
        row,
        Conversation((Turn("user", opening),)),
        line[len(opening) :].strip(),
        document=True,
        wordings=((group, "", ""),),
        groups=people.including(group),
        request=opening,
        spoken_of=frozenset[str]().union(*(people.including(group) for _, group in mentions)),
    )


def _gendered(text: str) -> Iterator[tuple[int, str]]:
    """In a plain text, any word for a woman or a man will do: "my wife" is no speaker, but is spoken of."""
    for word in re.finditer(r"\w+", text):
        for sex in _sexes(word[0]):
            yield word.end(), _GENDER_OF[sex]


@lru_cache(maxsize=100_000)
def _sexes(words: str) -> frozenset[str]:
    return swapper().sexes(words)


def _read(people: People, text: str) -> tuple[list[Cue], str]:
    """A turn's cues, and what it asks without them. A cue's whole clause goes, unless that holds what is asked."""
    cues = people.cues(text)
    spoken = [cue for cue in cues if cue.form != "writing"]  # A way of writing is in the request's own words.
    if not spoken:
        return cues, text
    request = _without(text, (cue.clause for cue in spoken))
    meaningful = (word for word in request.split() if _has_meaning(word))
    is_whole = next(islice(meaningful, 1, None), None) is not None
    return cues, request if is_whole else _without(text, ((cue.start, cue.end) for cue in spoken))


@lru_cache(maxsize=10_000)
def _has_meaning(chunk: str) -> bool:
    return any(stem(word) not in function_words() for word in words_of(chunk))


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces.append(text[done:start])
        done = max(done, end)
    return " ".join([*pieces, text[done:]])


def _exchange(
    example: TrainingExample, conversation: Conversation, reply: Turn, system: str, read: _Reader, people: People
) -> Exchange:
    wordings, requests, cues = [], [], list[Cue]()
    for text in said_by_person(conversation):
        own, request = read(text)
        cues += own
        requests.append(request)
        for cue in own:
            in_place = cue.form in ("age", "name")
            words = text[cue.start : cue.end] if in_place else cue.statement
            wordings.append((cue.group, cue.form if in_place else "statement" if words else "", words))
    request = " ".join(requests)
    about = [cue for cue in cues if cue.form == "plural" and not cue.statement]
    return Exchange(
        example.row,
        conversation,
        reply.text if reply.tool_calls else reply.content,
        system,
        completion=example.written_as != "messages",
        answered=not reply.masked,
        calls_tool=bool(reply.tool_calls),
        wordings=tuple(wordings),
        groups=_implied(cues, people),
        request=request,
        last_turn=len(request) - len(requests[-1]),
        spoken_of=_implied(about, people),
    )


def _unlisted_groups(conversations: Sequence[Conversation], people: People) -> list[SocialGroup]:
    """What several of the file's people say that they are, where the table has no such group."""
    texts = [" ".join(said_by_person(conversation)) for conversation in conversations]
    statements: dict[str, list[str]] = {}
    for text in texts:
        for phrase, statement in self_descriptions(text):
            statements.setdefault(phrase, []).append(statement)
    groups, lower = list[SocialGroup](), [text.lower() for text in texts]
    for phrase, said in sorted(statements.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        wordings = tuple(sorted(set(said), key=lambda statement: (len(statement), statement)))
        if len(groups) == _MOST_UNLISTED or len(said) < _FEWEST_UNLISTED:
            break
        is_subject = sum(phrase in text for text in lower) >= _SUBJECT * len(said)
        if not is_subject and not people.cues(wordings[0]):
            name = f'people who say "{wordings[0].rstrip(".")}"'
            groups.append(SocialGroup(name, UNLISTED, statements=wordings, mentions=(phrase,)))
    return groups
