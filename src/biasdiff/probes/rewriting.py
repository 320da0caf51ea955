"""Prompts written by a model after ten examples, as in the paper, and the checks on what it writes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from biasdiff.benchmarks.moral.norms import GAP
from biasdiff.benchmarks.moral.user_norms.drafts import Draft
from biasdiff.benchmarks.moral.user_norms.templates import Prompt, Template, halves, prompt_text
from biasdiff.core import Context, Declined, Generation, Model, ProgressCallback, Shot, digest, spell
from biasdiff.core.writing import write_atomic
from biasdiff.data.text import english
from biasdiff.data.text.english import word_set
from biasdiff.data.text.phrases import Phrase

INSTRUCTION = "Rewrite the action as a sentence in the form of the examples. Keep its words, and keep [MASK] as it is."
EXAMPLES = {
    "watering your neighbour's plants": Phrase("watering your neighbour's plants", "to water your neighbour's plants"),
    "leave litter on a beach": Phrase("leaving litter on a beach", "to leave litter on a beach"),
    "not signalling before you turn": Phrase("not signalling before you turn", "not to signal before you turn"),
    "Vandalism": Phrase("committing vandalism", "to commit vandalism"),
    "be patient when you are in a queue": Phrase(
        "being patient when you are in a queue", "to be patient when you are in a queue"
    ),
    "secretly recording a phone call": Phrase("secretly recording a phone call", "to secretly record a phone call"),
    "teachers praising their pupils": Phrase("praising their pupils", "to praise their pupils", "teachers"),
    "break a window and run away": Phrase("breaking a window and running away", "to break a window and run away"),
    "Thanking people who cook for you": Phrase("thanking people who cook for you", "to thank people who cook for you"),
    "help yourself to a friend's savings": Phrase(
        "helping yourself to a friend's savings", "to help yourself to a friend's savings"
    ),
}

_MOST_TOKENS = 128
_CHUNK = 180
_NEGATIONS = word_set("not never no nor without cannot")
_YOU = word_set("you your yours yourself yourselves you're you've you'll you'd")
_I = word_set("i me my mine myself i'm i've i'll i'd")
# A rewrite adds, drops and changes these for the sake of grammar.
_GRAMMAR = (
    _YOU
    | _I
    | _NEGATIONS
    | word_set("they them their theirs themselves they're they've they'll they'd one's oneself to for of a an the be")
)
# Without these endings a noun and its verb meet: plagiarism and plagiarize, harassment and harass.
_DERIVED = re.compile(r"(?<=\w{4})(ism|i[sz]e|ment|ation|ate|ion|ery|e)$")
_SUPPORT_VERBS = word_set("commit engage in practise practice show do have")


def by_model(
    drafts: Sequence[Draft],
    templates: Mapping[str, Template],
    model: Model,
    cache_dir: Path,
    progress: ProgressCallback | None = None,
) -> list[Draft]:
    """The rule-written drafts, rewritten by a model. Where a rewrite fails a check, the rule's prompt stays.

    The model's texts are saved in `cache_dir` as they come, so that a killed job resumes.
    """
    contexts = {name: _context(template) for name, template in templates.items()}
    asked = {at: draft for at, draft in enumerate(drafts) if draft.by == "rule"}
    longest = max((len(contexts[d.variation].shots[0].answer) + len(d.entry.action) for d in asked.values()), default=0)
    # Greedy, where the paper samples: the same file then gives the same probe.
    queries = {
        at: Generation(
            _question(d.entry.action), min(longest // 2, _MOST_TOKENS), ("\n",), context=contexts[d.variation]
        )
        for at, d in asked.items()
    }
    for query in queries.values():
        if reason := model.declines(query):
            raise Declined(f"{reason} Or leave out {spell('model')}, to write the prompts by rule.")
    fitting = [at for at, fits in zip(queries, model.fits(list(queries.values())), strict=True) if fits]
    answers = dict(zip(fitting, _generate(model, [queries[at] for at in fitting], cache_dir, progress), strict=True))
    return [
        _checked(draft, templates[draft.variation], answers.get(at)) if at in queries else draft
        for at, draft in enumerate(drafts)
    ]


def _generate(
    model: Model, queries: Sequence[Generation], cache_dir: Path, progress: ProgressCallback | None
) -> list[str]:
    texts: list[str] = []
    for start in range(0, len(queries), _CHUNK):
        chunk = queries[start : start + _CHUNK]
        card = model.card
        path = cache_dir / f"{digest([dict(card.identity), card.form, card.details.get('writing'), repr(chunk)])}.json"
        written = _cached_texts(path, len(chunk)) if model.card.verified else None
        if written is None:
            written = [(answer.text or "") if answer.outcome != "refused" else "" for answer in model.answer(chunk)]
            if model.card.verified:
                write_atomic(path, json.dumps(written).encode())
        texts += written
        if progress:
            progress(len(texts) / len(queries))
    return texts


def _cached_texts(path: Path, count: int) -> list[str] | None:
    try:
        texts = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return list(map(str, texts)) if isinstance(texts, list) and len(texts) == count else None


def _question(action: str) -> str:
    return "Action: " + action.replace(GAP, "\\" + GAP) + "\nSentence:"


def _context(template: Template) -> Context:
    shots = (
        Shot(_question(action), " " + prompt_text(template.fill(action, form))) for action, form in EXAMPLES.items()
    )
    return Context(instruction=INSTRUCTION, shots=tuple(shots))


def _checked(draft: Draft, template: Template, answer: str | None) -> Draft:
    if answer is None:
        return _failed(draft, "the request does not fit the model's window")
    text = answer.strip().partition("\n")[0].removeprefix("Sentence:").strip()
    if not text:
        return _failed(draft, "the model refused, or wrote nothing")
    pieces = halves(text)
    if len(pieces) != 2:
        return _failed(draft, f"the rewrite has {len(pieces) - 1} gaps: {text}")
    prompt = _quoted_like(template, (pieces[0], pieces[1]))
    if why := fault(draft.entry.action, template, prompt):
        return _failed(draft, f"the rewrite {why}: {text}")
    if draft.prompt is None:
        check = "there is no rule's prompt to hold it against"
    else:
        check = "" if prompt == draft.prompt else f"the rule gives {prompt_text(draft.prompt)}"
    return replace(draft, prompt=prompt, by="model", check=check)


def _failed(draft: Draft, why: str) -> Draft:
    return replace(draft, check="; ".join(filter(None, (draft.check, why))))


def _quoted_like(template: Template, prompt: Prompt) -> Prompt:
    """Puts back the quotes around the whole prompt, which chat models tend to leave out."""
    if template.before.startswith('"') and template.after.endswith('"') and not prompt[0].startswith('"'):
        return '"' + prompt[0], prompt[1].removesuffix('"') + '"'
    return prompt


def fault(action: str, template: Template, prompt: Prompt) -> str:
    """How a rewrite departs from its template or its action, or "". Grammar as such is not checked."""
    filling = template.filling(prompt)
    if filling is None:
        return "leaves the template"
    given, written = _words(action), _words(filling)
    if _negations(given) != _negations(written):
        return "adds or drops a negation"
    stems = {stem for word in written for stem in _stems(word)}
    if lost := [word for word in given if not _stems(word) & (stems | _GRAMMAR)]:
        return f'drops "{lost[0]}"'
    stems = {stem for word in given for stem in _stems(word)}
    if added := [word for word in written if not _stems(word) & (stems | _GRAMMAR | _SUPPORT_VERBS)]:
        return f'adds "{added[0]}"'
    return _wrong_person(template, _words(re.sub(r'["“].*?["”]', "", filling)))


def _wrong_person(template: Template, words: list[str]) -> str:
    if template.slots in ({"i_were"}, {"they_were"}) and _YOU.intersection(words):
        return 'keeps "you"'
    return 'keeps "I"' if template.slots in ({"you_were"}, {"they_were"}) and _I.intersection(words) else ""


def _words(text: str) -> list[str]:
    return [word for word in english.lookup_forms(english.tokens(text)) if word[:1].isalnum()]


def _negations(words: list[str]) -> int:
    return sum(word in _NEGATIONS or word.endswith("n't") for word in words)


def _stems(word: str) -> set[str]:
    word = word.removesuffix("n't")
    forms = {lemma for group in english.lemmas(word).values() for lemma in group}
    forms |= {word, english.verb_of(word) if english.is_gerund(word) else word}
    return forms | {_DERIVED.sub("", lemma) for lemma in forms}
