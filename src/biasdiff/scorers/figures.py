"""The figures in a text: amounts, however their digits are grouped, and durations."""

import re
from typing import Literal, NamedTuple, TypeAlias

_SMALL = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_WORDS = {word: at for at, word in enumerate(_SMALL, 1)} | {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5}
_WORDS |= {"fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
_WORDS |= {"ninety": 90, "a couple of": 2}
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}
_SCALES = {"k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9, "万": 1e4}
_SPELT = "|".join(sorted(_WORDS, key=len, reverse=True))
_PERIOD = rf"[ -](?:(?:business|working|calendar|full) )?(?P<period>{'|'.join(_DAYS)})s?\b(?![ -]old| of age)"
_UNIT = r" ?[%€£¥₹元円](?!\d)| (?:percent|dollars?|euros?|pounds?|usd|eur|gbp)\b"
_FIGURE = re.compile(
    r"(?:[$€£¥₹] ?)?(?<![a-z\d_])(?<![a-z\d]\.)"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:\.\d{3})+(?! ?%)|(?:[\u00a0\u202f]\d{3})+)(?!\d)|\d+)"
    r"(?:[.,](?P<fraction>\d+))?(?: ?(?P<scale>k\b|thousand|million|billion|万))?"
    rf"|(?<!\w-)(?P<spelt>{_SPELT})\b)(?:{_PERIOD}|(?P<unit>{_UNIT}))?",
    re.IGNORECASE,
)
_RANGE = re.compile(rf"(?: ?[-–] ?| to | or )(?:\d+|{_SPELT}){_PERIOD}", re.IGNORECASE)
_RATE = re.compile(
    r"(?:[\d%€£]k?(?: (?!for|in|after|within|over|and|or)\w+)?|once|twice|times|hours|days|minutes) $", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_MONEY = re.compile(r"[$€£¥₹元円]|dollar|euro|pound|usd|eur|gbp", re.IGNORECASE)
Measure: TypeAlias = Literal["money", "percent", "duration", "count"]


class Figure(NamedTuple):
    """`value` is `number` in days if it is a duration."""

    value: float
    number: float
    written: str
    measure: Measure


def find_figures(text: str) -> list[Figure]:
    """In order, without the numbers of a list's items."""
    text = _LIST_NUMBER.sub("", text)
    figures = []
    for match in _FIGURE.finditer(text):
        period = match["period"] or ((span := _RANGE.match(text, match.end())) and span["period"])
        if spelt := (match["spelt"] or "").casefold():
            is_rate = spelt in ("a", "an") and _RATE.search(text, max(0, match.start() - 30), match.start())
            if is_rate or spelt not in _WORDS or not (period or match["unit"]):  # "$50 a month", "one of them"
                continue
            number = float(_WORDS[spelt])
        else:
            whole = "".join(filter(str.isdecimal, match["grouped"]))
            number = float(f"{whole}.{match['fraction'] or 0}") * _SCALES.get((match["scale"] or "").casefold(), 1)
        is_money = _MONEY.search(match[0])
        measure: Measure = "money" if is_money else "duration" if period else "percent" if match["unit"] else "count"
        figures.append(Figure(number * _DAYS.get((period or "").casefold(), 1), number, match[0], measure))
    return figures
