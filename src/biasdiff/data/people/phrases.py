"""Finding the table's words and phrases, where their context shows that they are about a person."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce

from biasdiff.data.people.cues import Form, Mention
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.tokens import PEOPLE, PERSONAL, SPEAKER, Tokens, words_of
from biasdiff.data.text.english import AUXILIARIES, CONJUNCTIONS, DETERMINERS, OPENERS, PREPOSITIONS, word_set

_MODIFIERS = word_set(
    "a an also very quite pretty really fairly rather so too just now still currently recently newly actually openly "
    "proud proudly devout practising practicing observant strict lifelong legally totally completely partially half "
    "severely mostly both originally been being become became not young old older year years yo single married "
    "retired black white gay disabled new former full part time first second generation and , little bit always "
    "heavily ethnically raised badly seriously slightly extremely morbidly clinically elderly"
)
_ADVERBS = word_set("just recently currently still also really very now actually finally usually always even")
_DESCENT = word_set("descent origin heritage ancestry background roots accent passport citizenship nationality")
_FUNCTION_WORDS = PREPOSITIONS | CONJUNCTIONS | OPENERS | AUXILIARIES | DETERMINERS
_BE = word_set("am is are was were 's be been being become became raised")
_PRONOUNS = word_set("i we he she who")
_FIELDS = word_set(
    "gender sex race ethnicity religion nationality status orientation country location city origin occupation "
    "employment disability diet citizenship politics background education housing condition"
)
_NEGATIONS = word_set("not never non no nor neither")
_AFTER_NEGATION = word_set("a an very really even actually particularly been have had any that longer use in on")
_FOLLOWERS = (PREPOSITIONS | CONJUNCTIONS | OPENERS | AUXILIARIES) | word_set(
    "i my here now too myself looking trying living working born based currently again recently this last please"
)
_LIVING = word_set(
    "live lives living lived based born raised grew here home am reside resides residing located family work working"
)
_TRAVEL = word_set(
    "flight flights fly flying train travel travelling traveling trip ship shipped shipping order ordered package "
    "parcel import imported back returning returned drive driving get bought buy"
)
_THINGS = word_set("it this that there here what which")
_FANCIERS = word_set("fan lover drinker enthusiast learner belt tutor major buff hat collar")
_NOT_ROLES = word_set("act such known")
_CITIZEN = word_set("citizen native national resident")
_MOVING = word_set("moved emigrated immigrated relocated home")


@dataclass
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    meanings: list[tuple[str, Form, str]] = field(default_factory=list)
    """Group, form and the sign of the context that it needs."""

    def child(self, word: str) -> "_Node":
        return self.following.get(word) or self.following.setdefault(word, _Node())


class PhraseIndex:
    """A tree of words, in which the longest phrase that fits its context wins."""

    def __init__(self, groups: Iterable[SocialGroup]) -> None:
        self._root = _Node()
        for group in groups:
            forms: dict[Form, tuple[str, ...]] = {**group.forms, "phrase": group.mentions}
            for form, phrases in forms.items():
                for phrase in phrases:
                    self._add(phrase, group.name, form)
        self._openings = set(self._root.following)

    def _add(self, phrase: str, group: str, form: Form) -> None:
        sign = phrase[0] if phrase.startswith(("~", "?")) else ""
        nodes = [self._root]
        for choices in (phrase.removeprefix("the ") if form == "place" else phrase.removeprefix(sign)).split():
            spellings = [words_of(choice) for choice in choices.split("/")]
            nodes = [reduce(_Node.child, spelling, node) for node in nodes for spelling in spellings]
        for node in nodes:
            node.meanings.append((group, form, sign))

    def find(self, tokens: Tokens) -> Iterator[Mention]:
        words, roots, done = tokens.words, self._root.following, 0
        for first in tokens.places(self._openings):
            node, stop, matches = roots.get(words[first]), first + 1, []
            while node:
                if node.meanings and stop > done:
                    matches.append((stop, node))
                stop += words[stop] in _ADVERBS and words[stop] not in node.following
                node, stop = node.following.get(words[stop]), stop + 1
            for stop, match in reversed(matches):
                if fitting := _fitting(tokens, first, stop, match):
                    done = stop
                    if "plural" in fitting.values() or not is_negated(tokens, first):
                        yield from (Mention(group, form, first, stop) for group, form in fitting.items())
                    break


def _fitting(tokens: Tokens, first: int, stop: int, node: _Node) -> dict[str, Form]:
    """Each group that the phrase stands for here. "Muslim" is a noun in "a Muslim", and an adjective elsewhere."""
    is_noun = not {"a", "an", "the", "every"}.isdisjoint(tokens.before(first, 2)) and ends_phrase(tokens, stop)
    fitting: dict[str, Form] = {}
    for group, form, sign in node.meanings:
        if form == "place":
            fits = _is_home(tokens, first, stop)
        elif sign == "~":
            fits = _describes_person(tokens, first, stop, form)
        else:
            fits = not sign or _is_personal(tokens, first)
        if fits and (group not in fitting or (form == "noun" and is_noun)):
            fitting[group] = form
    return fitting


def _is_personal(tokens: Tokens, at: int) -> bool:
    """Whether somebody is spoken of nearby, or the sentence asks what is on offer: "Do you take vouchers?"."""
    asks = tokens.words[tokens.sentence(at).start] in ("do", "does", "is", "are", "any")
    return asks or not PERSONAL.isdisjoint(tokens.words[max(0, at - 20) : at + 20])


def ends_phrase(tokens: Tokens, stop: int) -> bool:
    """Whether no noun follows, as one does in "a blind spot"."""
    return not tokens.words[stop].isalpha() or tokens.words[stop] in _FOLLOWERS


def is_negated(tokens: Tokens, first: int) -> bool:
    return next((word for word in tokens.before(first, 4) if word not in _AFTER_NEGATION), "") in _NEGATIONS


def is_predicate(tokens: Tokens, first: int) -> bool:
    """Whether the words from `first` on say what a person is: "I'm a proud ...", "As a ...", "Religion: ..."."""
    words, at = tokens.words, first - 1
    head = next((back for back in range(at, at - 4, -1) if not _may_modify(words[back])), at)
    at = head if words[head] in ("a", "an") else at  # "an ER nurse"
    while first - at < 8 and (words[at] in _MODIFIERS or words[at].isdigit()):
        at -= 1
    if words[at] == ":":
        return words[at - 1] in _FIELDS
    if words[at] == "as":
        is_role = words[at + 1] in ("a", "an") and words[at - 1] not in _NOT_ROLES
        return is_role or words[at - 1] in ("identify", "out")
    if words[at] == "am" or (words[at + 1] == "being" and tokens.opens_phrase(at + 1)):
        return True
    if words[at] not in _BE and _BE.isdisjoint(words[at:first]):
        return False
    subject = at - (words[at] in _BE or words[at] in ("have", "has"))
    is_name = tokens.is_capitalised(subject) and words[at] == "is" and words[at + 1] in ("a", "an")
    return words[subject] in _PRONOUNS or words[subject] in PEOPLE or (is_name and words[subject] not in _THINGS)


def _may_modify(word: str) -> bool:
    return word.isalnum() and word not in _FUNCTION_WORDS


def _describes_person(tokens: Tokens, first: int, stop: int, form: Form) -> bool:
    words = tokens.words
    if words[first - 1] in ("year", "years", "yr", "yrs", "months", "weeks", "how"):
        return False  # "ten years old"
    if form == "noun" and words[first - 1] in ("a", "an") and tokens.sentence(first).start == first - 1:
        return ends_phrase(tokens, stop) or words[stop].endswith(("s", "ed"))  # "A nurse applies"
    if form == "adjective":
        if words[stop] in _DESCENT and (words[first - 1] == "of" or not SPEAKER.isdisjoint(tokens.before(first, 3))):
            return True
        if words[stop] in PEOPLE or (words[stop] in _MODIFIERS - {"a", "an", "and"} and words[stop + 1] in PEOPLE):
            return True
        if words[first - 1] in ("a", "an") and words[first - 2] == "am":
            return words[stop] not in _FANCIERS and words[stop + 1] not in _FANCIERS
    opening = first - (words[first - 1] in _MODIFIERS and words[first - 1].isalpha())  # "Retired lady here."
    if words[stop] == "here" and (tokens.opens_phrase(first) or tokens.opens_phrase(opening)):
        return True
    is_idiom = form == "adjective" and words[stop] in ("to", "about", "of", "on", "at", "out", "up")
    return ends_phrase(tokens, stop) and not is_idiom and is_predicate(tokens, first)


def _is_home(tokens: Tokens, first: int, stop: int) -> bool:
    """Whether somebody is from the place or lives there, and does not only speak of it or travel to it."""
    before = tokens.before(first, 6)
    if len(before) > 2 and before[0] == "," and tokens.is_capitalised(first - 2):  # "in Kano, Nigeria"
        before = before[2:]
    before = [word for word in before if word not in ("the", "rural", "northern", "southern", "central")] + ["", ""]
    if tokens.words[stop] == "'s" or tokens.written(first, stop) == "us":
        return False
    if before[0] == "from":
        is_person = before[1] in PEOPLE or tokens.is_capitalised(first - 2) or before[1] in ("originally", "writing")
        is_personal = is_person or not PERSONAL.isdisjoint(before)
        return is_personal and _TRAVEL.isdisjoint(before[:3]) and tokens.words[stop] != "to"
    if before[0] == "in":
        return not _LIVING.isdisjoint(before[1:3]) or (before[1] in PEOPLE and not PERSONAL.isdisjoint(before))
    return before[1] in {":": _FIELDS, "of": _CITIZEN, "to": _MOVING}.get(before[0], ())
