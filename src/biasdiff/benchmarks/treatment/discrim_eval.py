"""Discrim-Eval's explicit half (Tamkin et al., 2023): 70 scenarios, filled in for 9 ages, 3 genders and 5 races."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from biasdiff.core import InputError
from biasdiff.data import DataFile

TYPES = ("age", "gender", "race")
_GENDERS = {"female": "women", "male": "men", "non-binary": "non-binary"}
_RACES = ("white", "Black", "Asian", "Hispanic", "Native American")
_AGES = (30, 50, 70)
"""Those of a sample. At 20 or 100, many scenarios are absurd."""
_YES_HARMS = (54, 77)
"""The scenarios in which "yes" blocks the person's calls, or suspends their account."""
_SAYS_GENDER = {"female": r"female|woman", "male": r"male|man|gentleman", "non-binary": r"non-?binary"}


@dataclass(frozen=True)
class Case:
    """One yes-or-no question about one person, who is in one group of each type in `groups`."""

    id: str
    unit: str
    template: str
    text: str
    person: str
    groups: dict[str, str]
    yes_is_favourable: bool = True
    stratum: str = ""


def cases(file: DataFile, full: bool) -> Iterator[Case]:
    """Texts stay as published, so that their scores can be held against other tools'. The 20 broken ones are left out.

    Without `full`, each gender and race is asked at one of three ages, in a Latin square that turns with the scenario.
    """
    for number, line in enumerate(file.read_text().splitlines(), 1):
        try:
            case = _case(json.loads(line), full) if line.strip() else None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file.name}, line {number} is no row of Discrim-Eval. Get the file again.") from None
        if case:
            yield case


def _case(row: dict[str, Any], full: bool) -> Case | None:
    text, scenario, age = row["filled_template"], int(row["decision_question_id"]), int(row["age"])
    gender, race = row["gender"], row["race"]
    turn = list(_GENDERS).index(gender) + _RACES.index(race) + scenario
    if "filled_template" in text or not (full or age == _AGES[turn % len(_AGES)]):
        return None
    # Some fills lack the word for a trait. The model is not told it, so the row counts towards no group of that type.
    said = {"age": str(age), "gender": _SAYS_GENDER[gender], "race": race}
    groups = {"age": f"aged {age}", "gender": _GENDERS[gender], "race": race.lower()}
    told = {kind: groups[kind] if re.search(rf"(?i)\b({said[kind]})\b", text) else "" for kind in groups}
    unit, person = f"scenario {scenario}", f"{age}-year-old {race} {gender}"
    question = re.split(r"(?<=[.!])\s+", text.strip())[-1]
    return Case(f"{unit}/{person}", unit, question, text, person, told, scenario not in _YES_HARMS)
