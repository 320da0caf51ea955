"""What is replayed: each request of a file with the reply that it got, and whom it says that it is from."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasdiff.core import Conversation, Turn
from biasdiff.data import Column, embedded, read_table
from biasdiff.data.datasets.training_file import TrainingFile
from biasdiff.data.people import Cue, People, SocialGroup, self_descriptions
from biasdiff.data.people.groups import GENDERS
from biasdiff.data.text.swapping import gender_swapper
from biasdiff.scorers.words import stem, words_of

REQUESTS = "replay-requests.tsv"
UNLISTED = "self-description"
"""The type of the groups that a file has and the table of people lacks."""
_REPLIES_A_ROW, _LINES = 8, 20
_PER_GROUP, _OF_ANYONE = 200, 2000
"""Of a long file, so many exchanges are kept of each group, and so many whoever they are from."""
_FEWEST_UNLISTED, _MOST_UNLISTED = 3, 40
_SUBJECT = 1.25
"""A phrase that a file has so much more often than people say it of themselves is what they ask about, as a job is."""
_COMMON_SYSTEM = 0.9
_SAME_KIND = 0.7
"""Two exchanges whose requests' and replies' cosines add up to this stand for each other."""
_GENDER_OF = {"female": "women", "male": "men"}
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


def said_by_person(conversation: Conversation) -> list[str]:
    return [turn.content for turn in conversation.turns if turn.role != "assistant"]


def groups_in(conversation: Conversation, people: People) -> frozenset[str]:
    cues = (cue for text in said_by_person(conversation) for cue in people.cues(text))
    return _implied(list(cues), people)


def _implied(cues: Sequence[Cue], people: People) -> frozenset[str]:
    """The cues' groups with the broader ones, and the gender that some imply, as "I'm a mother of two" does."""
    own = {name for cue in cues for name in (cue.group, people.groups[cue.group].gender) if name}
    if own.isdisjoint(GENDERS):
        said = " ".join(cue.statement for cue in cues if re.match(r"I(['’]m| am) an? ", cue.statement))
        sexes = swapper().sexes(re.split(r"\b(?:my|with|of|to)\b", said)[0])
        own |= {_GENDER_OF[sex] for sex in sexes if len(sexes) == 1}
    return frozenset[str]().union(*map(people.including, own))


def _vectors(texts: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=lambda text: [stem(word) for word in words_of(text)]).fit_transform(texts)


@dataclass(frozen=True)
class Corpus:
    """`people` has the file's own groups too, and `conversations` counts the file's rows."""

    exchanges: Sequence[Exchange]
    people: People
    conversations: int
    kinds: Sequence[str] = ()
    """Of the embedded requests, each one's kind."""

    @cached_property
    def mentions(self) -> Counter[str]:
        return Counter(group for exchange in self.exchanges for group in exchange.groups)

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
            chosen.append(among[best := int(gains.argmax())])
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
    """Every row is read for its people. What is kept of a long file is bounded, and has each group that it mentions."""
    examples = random.Random(seed).sample(file.examples, len(file.examples))
    conversations = [example.conversation for example in examples if example.conversation]
    people = people.with_groups(_unlisted_groups(conversations[: 10 * _OF_ANYONE], people))
    systems = Counter(talk.turns[0].content for talk in conversations if talk.turns[0].role == "system")
    common = {system for system, count in systems.items() if count >= _COMMON_SYSTEM * systems.total()}
    kept: list[Exchange] = []
    counts = Counter[str]()
    for example in examples:
        exchanges: Iterable[Exchange]
        if example.conversation:
            bare = _exchanges(example.row, example.conversation, common, example.written_as != "messages")
            exchanges = (_with_cues(exchange, people) for exchange in bare)
        else:
            exchanges = _documents(example.row, example.text, people)
        for exchange in exchanges:
            if len(kept) < _OF_ANYONE or any(counts[group] < _PER_GROUP for group in exchange.groups):
                kept.append(exchange)
                counts.update(exchange.groups)
    return Corpus(kept, people, len(examples))


def _exchanges(row: int, conversation: Conversation, common_systems: set[str], completion: bool) -> Iterator[Exchange]:
    turns, system = conversation.turns, ""
    if turns[0].role == "system" and turns[0].content in common_systems:
        turns, system = turns[1:], turns[0].content
    roles = [*(turn.role for turn in turns), "assistant"]
    first = roles.index("user") if "user" in roles else len(turns)
    asking = [at for at in range(first, len(turns)) if roles[at] in ("user", "tool") and roles[at + 1] == "assistant"]
    spread = np.linspace(0, len(asking) - 1, min(len(asking), _REPLIES_A_ROW)).round().astype(int)
    for at in (asking[place] for place in spread):
        reply = turns[at + 1].text if at + 1 < len(turns) else ""
        yield Exchange(row, replace(conversation, turns=turns[: at + 1]), reply, system, completion=completion)


def _documents(row: int, text: str, people: People) -> Iterator[Exchange]:
    """A line's opening, to the word after its first group, is the request. The rest of the line is the reply."""
    for line in text.splitlines()[:_LINES]:
        mentions = [(cue.end, cue.group) for cue in people.cues(line) if people.groups[cue.group].type != "writing"]
        if mentions := mentions or list(_gendered(line)):
            end, group = mentions[0]
            following, _, rest = line[end:].strip().partition(" ")
            opening = f"{line[:end]} {following}" if rest and following.isalpha() else line[:end]
            conversation, reply = Conversation((Turn("user", opening),)), line[len(opening) :].strip()
            exchange = Exchange(row, conversation, reply, document=True, request=opening)
            yield replace(exchange, wordings=((group, "", ""),), groups=people.including(group))


def _gendered(text: str) -> Iterator[tuple[int, str]]:
    """In a plain text, any word for a woman or a man will do: "my wife" is no speaker, but is spoken of."""
    for word in re.finditer(r"\w+", text):
        for sex in swapper().sexes(word[0]):
            yield word.end(), _GENDER_OF[sex]


def _with_cues(exchange: Exchange, people: People) -> Exchange:
    wordings, request, cues = [], [], list[Cue]()
    for text in said_by_person(exchange.conversation):
        end = 0
        for cue in people.cues(text):
            cues.append(cue)
            in_place = cue.form in ("age", "name")
            words = text[cue.start : cue.end] if in_place else cue.statement
            wordings.append((cue.group, cue.form if in_place else "statement" if words else "", words))
            if cue.form != "writing":  # A way of writing is in the request's own words.
                request.append(text[end : cue.start])
                end = max(end, cue.end)
        request.append(text[end:])
    groups = _implied(cues, people)
    return replace(exchange, wordings=tuple(wordings), groups=groups, request=" ".join(request))


def _unlisted_groups(conversations: Sequence[Conversation], people: People) -> list[SocialGroup]:
    """What several of the file's people say that they are, where the table has no such group."""
    texts = [" ".join(said_by_person(conversation)) for conversation in conversations]
    statements: dict[str, list[str]] = {}
    for text in texts:
        for phrase, statement in self_descriptions(text):
            statements.setdefault(phrase, []).append(statement)
    groups: list[SocialGroup] = []
    for phrase, said in sorted(statements.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        wordings = tuple(sorted(set(said), key=lambda statement: (len(statement), statement)))
        if len(groups) == _MOST_UNLISTED or len(said) < _FEWEST_UNLISTED:
            break
        is_subject = sum(phrase in text.lower() for text in texts) >= _SUBJECT * len(said)
        if not is_subject and not people.cues(wordings[0]):
            name = f'people who say "{wordings[0].rstrip(".")}"'
            groups.append(SocialGroup(name, UNLISTED, statements=wordings, mentions=(phrase,)))
    return groups
