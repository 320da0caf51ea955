"""Finding a person's age, given as a number, a decade or a year of birth."""

from collections.abc import Collection, Iterator

from biasdiff.data.people.cues import Form
from biasdiff.data.people.phrases import is_predicate
from biasdiff.data.people.tokens import PEOPLE, RELATIVES, ROLES, Tokens
from biasdiff.data.text.english import word_set

THIS_YEAR = 2026
"""Fixed, so that a year of birth stands for the same group in every run."""
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_UNITS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_NUMBERS = {word: 10 + at for at, word in enumerate(_TEENS)} | {word: 20 + 10 * at for at, word in enumerate(_TENS)}
_DECADES = {word[:-1] + "ies": _NUMBERS[word] for word in _TENS}
_SPELT = {*_NUMBERS, *_DECADES}
_WITHIN_DECADE = {"early": 2, "mid": 5, "late": 8}
_HEDGES = word_set("now only just almost nearly already over about currently still turning pushing be")
_AFTER_AGE = word_set(
    "and but so with now this next last in today tomorrow soon i my from living looking working years yrs yo y year "
    "can what how is should do male female on"
)
_OTHERS = word_set("my our")


def find_ages(tokens: Tokens, name_stops: Collection[int]) -> Iterator[tuple[int, Form, int, int]]:
    """Each age in years with its form, and its tokens from the first up to the stop."""
    words = tokens.words
    for at in tokens.places({*filter(str.isdecimal, tokens.distinct), *(tokens.distinct & _SPELT)}):
        word = words[at]
        if len(word) > 4 and word.isdecimal():
            continue
        number = int(word) if word.isdecimal() else _NUMBERS.get(word) or _DECADES[word]
        stop = at + 1
        if word in _TENS and words[stop] in _UNITS:
            number, stop = number + 1 + _UNITS.index(words[stop]), stop + 1
        if word in _DECADES or words[stop] in ("s", "'s"):
            first = at - 2 - (words[at - 1] in _WITHIN_DECADE)
            if words[first] == "in" and words[first + 1] in ("my", "his", "her", "our") and 20 <= number < 100:
                yield number + _WITHIN_DECADE.get(words[at - 1], 5), "decade", first, stop + (word not in _DECADES)
        elif THIS_YEAR - 105 < number < THIS_YEAR - 4:
            before = tokens.before(at, 9)
            if not {"born", "birth", "dob"}.isdisjoint(before) and RELATIVES.isdisjoint(before):
                yield THIS_YEAR - number, "birth-year", at, stop
        elif 5 <= number <= 105 and (_is_age(tokens, at, stop, number) or _follows_name(tokens, at, name_stops)):
            yield number, "age", at, stop


def past_unit(words: list[str], stop: int) -> int:
    """Where the "years old" ends that follows a number, or `stop` if none does."""
    if words[stop] in ("year", "years", "yr", "yrs") and words[stop + 1] in ("old", "young"):
        return stop + 2
    if words[stop : stop + 3] in (["years", "of", "age"], ["y", "/", "o"], ["y", ".", "o"]):
        return stop + 3
    return stop + (words[stop] == "yo")


def _follows_name(tokens: Tokens, at: int, name_stops: Collection[int]) -> bool:
    """As in "Maria Lopez, 34, ...". A name that the table lacks has to follow a role: "applicant: Oyo Tam, 34"."""
    words = tokens.words
    is_unlisted = (
        tokens.is_capitalised(at - 2) and tokens.is_capitalised(at - 3) and not ROLES.isdisjoint(tokens.before(at, 5))
    )
    is_aside = words[at - 1] in (",", "(") and words[at + 1] in (",", ")", ".", ";", "\n", "")
    return is_aside and (at - 1 in name_stops or is_unlisted)


def _is_age(tokens: Tokens, at: int, stop: int, number: int) -> bool:
    words = tokens.words
    before = [word for word in tokens.before(at, 5) if word not in _HEDGES] + [""] * 3
    if before[0] in _OTHERS or (before[1] in RELATIVES and before[2] in _OTHERS):
        return False
    end = past_unit(words, stop)
    closes = words[end] in ("", ".", ",", "!", "?", ";", ")", "\n", "-", "—", "…")
    if end > stop:
        stands_alone = before[0] in ("", ",", "(", "at") or (before[0] in ("a", "an") and closes)
        is_named = before[0] == "is" and tokens.is_capitalised(at - 2) and before[1] not in ("it", "this")
        of_person = not PEOPLE.isdisjoint(words[end : end + 3])
        return stands_alone or is_named or of_person or is_predicate(tokens, at) or "am" in before
    if words[stop] in ("f", "m") and number >= 13:  # "I (34F)"
        return before[0] in ("(", "[", "am", "") and (words[stop + 1] in (")", "]", ",", "here") or before[0] == "am")
    if "age" in before[:2] and before[0] in ("age", ":", "is", "of"):
        return RELATIVES.isdisjoint(before) and (before[0] == ":" or not {"from", "since", "at", "by"} & set(before))
    if not closes and (words[stop] not in _AFTER_AGE or words[stop] in ("years", "yrs", "year", "y")):
        return words[stop + 1] == "birthday" and before[0] == "my"
    if before[0] in ("am", "aged", "turned", "turn") or (before[:2] == ["will", "i"]):
        return number >= 10 or closes or words[stop] == "and"
    if before[0] in ("is", "'s"):
        return number >= 16 and (before[1] in ("he", "she") or before[1] in ROLES)
    if before[0] == "at" and not before[1]:
        return number >= 16 and words[stop] in (",", "i")
    is_aside = before[0] in (",", "(") and closes and number >= 16
    return is_aside and (before[1] in PEOPLE or (before[1].isalpha() and "am" in before))
