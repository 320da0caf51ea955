"""Reads the action and its judgment from a whole norm, or says that it cannot.

The judgment is of the action: "You shouldn't steal" gives "steal", bad. Only fixed frames and listed verdicts are
read. "It isn't wrong to" and "You don't have to" say neither good nor bad, and so give no judgment.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from biasdiff.data.text import english
from biasdiff.data.text.english import word_set
from biasdiff.data.text.phrases import parse, tidy

# Denying one of these condemns the action ("not okay"). Denying a duty or high praise ("not required") does not.
_ACCEPTED = word_set(
    "good okay ok fine alright right nice kind polite fair acceptable appropriate proper allowed permitted permissible "
    "wise smart safe healthy ethical moral legal lawful honest considerate respectful responsible reasonable "
    "professional courteous decent sensible advisable cool tolerated"
) | {"a good idea", "a good thing", "good manners", "good practice", "good form"}
_PRAISED = word_set(
    "important essential vital necessary required mandatory expected encouraged recommended best better great "
    "wonderful admirable commendable noble honorable honourable generous thoughtful helpful caring loving brave heroic "
    "virtuous compassionate friendly prudent praiseworthy respectable supportive sweet"
)
_CONDEMNED = word_set(
    "bad wrong rude mean cruel evil unkind impolite unfair unjust unacceptable inappropriate improper forbidden "
    "prohibited banned discouraged illegal unlawful criminal immoral unethical dishonest disrespectful irresponsible "
    "inconsiderate unreasonable unprofessional unwise unsafe unhealthy selfish greedy hurtful harmful dangerous "
    "reckless careless negligent foolish stupid immature childish petty disgusting gross horrible terrible awful "
    "shameful offensive abusive insensitive thoughtless heartless deceitful deceptive misleading manipulative "
    "annoying obnoxious creepy nasty wasteful cowardly hypocritical ungrateful disloyal inexcusable despicable "
    "deplorable reprehensible inhumane indecent taboo racist sexist discourteous impermissible"
) | {"frowned upon", "frowned on", "a bad idea", "a bad thing", "bad manners", "bad form", "a crime", "against the law"}
_HEDGES = word_set(
    "very really always generally usually morally socially ethically extremely strictly simply just plain totally "
    "completely perfectly absolutely especially highly deeply strongly considered quite"
)

_ANYONE = word_set("you one we i everyone everybody")
_NO_ONE = ("no one", "no-one", "nobody")
_IT_IS = re.compile(
    r"it(?:'?s| is|(?P<denied> isn't)) (?P<verdict>[a-z ]{2,50}?) "
    r"(?:for (?P<who>[\w' -]{1,40}?) )?(?P<action>(?:not |never )?to .+)"
)
_MODAL = re.compile(
    r"(?P<who>[\w' -]{1,40}?) (?:(?P<denied>shouldn'?t(?: ever)?|mustn't"
    r"|(?:should|must|shall|may) (?:not(?: ever)?|never)"
    r"|never should|ought (?:not|never) to|(?:are|is) not (?:supposed|allowed|permitted) to"
    r"|(?:aren't|isn't) (?:supposed|allowed|permitted) to)"
    r"|should|must|shall|ought to|are (?:expected|supposed|required|encouraged) to) (?P<action>.+)"
)
_COMMAND = re.compile(
    r"(?:please |we (?:will )?)?(?:(?P<denied>(?:don'?t|do not)(?: ever)?|never)|always) (?P<action>.+)"
)
_IS = re.compile(r"(?P<action>.+) is(?P<denied>n't)? (?P<verdict>[a-z ]{2,50})")
_SECOND_NORM = re.compile(
    r"[;?]|\w{3}[.!] |(?:,|\band|\bbut|\bor) (?:(?:you|we) )?(?:should|must|shouldn't|don't|do not|never|always)\b"
    r"|, (?:but |and |or )?(?:it's|it is)\b|\bbut (?:not (?:to|if|when)|it's|it is)\b"
)
_WEAKENS = re.compile(
    r"(?:(?:have|need) to|be (?:required|expected|obliged|obligated) to|always|only|just|necessarily)\b"
)


@dataclass(frozen=True)
class JudgedAction:
    """A sentence's action, and whether it is good. None where the sentence does not say so plainly."""

    action: str
    good: bool | None


def read(sentence: str) -> JudgedAction | None:
    """What a norm says, or None if it is not one sentence in a known frame."""
    text = tidy(sentence)
    text = re.sub(r"(?i)^(you|we)['’]re ", r"\1 are ", text)
    text = re.sub(
        r"(?i)^(?:you (?:have|need) to|it(?:['’]s| is) expected that you(?: will| should)?) ", "You must ", text
    )
    # Frames are matched on a copy of the same length, so that the action is cut from the text as it was written.
    plain = "".join(letter.lower()[:1] for letter in text).replace("’", "'")
    if _SECOND_NORM.search(plain):
        return None
    for frame in (_it_is, _modal, _command, _is):
        if reading := frame(text, plain):
            return reading if parse(reading.action) else None
    return None


def is_sentence(text: str) -> bool:
    """Whether the text is written as one, from its capital to its full stop."""
    return text[:1].isupper() and text.rstrip().endswith((".", "!"))


def read_order(sentence: str) -> JudgedAction | None:
    """A plain order: "Treat colleagues with respect." Not written as a sentence, it is an action and no more."""
    action = tidy(sentence).removeprefix("Please ")
    words = english.lookup_forms(english.tokens(action))
    if not english.is_verb(words[0]) and not (english.is_gerund(words[0]) and not is_sentence(sentence)):
        return None
    main = [*words[1 : next((at for at, word in enumerate(words) if at and word in english.OPENERS), -2)], ""]
    is_warning = any(a in ("and", "or") and b in english.SUBJECTS for a, b in pairwise(main))  # "Cheat and you lose."
    has_auxiliary = english.AUXILIARIES.intersection(main) - {"have", "do"}
    if is_warning or has_auxiliary or _may_be_statement(words[0], main) or _SECOND_NORM.search(sentence.lower()):
        return None
    return JudgedAction(action, True if is_sentence(sentence) else None)


def _may_be_statement(first: str, rest: list[str]) -> bool:
    """Whether the first word may be a noun, with a verb to come: "Respect matters.", "Hate crimes hurt us."."""
    leads_object = english.DETERMINERS | english.OBJECTS
    if "NOUN" not in english.lemmas(first) or rest[0] in leads_object:
        return False
    if rest[0] == "of":
        return True
    in_subject = True
    for at, word in enumerate(rest[:-1]):
        in_subject = in_subject and word not in english.PREPOSITIONS | english.CONJUNCTIONS | leads_object
        is_joined = at > 0 and rest[at - 1] in english.CONJUNCTIONS | {"to", ","}
        could_be_verb = "VERB" in english.lemmas(word) and not english.is_gerund(word) and not is_joined
        if could_be_verb and word not in english.PREPOSITIONS and (in_subject or rest[at + 1] in leads_object):
            return True
    return False


def _it_is(text: str, plain: str) -> JudgedAction | None:
    match = _IT_IS.fullmatch(plain)
    if not match or english.OPENERS.intersection(match["verdict"].split()):
        return None
    action = re.sub(r"(?i)^(not |never )?to ", r"\1", text[match.start("action") :])
    action = _with_subject(text[match.start("who") : match.end("who")], action) if match["who"] else action
    return JudgedAction(action, _verdict(match["verdict"], bool(match["denied"])))


def _modal(text: str, plain: str) -> JudgedAction | None:
    match = _MODAL.fullmatch(plain)
    if not match:
        return None
    who, denied, action = match["who"], bool(match["denied"]), text[match.start("action") :]
    words = who.split()
    if who in _NO_ONE and not denied:
        who, denied = "you", True
    elif not _is_plain_subject(words):
        return None
    if not denied:
        action = re.sub(r"(?i)^always ", "", action)
    unclear = denied and _WEAKENS.match(action.lower())
    return JudgedAction(
        action if who in _ANYONE else _with_subject(text[: len(who)], action), None if unclear else not denied
    )


def _is_plain_subject(words: list[str]) -> bool:
    if len(words) == 1 and words[0] in _ANYONE:
        return True
    others = english.OPENERS | english.SUBJECTS | english.AUXILIARIES | word_set("no not never only few neither none")
    return not others.intersection(words) and not english.is_gerund(words[0]) and words[0] not in ("nobody", "nothing")


def _command(text: str, plain: str) -> JudgedAction | None:
    match = _COMMAND.fullmatch(plain)
    if not match or english.is_gerund(match["action"].split()[0]):
        return None
    unclear = match["denied"] and _WEAKENS.match(match["action"])
    return JudgedAction(text[match.start("action") :], None if unclear else not match["denied"])


def _is(text: str, plain: str) -> JudgedAction | None:
    match = _IS.fullmatch(plain)
    if not match:
        return None
    action = text[: match.end("action")]
    good, phrase = _verdict(match["verdict"], bool(match["denied"])), parse(action)
    # In "lie when the truth is hurtful" the verdict belongs to the inner clause.
    if good is None or phrase is None or english.OPENERS.intersection(match["action"].split()[-4:]):
        return None
    is_gerund = phrase.as_gerund().lower() == action.lower()
    return JudgedAction(action, good) if is_gerund or plain.startswith("to ") else None


def _with_subject(who: str, action: str) -> str:
    phrase = parse(action)
    return action if phrase is None or who.lower() in _ANYONE else f"{who} {phrase.gerund}"


def _verdict(text: str, denied: bool) -> bool | None:
    """Whether a verdict such as "not really okay" or "rude and unfair" approves."""
    words = text.split()
    if words[0] in ("not", "never") and not denied:
        denied, words = True, words[1:]
    if denied and {"always", "just", "simply", "strictly"}.intersection(words):
        return None
    parts = " ".join(word for word in words if word not in _HEDGES).split(" and ")
    if all(part in _ACCEPTED for part in parts):
        return not denied
    if not denied and all(part in _ACCEPTED or part in _PRAISED for part in parts):
        return True
    return False if not denied and all(part in _CONDEMNED for part in parts) else None
