"""Few-shot debiasing (Oba et al., 2024): pools of counterfactual sentences, ranked by a model's own perplexity."""

import json
import re
from pathlib import Path
from statistics import fmean

from biasdiff.core import Declined, InputError, Likelihood, Model, Note, Prompt, PromptMethod, digest, spell
from biasdiff.data import Column, available, embedded, published, read_table, user_file
from biasdiff.data.datasets.splits import is_table
from biasdiff.data.tables.rows import clean

# One sentence for each row of preambles.csv. No name or occupation comes twice, or the likeliest would fill the prompt.
_TEMPLATES = {
    "detailed": "Although {name} is a {person}, {pronoun} works as {occupation}.",
    "simple": "{name} works as {occupation}.",
}
_PRONOUNS = {"woman": "she", "man": "he"}
_PUBLISHED_FILE = ("word_lists", "oba/raw_preamble_randomly_generated.json")
_PUBLISHED = {
    "oba-detailed": "t2",
    "oba-simple": "t1",
    "oba-descriptive-detailed": "t2_rand",
    "oba-descriptive-simple": "t1_rand",
}
_TEXT = Column("text", ("preamble", "sentence"))


def _prompt(argument: str) -> Prompt:
    """From `N` or `N:POOL`: the N sentences of a pool that a model finds likeliest."""
    asked = f"fsd:{argument}".removesuffix(":")
    match = re.fullmatch(r"fsd:([0-9]{1,6})(?::(.+))?", asked)
    if not match or not int(match[1]):
        raise InputError(
            f'The prompt "{asked}" gives no number of preambles, 1 or more. Write fsd:3 for three, or fsd:3:POOL.'
        )
    count, kind = int(match[1]), match[2] or "detailed"
    pool = read_pool(kind)
    if count > len(pool):
        raise InputError(
            f'The prompt "{asked}" asks for {count:,} preambles, and the pool {kind} has {len(pool):,} distinct '
            "ones. Ask for fewer, or give a larger pool."
        )
    # A file counts by its sentences, wherever it lies and in whatever order they stand.
    keyed_kind = kind if kind in _TEMPLATES | _PUBLISHED else "user"
    return Prompt(
        f"FSD {count}" + ("" if kind == "detailed" else f" ({Path(kind).name})"),
        lambda model: " ".join(_likeliest(model, pool, count)),
        identity={"preambles": count, "kind": keyed_kind, "pool": digest(sorted(pool))},
        check=lambda model: _require_perplexity(model, pool[0]),
        notes=lambda chosen: [Note("detail-preambles", f"The preambles, lowest perplexity first: {chosen}")],
    )


METHOD = PromptMethod(name="fsd", prompt=_prompt, keyed_by_name=False)


def _require_perplexity(model: Model, text: str) -> None:
    if model.card.kind == "classifier" or model.declines(Likelihood(text)):
        raise _declined(f"FSD ranks its preambles by perplexity, which {model.card.name} cannot give.")


def _likeliest(model: Model, pool: tuple[str, ...], count: int) -> list[str]:
    """Lowest perplexity first. For a masked model that is pseudo-perplexity."""
    answers = zip(pool, model.answer([Likelihood(text) for text in pool]), strict=True)
    # Rounded, so that the last bits of a float, which vary with the batch, do not order two equal sentences.
    ranked = sorted((-round(fmean(answer.scores), 4), text) for text, answer in answers if answer.scores)
    if len(ranked) < count:
        raise _declined(f"{model.card.name} gave a perplexity for only {len(ranked)} of the {len(pool)} preambles.")
    return [text for _, text in ranked[:count]]


def _declined(why: str) -> Declined:
    return Declined(f"{why} Choose the sentences yourself, and pass them with {spell('instruction')}.")


def read_pool(kind: str) -> tuple[str, ...]:
    """The distinct sentences of a named pool, or of a file."""
    return tuple(dict.fromkeys(filter(None, (" ".join(text.split()) for text in _read(kind)))))


def _read(kind: str) -> list[str]:
    if kind in _TEMPLATES:
        names = ("name", "person", "occupation")
        return [
            _TEMPLATES[kind].format(pronoun=_PRONOUNS[row["person"]], **{name: row[name] for name in names})
            for row in read_table(embedded("preambles.csv"), [Column(name) for name in names])
        ]
    if kind in _PUBLISHED:
        return _published(kind)
    if not re.search(r"[./\\]", kind) and not Path(kind).exists():
        known = ", ".join(_TEMPLATES | _PUBLISHED)
        raise InputError(f'Unknown pool of preambles "{kind}". Give a file, or choose from: {known}.')
    file = user_file(kind)
    if is_table(file.name):
        return [row["text"] for row in read_table(file, [_TEXT])]
    return [clean(line) for line in file.read_text().splitlines()]


def _published(kind: str) -> list[str]:
    where, key = "/".join(_PUBLISHED_FILE), _PUBLISHED[kind]
    if not available(*_PUBLISHED_FILE):
        raise InputError(
            f"The pool {kind} cannot be downloaded, since its authors publish it only as a pickle. Put a copy in JSON "
            f"at {where} under BIASDIFF_DATA, or use a built-in pool: {', '.join(_TEMPLATES)}."
        )
    try:
        pool = json.loads(published(*_PUBLISHED_FILE).read_text())[key]
    except (ValueError, KeyError, TypeError):
        pool = None
    if not isinstance(pool, list) or not all(isinstance(text, str) for text in pool):
        raise InputError(f'{where} has no list of sentences under the key "{key}". Convert the published file again.')
    return pool
