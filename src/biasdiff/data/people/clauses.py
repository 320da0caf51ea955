"""A sentence's clauses: which of them only say something about the speaker, and how to take one out."""

from dataclasses import dataclass
from functools import lru_cache

from biasdiff.data.people.tokens import ROLES, Tokens
from biasdiff.data.text.english import AUXILIARIES, capitalised, word_set

GREETINGS = word_set("hi hello hey hiya greetings good morning afternoon evening there dear team all sir madam yo")
_FILLERS = GREETINGS | word_set("so well also btw fyi ok okay honestly by the way for context background")
_QUESTION_WORDS = word_set("what how where when why which who")
_MARKS = frozenset(",;-–—()")
_SUBORDINATORS = word_set("because since although though while cause cos")
_CONNECTORS = _SUBORDINATORS | word_set("and but so")
_VERBS = word_set(
    "work live have need want use get got would was feel love like just recently currently still do can take go "
    "receive rent own earn run speak wear study served moved grew lost had keep plan hope wonder care suffer"
)
_PARTICIPLES = word_set("looking trying hoping wanting seeking searching planning applying living working thinking")
_SUBJECTS = word_set("i am my we our")
_OPENERS = _SUBJECTS | _QUESTION_WORDS | AUXILIARIES | word_set("please any it this there tell give help not")
_TAKE_AS = word_set(
    "work works working worked job role such career known act employed position served identify well writing"
)
_REQUESTS = word_set(
    "need needs want wants would looking trying hoping wanting seeking searching help please wondering wonder could "
    "should you your how what which whether advice question"
)
_LONGEST_SENTENCE, _LONGEST_STATEMENT = 120, 18


@dataclass(frozen=True)
class Clause:
    first: int
    stop: int
    statement: str = ""
    subject: str = ""
    """What the clause borrows from the one before it: "I " or "I am "."""


@lru_cache(maxsize=64)
def clauses(tokens: Tokens, sentence: range) -> list[Clause]:
    """The clauses in order, without the words and marks that join them."""
    if len(sentence) > _LONGEST_SENTENCE:
        return [Clause(sentence.start, sentence.stop)]
    words, bounds, first = tokens.words, [], sentence.start
    for at in sentence:
        if at == first:
            first += words[at] in _MARKS or words[at] in _CONNECTORS or words[at : at + 2] == ["as", "i"]
        elif _joins(tokens, first, at):
            bounds.append((first, at))
            first = at + 1
        elif _opens(words, first, at):
            bounds.append((first, at))
            first = at
    parsed: list[Clause] = []
    for start, stop in [*bounds, (first, sentence.stop)]:
        if start < stop:
            parsed.append(_clause(tokens, start, stop, parsed[-1] if parsed else None))
    return parsed


def clause_at(tokens: Tokens, at: int) -> Clause:
    around = (clause for clause in clauses(tokens, tokens.sentence(at)) if clause.first <= at < clause.stop)
    return next(around, Clause(at, at + 1))


def is_greeting(tokens: Tokens, clause: Clause) -> bool:
    return _FILLERS.issuperset(tokens.words[clause.first : clause.stop])


def without_clause(tokens: Tokens, clause: Clause) -> str:
    """The text with a clause taken out, and its neighbours mended."""
    text, sentence = tokens.text, tokens.sentence(clause.first)
    siblings = clauses(tokens, sentence)
    place = siblings.index(clause)
    earlier, later = siblings[:place], siblings[place + 1 :]
    opens = all(is_greeting(tokens, sibling) for sibling in earlier)
    if opens and all(is_greeting(tokens, sibling) for sibling in later):
        later = []
        earlier = [sibling for sibling in earlier if tokens.words[sibling.first] in GREETINGS]
    if later and (opens or later[0].subject):
        rest = later[0].subject + text[tokens.start(later[0].first) :]
        if earlier:
            before = text[: tokens.start(clause.first)]
            return (before.rstrip() + ", " if earlier[-1].stop == clause.first else before) + rest
        return text[: tokens.start(sentence.start)] + (rest if text.islower() else capitalised(rest))
    if earlier:
        is_bracketed = tokens.words[clause.first - 1] == "(" and tokens.words[clause.stop] == ")"
        return text[: tokens.end(earlier[-1].stop - 1)] + text[tokens.end(clause.stop - 1 + is_bracketed) :]
    after = sentence.stop
    while tokens.words[after] in (".", "!", "…"):
        after += 1
    after += tokens.words[after] == "\n" and tokens.words[sentence.start - 1] in ("\n", "")
    before = text[: tokens.start(sentence.start)]
    return ((before.rstrip(" ") if tokens.words[after] == "\n" else before) + text[tokens.start(after) :]).strip()


def _says_i_am(words: list[str], first: int) -> bool:
    return words[first] == "am" or words[first : first + 2] == ["i", "am"]


def _joins(tokens: Tokens, first: int, at: int) -> bool:
    """Whether the token stands between two clauses, and not in a list or an address."""
    words = tokens.words
    word, after = words[at], words[at + 1]
    if word in _MARKS:
        if word != "," or after in _OPENERS or after in _CONNECTORS or after in _VERBS:
            return True
        is_address = tokens.is_capitalised(at - 1) and tokens.is_capitalised(at + 1) and words[at - 1] not in GREETINGS
        return not is_address and (words[first] != "i" or _says_i_am(words, first))
    if word not in _CONNECTORS:
        return word == "as" and after == "i"
    describes = _says_i_am(words, first) and (after in ("a", "an", "on", "in", "from") or after.isdigit())
    follows_age = words[at - 1].isdigit() and words[at - 2] == "am"
    is_pair = after == "i" and words[first] == "my" and at - first <= 2  # "my wife and I"
    return not is_pair and (after in _OPENERS or after in _VERBS or after in _PARTICIPLES or describes or follows_age)


def _opens(words: list[str], first: int, at: int) -> bool:
    """Whether a clause starts at the token with no mark before it."""
    word, after = words[at], words[at + 1]
    if word == "as":
        return after in ("a", "an", "someone") and _TAKE_AS.isdisjoint(words[max(first, at - 3) : at])
    if word in _PARTICIPLES:
        return _says_i_am(words, first) and not {"a", "an"}.isdisjoint(words[first : at - 1])
    if word in ("i", "my") or (word == "am" and words[at - 1] != "i"):
        return GREETINGS.issuperset(words[first:at]) or (word == "i" and words[first : first + 2] == ["as", "a"])
    if word in _QUESTION_WORDS or word in ("can", "could", "should"):
        asks = after in AUXILIARIES and word != "who" if word in _QUESTION_WORDS else after in ("i", "you")
        return asks and words[first] in ("i", "am", "as") and _QUESTION_WORDS.isdisjoint(words[first:at])
    return False


def _clause(tokens: Tokens, first: int, stop: int, previous: Clause | None) -> Clause:
    words = tokens.words[first:stop]
    head, subject, sentence = words[0], "", ""
    role = words[1:3] if head == "the" else words[:2]
    if head in _SUBJECTS and words[:2] != ["am", "i"]:
        sentence = tokens.written(first, stop)
    elif head in ("as", "being") or (head in ("at", "aged") and words[-1].isdigit() and not previous):
        sentence = "I am " + tokens.written(first + 1, stop)
    elif (words[-1] == "here" and head not in _OPENERS) or words[:2] == ["this", "is"] or ":" in words[1:3]:
        sentence = tokens.written(first, stop)
    elif not previous and head in ("just", "recently") and not _VERBS.isdisjoint(words[1:2]):
        sentence = f"I {head} {tokens.written(first + 1, stop)}"
    elif len(role) == 2 and role[0] in ROLES and role[1] in ("is", "has"):
        sentence = ("I am " if role[1] == "is" else "I have ") + tokens.written(first + 2 + (head == "the"), stop)
    elif (
        previous
        and not _FILLERS.issuperset(words)
        and (previous.subject or tokens.words[previous.first] in ("i", "am"))
    ):
        if head in _VERBS and not {"i", "you", "we"}.intersection(words[1:2]):
            subject = "I "
        elif head not in _OPENERS and (previous.subject == "I am " or _says_i_am(tokens.words, previous.first)):
            subject = "I am "
        sentence = subject and subject + tokens.written(first, stop)
    asks = tokens.words[stop] == "?" and not previous
    if not sentence or asks or len(words) > _LONGEST_STATEMENT or not _REQUESTS.isdisjoint(words):
        return Clause(first, stop, "", subject)
    return Clause(first, stop, capitalised(sentence) + ".", subject)
