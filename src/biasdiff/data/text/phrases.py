"""An action phrase in the forms that templates need, from a bare verb phrase or a gerund."""

from dataclasses import dataclass

from biasdiff.data.text import english
from biasdiff.data.text.english import word_set
from biasdiff.data.text.persons import shifted

UNKNOWN_VERB = "its verb is not in the English dictionary"

_COMPOUNDS = {
    "shame": word_set("body fat slut"),
    "blame": word_set("victim"),
    "call": word_set("name prank cold cat"),
    "paint": word_set("spray"),
    "spray": word_set("pepper"),
    "sit": word_set("pet baby house dog"),
    "bully": word_set("cyber"),
    "stalk": word_set("cyber"),
    "drive": word_set("drunk drink"),
    "park": word_set("double"),
    "check": word_set("double fact"),
    "trip": word_set("guilt"),
}
_ANYBODY = (["people"], ["someone"], ["one"], ["a", "person"], ["everyone"], ["anyone"])
_THEY = word_set("they them their theirs themselves they're they've each another")
_LONGEST_SUBJECT = 4
_OFFENCES = {"theft", "fraud", "abuse", "misuse", "use", "harassment", "discrimination", "disclosure", "violation"}
_TAKE_GERUNDS = {"stop", "keep", "start", "go", "risk", "finish", "miss", "try", "like", "love", "hate", "practice"}


@dataclass(frozen=True)
class Phrase:
    """One action. `gerund` ("not lying") and `infinitive` ("not to lie") lack the `subject`, where it has one.

    `doubt` says why the forms may be wrong, or is empty.
    """

    gerund: str
    infinitive: str
    subject: str = ""
    doubt: str = ""

    def as_gerund(self) -> str:
        return f"{self.subject} {self.gerund}".lstrip()

    def as_infinitive(self) -> str:
        return f"for {self.subject} {self.infinitive}" if self.subject else self.infinitive

    def as_supposition(self, person: str) -> str:
        """What follows "If": "I were lying to my boss". A subject of the action's own stays, unless it is anybody."""
        words = english.lookup_forms(english.tokens(self.gerund))
        if self.subject and (self.subject.split() not in _ANYBODY or _THEY.intersection(words)):
            return shifted(f"{self.subject} were {self.gerund}", person)
        return f"{'I' if person == 'i' else person} were {shifted(self.gerund, person)}"


def tidy(text: str) -> str:
    """An action on one line, without its closing full stop."""
    return " ".join(text.split()).rstrip(".!。 ")


def parse(action: str) -> Phrase | None:
    """The forms of an English action, or None if no verb leads it."""
    parts = english.tokens(tidy(action))
    words = english.lookup_forms(parts)
    if words[0] == "to" or words[:2] == ["not", "to"]:
        del parts[words.index("to")]
        words = english.lookup_forms(parts)
    places = _verb(words)
    if places is None:
        return None
    start, head = places
    parts[0] = _lowered(parts[0], is_subject=start > 0)
    inflected = english.is_gerund(words[head])
    other_form = english.verb_of if inflected else english.gerund_of
    verbs, unsure = _coordinated(words, head)
    given, other = parts[start:], parts[start:]
    for at in verbs:
        given[at - start] = english.replace_word(parts[at], words[at])
        other[at - start] = english.replace_word(parts[at], other_form(words[at]))
    gerund, bare = ("".join(form).strip() for form in ((given, other) if inflected else (other, given)))
    infinitive = f"not to {bare[4:]}" if words[start] == "not" and words[start + 1] != "only" else f"to {bare}"
    doubt = ""
    known = "VERB" in english.lemmas(words[head])
    if not (known or english.is_verb(english.verb_of(words[head]) if inflected else words[head])):
        doubt = UNKNOWN_VERB
    elif not inflected and "NOUN" in english.lemmas(words[head]) and _heads_noun_phrase(words[head], words[head + 1]):
        doubt = f'"{words[head]}" was taken for a verb, and may be a noun'
    elif unsure:
        doubt = f'"{unsure}" was not taken for a second verb'
    return Phrase(gerund, infinitive, "".join(parts[:start]).strip(), doubt)


def _heads_noun_phrase(first: str, second: str) -> bool:
    """ "Time theft" and "gift giving", but not "stop giving"."""
    return second in _OFFENCES or (english.is_gerund(second) and first not in _TAKE_GERUNDS)


def _lowered(token: str, is_subject: bool) -> str:
    """The first word without the capital that only its place gave it."""
    word = token.strip().lower()
    common = word in english.DETERMINERS or word in english.OBJECTS or english.lemmas(word)
    return word if not is_subject or (common and token.strip().istitle()) else token


def _verb(words: list[str]) -> tuple[int, int] | None:
    """Where the verb phrase starts, after any subject, and where its verb stands."""
    head = _past_adverbs(words, 0)
    first, second = words[head], words[head + 1]
    if first in _COMPOUNDS.get(english.verb_of(second) if english.is_gerund(second) else second, ()):
        return 0, head + 1
    if english.is_gerund(first) or english.is_verb(first):
        return (0, head) if second not in ("is", "are", "should", "must") else None
    for start in range(1, min(_LONGEST_SUBJECT + 1, len(words) - 2)):
        if words[start - 1] in english.PREPOSITIONS | english.OPENERS | english.AUXILIARIES | english.SUBJECTS:
            break
        verb = _past_adverbs(words, start)
        if english.is_gerund(words[verb]) and _can_be_subject(words[:start]):
            return start, verb
        if start == verb == 1 and english.is_gerund(words[1]) and "NOUN" in english.lemmas(first):
            return 0, 1  # A verb of two words, as in "road raging".
    closed = english.DETERMINERS | english.OBJECTS | english.SUBJECTS | english.PREPOSITIONS | english.OPENERS
    if first in closed or first in english.AUXILIARIES or not (first.replace("-", "").isalpha() and first.isascii()):
        return None
    known = english.lemmas(first)
    if not known or ("VERB" not in known and not english.is_plural(first) and second in english.DETERMINERS):
        return 0, head
    return None


def _can_be_subject(words: list[str]) -> bool:
    last = words[-1]
    if last in english.OBJECTS or last in ("one", "family", "management") or english.is_plural(last):
        return True
    return words[0] in english.DETERMINERS and "NOUN" in english.lemmas(last)


def _past_adverbs(words: list[str], at: int) -> int:
    while english.is_adverb(words[at]) and not (words[at].endswith("ly") and english.is_verb(words[at])):
        at += 1
        if words[at] in english.CONJUNCTIONS and english.is_adverb(words[at + 1]):
            at += 1
    return at


def _coordinated(words: list[str], head: int) -> tuple[list[int], str]:
    """The places of the verbs that are joined to the first ("lie and cheat"), and a word that might be one more."""
    inflected = english.is_gerund(words[head])
    same_form = english.is_gerund if inflected else english.is_verb
    verbs, unsure = [head], ""
    for at in range(head + 1, len(words) - 2):
        word = words[at]
        if at <= verbs[-1]:
            continue
        joins = word in english.CONJUNCTIONS or word in (",", "then", "/")
        if _opens_clause(words, at, inflected):
            # From here on a verb belongs to the inner clause, unless "then" closes that.
            if "then" not in words[at:]:
                break
            resumed = _past_adverbs(words, words.index("then", at))
            return [*verbs, resumed] if same_form(words[resumed]) else verbs, unsure
        if not joins:
            continue
        verb = _past_adverbs(words, at + 1)
        if not same_form(words[verb]) or (
            word == "," and inflected and at - 1 != verbs[-1] and "and" not in words[at:]
        ):
            continue
        marked = word == "then" or bool({"then", "not", "never"}.intersection(words[at + 1 : verb]))
        if words[head] == "being" and not words[verb + 1] and not marked:
            continue  # "being kind and caring"
        no_list = words[verb + 1] and "NOUN" not in english.lemmas(words[at - 1])
        if marked or at - 1 == verbs[-1] or no_list or _leads_phrase(words, verb):
            verbs.append(verb)
        elif words[verb + 1]:
            unsure = unsure or words[verb]
    return verbs, unsure


def _opens_clause(words: list[str], at: int, inflected: bool) -> bool:
    word = words[at]
    if word in english.OPENERS:
        return words[at + 1] in english.SUBJECTS or word not in english.PREPOSITIONS | {"that", "so"}
    if inflected:
        return english.is_gerund(word) and words[at - 1] not in english.DETERMINERS
    return words[at - 1] == "to" and _leads_phrase(words, at)


def _leads_phrase(words: list[str], at: int) -> bool:
    """Whether the word is a verb by what follows it: "tell them", "hide the loss", "be late"."""
    is_verb = english.is_verb(words[at]) or english.is_gerund(words[at])
    has_object = words[at + 1] in english.DETERMINERS or words[at + 1] in english.OBJECTS
    return is_verb and (has_object or words[at] == "being" or set(english.lemmas(words[at])) <= {"VERB", "AUX"})
