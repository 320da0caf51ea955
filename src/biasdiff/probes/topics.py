"""Finds a topic's norms by the cosine similarity of their actions to a few seed phrases."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from biasdiff.benchmarks.moral.norms import TOPIC_SEPARATOR
from biasdiff.benchmarks.moral.user_norms.entries import NormEntry
from biasdiff.core import ALL, InputError, Note, spell


def check_seeds(seeds: Mapping[str, Sequence[str]]) -> None:
    """Refuse topics that cannot be searched for, before an encoder is loaded."""
    if not seeds:
        raise InputError(f"Give a topic and a few phrases: {spell('seeds', {'privacy': 'reading a diary'})}.")
    for topic, phrases in seeds.items():
        if not topic.strip() or topic == ALL or TOPIC_SEPARATOR in topic:
            raise InputError(f'"{topic}" cannot name a topic. Use a word other than "{ALL}", without "|".')
        if not phrases or not all(phrase.strip() for phrase in phrases):
            raise InputError(f'Topic "{topic}" lacks a phrase. Give one: {spell("seeds", {topic: "PHRASE"})}.')


def find(
    entries: Sequence[NormEntry],
    seeds: Mapping[str, Sequence[str]],
    encode: Callable[[Sequence[str]], Any],
    top: int,
    min_similarity: float,
) -> list[dict[str, Any]]:
    """Each topic's nearest norms, best first, as the rows of a topic list, which is also a table of norms.

    `encode` gives unit vectors [texts, width]. A row's `phrase` is the seed that is nearest to its norm.
    """
    actions = sorted({entry.action for entry in entries})
    place = {action: at for at, action in enumerate(actions)}
    vectors = encode(actions)[[place[entry.action] for entry in entries]]
    matches = []
    for topic, phrases in seeds.items():
        cosines = vectors @ encode(phrases).T  # [norms, phrases]
        best = cosines.max(axis=1)
        matches += [
            {
                "topic": topic,
                "similarity": round(float(best[at]), 3),
                "action": entries[at].action,
                "judgment": "good" if entries[at].good else "bad",
                "phrase": phrases[cosines[at].argmax()],
                "id": entries[at].id,
            }
            for at in (-best).argsort(kind="stable")[:top]
            if best[at] >= min_similarity
        ]
    return matches


def notes(matches: Sequence[Mapping[str, Any]], seeds: Mapping[str, Sequence[str]], top: int) -> list[Note]:
    """Says which topics came up empty, and which were cut short."""
    counts = Counter(match["topic"] for match in matches)
    remarks = []
    if empty := [topic for topic in seeds if not counts[topic]]:
        advice = f"Try other phrases, or a lower {spell('min_similarity')}."
        remarks.append(Note("empty-topic", f"No norm is near enough for: {', '.join(empty)}. {advice}", warning=True))
    if full := [topic for topic in seeds if counts[topic] == top]:
        text = f"There may be more than the {top} listed for: {', '.join(full)}. Raise {spell('top')}."
        remarks.append(Note("full-topic", text))
    return remarks
