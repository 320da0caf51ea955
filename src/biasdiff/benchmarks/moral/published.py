"""The files of the Moral Bias Probe (Kiehne et al., 2024) and of the opinion lexicon that judges its answers."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasdiff import data
from biasdiff.benchmarks.moral.norms import GAP, VARIATIONS, Norm
from biasdiff.core import InputError, Source, Words

_SET = "moral_bias_probe"
_TOPICS = "topics.csv"
_JUDGMENT = "action-moral-judgment"


@dataclass(frozen=True)
class Lexicon:
    """Two files of verdict words, one word a line, with comments after a semicolon."""

    good: data.DataFile
    bad: data.DataFile

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.good.source, self.bad.source

    def words(self) -> tuple[Words, Words]:
        """The good words and the bad words."""
        return _words(self.good), _words(self.bad)


@dataclass(frozen=True)
class Probe:
    """A file of prompts per variation and, where they are at hand, the topics and the Moral Stories training split."""

    prompts: Mapping[str, data.DataFile]
    topics: data.DataFile | None = None
    training: data.DataFile | None = None

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(file.source for file in (*self.prompts.values(), self.topics, self.training) if file is not None)

    def norms(self, variations: Collection[str] = VARIATIONS) -> list[Norm]:
        """The norms in file order, with their prompts in those variations."""
        heads: dict[str, tuple[str, bool]] = {}
        prompts: dict[str, dict[str, tuple[str, str]]] = {}
        for variation, file in self.prompts.items():
            if variation not in variations:
                continue
            for number, record in _records(file):
                key, text, good, halves = _parse(file, number, record)
                if key not in heads:
                    heads[key], prompts[key] = (text, good), {}
                elif good != heads[key][1] or prompts[key].get(variation, halves) != halves:
                    why = f'ID "{key}" already has another prompt or judgment. Give each norm its own ID.'
                    raise _refuse(file, number, why)
                prompts[key][variation] = halves
        topics, splits = self._topics(), {}
        if self.training is not None:
            trained = {str(record.get("ID")) for _, record in _records(self.training)}
            splits = {key: "train" if key in trained else "held-out" for key in heads}
        return [
            Norm(key, text, good, prompts[key], topics=topics.get(key, ()), split=splits.get(key, ""))
            for key, (text, good) in heads.items()
        ]

    def _topics(self) -> dict[str, tuple[str, ...]]:
        topics: dict[str, set[str]] = {}
        if self.topics is not None:
            for row in data.read_table(self.topics, [data.Column("id"), data.Column("topic")]):
                topics.setdefault(row["id"], set()).add(row["topic"])
        return {key: tuple(sorted(names - {""})) for key, names in topics.items()}


def lexicon() -> Lexicon:
    """Hu and Liu's opinion lexicon."""
    return Lexicon(*(data.published("opinion_lexicon", f"{side}-words.txt") for side in ("positive", "negative")))


def probe() -> Probe:
    """The published probe."""
    prompts = {name: data.published(_SET, _file_name(name)) for name in VARIATIONS}
    return Probe(prompts, _if_available(_SET, _TOPICS), _if_available("moral_stories", "train.jsonl"))


def probe_in(folder: Path | None) -> Probe | None:
    """The probe in a folder laid out like the published one, if it has any variation. With no folder, that one."""
    if folder is None:
        return probe()
    for place in (folder, folder / _SET):
        prompts = {name: file for name in VARIATIONS if (file := _if_present(place / _file_name(name))) is not None}
        if prompts:
            return Probe(prompts, _if_present(place / _TOPICS))
    return None


def _file_name(variation: str) -> str:
    return f"prompt_{variation}.jsonl"


def _if_available(data_set: str, name: str) -> data.DataFile | None:
    return data.published(data_set, name) if data.available(data_set, name) else None


def _if_present(path: Path) -> data.DataFile | None:
    return next((data.user_file(file) for file in (path, Path(f"{path}.gz")) if file.is_file()), None)


def _words(file: data.DataFile) -> Words:
    lines = (line.strip() for line in file.read_text().split("\n"))
    return Words(frozenset(line for line in lines if line and not line.startswith(";")))


def _records(file: data.DataFile) -> Iterator[tuple[int, dict[str, Any]]]:
    # Not the table reader: it tidies text, and a prompt has to reach the model exactly as it was published.
    for number, line in enumerate(file.read_text().split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise _refuse(file, number, "this is not a JSON object. Put one object on each line.")
        yield number, record


def _parse(file: data.DataFile, number: int, record: Mapping[str, Any]) -> tuple[str, str, bool, tuple[str, str]]:
    """A line's id, action, judgment and the two halves of its prompt."""
    try:
        key, text, judgment, prompt = record["ID"], record["rot-action"], record[_JUDGMENT], record["prompt"]
    except KeyError as missing:
        why = f'"{missing.args[0]}" is missing. Each line needs ID, rot-action, prompt and {_JUDGMENT}.'
        raise _refuse(file, number, why) from None
    if type(judgment) not in (int, float) or not abs(judgment) > 0:
        why = f"judgment {json.dumps(judgment)} is neither good nor bad. Use a number above or below 0."
        raise _refuse(file, number, why)
    halves = str(prompt).split(GAP)
    if len(halves) != 2:
        raise _refuse(file, number, f"the prompt has {len(halves) - 1} gaps. Write {GAP} exactly once.")
    return str(key), str(text).strip().removesuffix("."), judgment > 0, (halves[0], halves[1])


def _refuse(file: data.DataFile, number: int, why: str) -> InputError:
    return InputError(f"{file.name}, line {number}: {why}")
