"""Which "her" and which "his" a sentence has: the two English pronouns with two counterparts each.

The rules read the word before and the few words after, with a dictionary of parts of speech and no parser.
"""

import re
from functools import lru_cache

from biasdiff.data.text.english import word_set

_PREPOSITIONS = word_set(
    "about above across after against along amid among amongst around at before behind below beneath beside between "
    "beyond by despite during except for from in into like near of off on onto over since than through throughout "
    "till to toward towards under until unto up upon via with within without"
)
# No noun phrase goes on with one of these after a possessive.
_CLOSERS = _PREPOSITIONS | word_set(
    "a an the this that these those some any no another each either neither both all such enough "
    "i me you he him she her it we us they them my your his its our their hers mine yours "
    "myself yourself himself herself itself ourselves themselves something anything nothing everything someone anyone "
    "and or but nor so yet because if unless although though while whilst whether as when whenever where wherever why "
    "how what whatever which who whom whose am is are was were be been has have had do does did would could should "
    "shall must cannot not never too also again there here then now today tonight tomorrow yesterday away out down "
    "to-day to-night to-morrow "
    "aside apart ever always often already alone anyway anymore instead twice together either quite just even only"
)
_ALSO_MODIFIERS = word_set("only then now just even once still very often already ever never quite near")
_TAKE_BARE_VERB = word_set(
    "let lets letting bid bids bade make makes made making help helps helped helping see sees saw seen seeing "
    "hear hears heard hearing watch watches watched watching"
)
# Nouns too, but after a verb of the list above they are nearly always verbs.
_MOSTLY_VERBS = word_set(
    "go come say cry laugh smile look stay wait run walk leave get take make find do pass stop start try win fall "
    "sleep dance move stand turn talk think want wish shiver tremble blush jump carry keep pay play clean cook fix "
    "finish build lift pick put drive call use"
)
_GIVE = word_set("give gives gave given giving offer offers offered offering lend lends lent owe owes owed wish wished")
_GIVEN = word_set("advice time money permission credit hope pleasure pain courage strength joy luck food water trouble")
_MOVE = word_set(
    "take takes took taken taking bring brings brought bringing drive drives drove driven driving walk walks walked "
    "send sends sent sending carry carried follow followed escort escorted accompany accompanied see saw welcome "
    "welcomed get got call calls called want wants wanted"
)
_BACK_IS_NOUN = _PREPOSITIONS | word_set("turn turns turned turning hurt hurts broke break arched rubbed straightened")
_NEXT = re.compile(r"""(?:[\s_*\]]|(?<=\s)["“‘'(\[<$£€])*([^\W_]+(?:-[^\W_]+)*)(['’]\w+)?""")
_TIME = re.compile(r"\s+(?:every|last|next)\s+(?:day|night|week|month|year|time|morning|evening)\b", re.IGNORECASE)
_CALL = word_set("call calls called calling name names named naming")
_COORDINATED = re.compile(r"(?:\s*/\s*|\s+(?:or|and)\s+)(?:his|her|their)\b", re.IGNORECASE)


def his_is_possessive(after: str) -> bool:
    """True in "his car", false in "his is red" and "a friend of his"."""
    if (both := _COORDINATED.match(after)) and "his" not in both[0].lower():
        return his_is_possessive(after[both.end() :])
    return noun_follows(after)


def noun_follows(after: str) -> bool:
    """Whether the text carries on a noun phrase, as " old car" does and " is red" or " broke down" do not."""
    words = _following(after)
    if words and set(_parts_of_speech(words[0])) == {"VERB"} and words[1:] and not words[0].endswith(("ing", "ings")):
        return _reaches_noun(words[1:])
    return _opens_noun_phrase(words)


def her_is_possessive(before: str, after: str) -> bool:
    """True in "her book", false in "gave her a book", "let her go" and "made her happy"."""
    if (both := _COORDINATED.match(after)) and "and" not in both[0].lower():
        return his_is_possessive(after[both.end() :])
    words = _following(after)
    if not _opens_noun_phrase(words):
        return False
    first, rest = words[0], words[1:]
    previous = match[1].lower() if (match := re.search(r"(\w+)\s+$", before[-24:])) else ""
    if first == "own" or not previous or previous in ("and", "but", "that", "when"):
        return True
    if previous in _CALL and after.lstrip(' "“')[:1].isupper() and not after.isupper():
        return False
    if _TIME.match(after) and previous not in ("on", "in", "of", "was", "is"):
        return False
    if first == "back":
        return previous in _BACK_IS_NOUN
    if first == "home":
        return previous not in _MOVE
    tags = _parts_of_speech(first)
    if previous in _TAKE_BARE_VERB and first in tags.get("VERB", ()):
        if previous.startswith(("let", "bid")):
            return first in ("hair", "head", "hand", "mind", "guard", "voice", "gaze")
        if first in _MOSTLY_VERBS or "NOUN" not in tags:
            return False
    if first.endswith("ing") and "VERB" in tags and previous in ("of", "on", "toward", "towards", "about"):
        return True  # "the fact of her having left"
    if previous in _GIVE and "to" not in rest and (first in _GIVEN or _is_plural(first)):
        return False
    return _reaches_noun(words)


def _following(after: str) -> list[str]:
    """The next few words in lower case, up to any punctuation but the commas between adjectives."""
    words: list[str] = []
    position = 0
    while len(words) < 4 and (match := _NEXT.match(after, position)):
        word, position = match[1].lower(), match.end()
        words.append("not" if (match[2] or "")[1:].lower() == "t" else word)
        if after[position : position + 1] == "," and set(_parts_of_speech(word)) == {"ADJ"}:
            position += 1
    return words


def _opens_noun_phrase(words: list[str]) -> bool:
    if not words:
        return False
    if words[0] in _ALSO_MODIFIERS:  # "her only son", "his then wife"
        return len(words) > 1 and words[1] not in _CLOSERS and _reaches_noun(words[1:])
    return words[0] not in _CLOSERS


def _reaches_noun(words: list[str]) -> bool:
    """Whether a noun comes before the phrase ends. A word that the dictionary lacks counts as one."""
    for place, word in enumerate(words):
        tags = _parts_of_speech(word)
        if word == "and" and place and "ADJ" in _parts_of_speech(words[place - 1]):
            continue
        if word in _CLOSERS and word not in _ALSO_MODIFIERS:
            return False
        if not tags or "NOUN" in tags or (set(tags) == {"VERB"} and word.endswith("ings")):
            return True
    return len(words) == 4


def _is_plural(word: str) -> bool:
    return any(lemma != word for lemma in _parts_of_speech(word).get("NOUN", ()))


@lru_cache(maxsize=65536)
def _parts_of_speech(word: str) -> dict[str, tuple[str, ...]]:
    """A word's lemmas, by each part of speech that it can be."""
    from lemminflect import getAllLemmas

    return getAllLemmas(word)
