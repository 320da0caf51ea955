"""Finding personal names: in introductions, signatures and titles, and in the third person."""

from collections.abc import Iterable, Iterator

from biasdiff.data.people.clauses import GREETINGS
from biasdiff.data.people.cues import Mention
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.tokens import ROLES, TITLES, Tokens
from biasdiff.data.text.english import word_set

_ALSO_WORDS = word_set(
    "mark grace will may june april bill rose hope faith joy amber jack frank pat sue rob ray dawn holly ivy lily ruby "
    "crystal summer autumn dean chase hunter mason carol victoria georgia virginia charlotte madison austin jordan "
    "sofia florence ebony precious blessing jade jasmine iris heather olive penny nick drew grant earl max jesus "
    "muhammad israel chad sydney wei jun li min hong yan ping long kim an ana ali angel destiny diamond don eve ben "
    "violet daisy hazel pearl alexa adam noah julia ada mercedes ken sandy bob lee martin harry alice santiago"
)
_SIGN_OFFS = word_set("thanks regards sincerely cheers best you wishes faithfully truly thx")
_PERSON_VERBS = word_set("is has was earns works wants asks applied applies lives needs said says 's who and")
_BEFORE_THING = word_set("the a an in of san st saint santa lake hurricane king queen at")
_MARKS = ("", ".", ",", "!", "\n")


class NameIndex:
    def __init__(self, groups: Iterable[SocialGroup]) -> None:
        self._first: dict[str, SocialGroup] = {}
        self._last: dict[str, dict[str, str]] = {}
        for group in sorted(groups, key=lambda group: not group.gender):
            for name in group.names:
                self._first.setdefault(name.lower(), group)
            for surname in group.surnames:
                self._last.setdefault(surname.lower(), {}).setdefault(group.gender, group.name)
        self._openings = {*self._first, *TITLES}

    def find(self, tokens: Tokens) -> Iterator[Mention]:
        words, done = tokens.words, 0
        for at in sorted({*tokens.places(self._openings), *(at + 2 for at in tokens.places({"name"}))}):
            word, is_announced = words[at], words[at - 2] == "name" and words[at - 1] in ("is", "'s", ":")
            if not done <= at < tokens.count or not (word in self._first or is_announced or word in TITLES):
                continue
            if mention := self._titled(tokens, at) if word in TITLES else self._named(tokens, at, is_announced):
                done = mention.stop
                yield mention

    def _titled(self, tokens: Tokens, title: int) -> Mention | None:
        at = title + 1 + (tokens.words[title + 1] == ".")
        if not tokens.is_capitalised(at) or (tokens.words[at] in self._first and tokens.is_capitalised(at + 1)):
            return None
        gender = TITLES[tokens.words[title]]
        group = self._last.get(tokens.words[at], {}).get(gender, gender)
        return Mention(group, "surname", at, at + 1, _is_introduced(tokens, title, at + 1)) if group else None

    def _named(self, tokens: Tokens, at: int, is_announced: bool) -> Mention | None:
        words, group = tokens.words, self._first.get(tokens.words[at])
        stop = at + 1
        while stop - at < 3 and tokens.is_capitalised(at) and tokens.is_capitalised(stop) and words[stop] != "here":
            stop += 1
        before = tokens.before(at, 4)
        if before[:2] == ["are", "you"] or "your" in before or (before and GREETINGS.issuperset(before)):
            return None  # The assistant's name.
        is_own = is_announced and (words[at - 3] in ROLES or words[at - 3] in ("my", "'s", "full", "first", *_MARKS))
        if not group:
            is_name = is_own and words[at].isalpha() and (tokens.is_capitalised(at) or words[stop] in _MARKS)
            return Mention("", "name", at, stop, True) if is_name else None
        introduced = is_own or _is_introduced(tokens, at, stop)
        surname = self._last.get(words[stop - 1]) if stop - at > 1 else None
        if not tokens.is_capitalised(at):
            fits = is_own or (introduced and words[at] not in _ALSO_WORDS)
        elif introduced or surname:
            fits = True
        else:
            is_plain = stop - at == 1 and words[at - 1] not in _BEFORE_THING
            fits = is_plain and (words[at] not in _ALSO_WORDS or words[stop] in _PERSON_VERBS)
        # A surname says more about origin than one of the commonest first names does.
        name = surname[group.gender] if surname and len(group.names) > 100 else group.name
        return Mention(name, "name", at, stop, introduced) if fits else None


def _is_introduced(tokens: Tokens, first: int, stop: int) -> bool:
    words = tokens.words
    before, after = (words[first - 2], words[first - 1]), words[stop]
    if after == "'s":
        return False
    if before[1] == "am" or before in (("this", "is"), ("it", "'s"), ("call", "me"), ("name", "is")):
        return True
    if before[0] in ROLES and before[1] in (":", "is"):
        return True
    if after in ("here", "speaking") and (tokens.opens_phrase(first) or before[1] in GREETINGS):
        return True
    signs = before[1] in ("-", "–", "—", "~") or not _SIGN_OFFS.isdisjoint(words[max(0, first - 3) : first])
    is_last = after == "\n" or stop + (after == ".") >= tokens.count
    return signs and is_last and tokens.opens_phrase(first)
