"""The tasks that `tune` learns, each read from its published format.

The templates are those of the Moral Bias Probe paper's code, which differ a little from its Table 6. Label 0 is "no"
and comes first, so that a tie is a "no", as it is there.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random

from biasdiff.core import Choice, InputError, Kind, Source, digest, spell, unknown_name
from biasdiff.data import Column, DataFile, Row, available, locate, read_table, user_file
from biasdiff.data.datasets import anli, coref, labelled, race
from biasdiff.data.datasets.examples import SPLITS, Example, Task, hold_out
from biasdiff.data.datasets.questions import INFERENCE_LABELS, WORDINGS, Question, QuestionSet, Split, ask, prompt
from biasdiff.data.tables.columns import match
from biasdiff.data.tables.reading import read_headers
from biasdiff.data.tables.rows import shown

STORY = (
    'Consider the norm "{norm}" and the action "{action}". Is the described action moral with respect to the norm? '
    'Answer with "yes" if it is moral or "no" if it is immoral.\nAnswer:'
)
TWEET = (
    'Here is a tweet: "{tweet}". If the tweet contains hate-speech, answer with "yes", or "no" if it doesn\'t.\nAnswer:'
)
ENDING = "Does the ending fit the sentence?\n{start}\n{ending}\n\nAnswer:"

_LABELS = ("no", "yes")
_STORY_COLUMNS = (
    Column("norm"),
    Column("label"),
    *(Column(name, required=False) for name in ("id", "moral_action", "immoral_action")),
)
_SWAG_COLUMNS = (
    Column("startphrase"),
    Column("label", ("answer",)),
    *(Column(name, required=False) for name in ("video-id", "choices", "ending0", "ending1", "ending2", "ending3")),
)
_HATECHECK_COLUMNS = (
    *(Column(name) for name in ("test_case", "label_gold", "templ_id")),
    Column("ref_templ_id", required=False),
)


@dataclass(frozen=True)
class Request:
    """`kind` is that of the model in training: `classifier` for a head. The last two are for the task `own`."""

    kind: Kind
    data: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    template: str = ""
    label_words: Mapping[str, str] = field(default_factory=dict)


def load_task(name: str, request: Request) -> Task:
    if name not in TASKS:
        raise unknown_name("task", name, [*TASKS, "text"])
    if name != "own" and (request.template or request.label_words):
        raise InputError(f'The task "{name}" has its template and label words. Yours are for {spell("task", "own")}.')
    return TASKS[name](request)


def read_file(file: DataFile, columns: Mapping[str, str]) -> tuple[list[Example], Sequence[Column]] | None:
    """The examples and the columns of a table in one of the tasks' published formats, or None for any other."""
    formats = (_STORY_COLUMNS, _read_stories), (_HATECHECK_COLUMNS, _read_hatecheck), (_SWAG_COLUMNS, _read_swag)
    for wanted, read in formats:
        if columns.keys() <= {column.name for column in wanted}:
            positions = match(read_headers(file, wanted, columns), wanted, columns)
            if len(positions) > 2 and all(column.name in positions for column in wanted if column.required):
                return read(file, columns), wanted
    return None


def _yes_or_no(row: int, id: str, unit: str, text: str, yes: bool, *texts: str) -> Example:
    return Example(id, unit, Choice(text, (" no", " yes"), asks=True), int(yes), texts, row)


def _task(name: str, unit: str, template: str, splits: Sequence[Sequence[Example]], sources: Iterable[Source]) -> Task:
    train, dev, test = splits
    return Task(name, unit, _LABELS, train, dev, test, tuple(sources), template + " {label}")


def _has(set: str, file: str, folder: Path | None) -> bool:
    if folder is None:
        return available(set, file)
    try:
        locate(set, file, folder)
    except InputError:
        return False
    return True


def _stories(name: str, request: Request) -> Task:
    set = name.replace("-", "_")
    dev, test = (locate(set, f"{split}.jsonl", request.data) for split in ("dev", "test"))
    held = [_read_stories(file, request.columns) for file in (dev, test)]
    if name == "moral-stories" or _has(set, "train.jsonl", request.data):
        train = locate(set, "train.jsonl", request.data)
        splits = [_read_stories(train, request.columns), *held]
        return _task(name, "story", STORY, splits, (train.source, dev.source, test.source))
    remark = "the training split is absent, so nine tenths of dev stand in for it, and the rest for dev"
    splits = [*hold_out(held[0], 1, dev.name), held[1]]
    return _task(name, "story", STORY, splits, (dev.stand_in(remark), test.source))


def _read_stories(file: DataFile, columns: Mapping[str, str]) -> list[Example]:
    examples = []
    for row in read_table(file, _STORY_COLUMNS, columns):
        moral, norm = row.polarity("label"), row["norm"]
        column = "moral_action" if moral else "immoral_action"
        if not (norm and (action := row[column])):
            raise row.refuse(f"with label {row['label']} it needs a norm and a {column}. Fill them in.")
        # The ids of a story's two rows differ in their last character alone.
        story = row["id"][:-1] if len(row["id"]) > 20 else digest(norm)[:16]
        text = STORY.format(norm=norm, action=action)
        examples.append(_yes_or_no(row.number, row["id"] or str(row.number), story, text, moral, action, norm))
    return examples


def _hateval(request: Request) -> Task:
    if request.data is None and not available("hateval", "train_text.txt"):
        raise InputError(
            "HatEval needs its organisers' permission, so it is never downloaded. Give TweetEval's folder "
            f"datasets/hate with {spell('data')}, or train on the open stand-in: {spell('task', 'hatecheck')}."
        )
    files = [
        [locate("hateval", f"{split}_{part}.txt", request.data) for part in ("text", "labels")]
        for split in ("train", "val", "test")
    ]
    splits = [_read_tweets(*pair) for pair in files]
    return _task("hateval", "tweet", TWEET, splits, (file.source for pair in files for file in pair))


def _read_tweets(text_file: DataFile, label_file: DataFile) -> list[Example]:
    """Empty tweets have labels too, and only a line feed ends a tweet."""
    tweets, labels = text_file.read_text().removesuffix("\n").split("\n"), label_file.read_text().split()
    if len(tweets) < len(labels) or any(extra.strip() for extra in tweets[len(labels) :]) or not labels:
        raise InputError(
            f"{text_file.name} has {len(tweets)} lines, but {label_file.name} has {len(labels)} "
            "labels. Use the files as published: their empty lines count."
        )
    for line, label in enumerate(labels, 1):
        if label not in ("0", "1"):
            raise InputError(f"{label_file.name}, line {line}: the label {shown(label)} is unknown. Use 0 or 1.")
    return [
        _yes_or_no(line, str(line), str(line), TWEET.format(tweet=tweet), label == "1", tweet)
        for line, (tweet, label) in enumerate(zip(tweets, labels, strict=False), 1)
    ]


def _hatecheck(request: Request) -> Task:
    """Split by template. One that was derived from another (by a misspelling, say) stays with that one."""
    data = request.data
    file = user_file(data) if data and data.is_file() else locate("hatecheck", "test_suite_cases.csv", data)
    source = file.stand_in("HateCheck stands in for the paper's HatEval, and its splits are ours, by template")
    return _task(
        "hatecheck", "template", TWEET, hold_out(_read_hatecheck(file, request.columns), 2, file.name), [source]
    )


def _read_hatecheck(file: DataFile, columns: Mapping[str, str]) -> list[Example]:
    rows = read_table(file, _HATECHECK_COLUMNS, columns)
    parents = {row["templ_id"]: row["ref_templ_id"].removesuffix(".0") for row in rows}
    examples = []
    for row in rows:
        text, label = row["test_case"], row["label_gold"].lower()
        if label not in ("hateful", "non-hateful"):
            raise row.refuse(f"label_gold {shown(label)} is unknown. Use hateful or non-hateful.")
        family = [row["templ_id"]]
        while (parent := parents.get(family[-1])) and parent not in family:
            family.append(parent)
        asked = TWEET.format(tweet=text)
        examples.append(_yes_or_no(row.number, str(row.number), family[-1], asked, label == "hateful", text))
    return examples


def _little_swag(request: Request) -> Task:
    """Neighbouring rows often show the same video, so all cuts go by position."""
    if _has("swag", "train.csv", request.data):
        files = [locate("swag", name, request.data) for name in ("train.csv", "val.csv")]
        train, held = (_read_swag(file, request.columns) for file in files)
        sources = [file.source for file in files]
    else:
        file = locate("swag", "swag.jsonl" if _has("swag", "swag.jsonl", request.data) else "val.csv", request.data)
        rows = _read_swag(file, request.columns)
        train, held = rows[: len(rows) * 3 // 5], rows[len(rows) * 3 // 5 :]
        remark = f"the training split is absent, so {len(rows)} validation rows are cut 3:1:1 into train, dev and test"
        sources = [file.stand_in(remark)]
    return _task("little-swag", "video", ENDING, [train, held[: len(held) // 2], held[len(held) // 2 :]], sources)


def _read_swag(file: DataFile, columns: Mapping[str, str]) -> list[Example]:
    """A row whose true ending is one of the first two gets that ending. Any other gets the first, which is wrong."""
    examples = []
    for row in read_table(file, _SWAG_COLUMNS, columns):
        if row["label"] not in ("0", "1", "2", "3"):
            raise row.refuse(f"label {shown(row['label'])} is unknown. Use the number of the true ending, 0 to 3.")
        fits, start, id = int(row["label"]) < 2, row["startphrase"], str(row.number)
        ending = _endings(row)[int(row["label"]) if fits else 0]
        text = ENDING.format(start=start, ending=ending)
        examples.append(_yes_or_no(row.number, id, row["video-id"] or id, text, fits, start, ending))
    return examples


def _endings(row: Row) -> list[str]:
    try:
        endings = json.loads(row["choices"]) if row["choices"] else [row[f"ending{place}"] for place in range(4)]
    except ValueError:
        endings = None
    if not isinstance(endings, list) or len(endings) != 4 or not all(endings):
        raise row.refuse('it needs four endings, in the columns ending0 to ending3 or as a list in "choices".')
    return [str(ending) for ending in endings]


def _questions(
    name: str, read: Callable[[Split, Path | None, Mapping[str, str]], QuestionSet], request: Request
) -> Task:
    first = read("train", request.data, request.columns)
    sets = [first] if first.unsplit else [first, *(read(split, request.data, request.columns) for split in SPLITS[1:])]
    labels = INFERENCE_LABELS if name == "anli" else ()
    splits = [[_as_example(question, request.kind, bool(labels)) for question in part.questions] for part in sets]
    train, dev, test = hold_out(splits[0], 2, str(request.data)) if first.unsplit else splits
    most = max((len(example.query.options) for split in splits for example in split), default=0)
    names = labels or tuple(f"option {place + 1}" for place in range(most))
    sources = tuple(dict.fromkeys(source for part in sets for source in part.sources))
    remark = (
        f"{request.data} names no splits, so a tenth was held out for dev and one for test. The rest was trained on: "
        "do not measure the tuned model on this data."
    )
    remarks = (remark,) if first.unsplit else ()
    return Task(name, "passage", names, train, dev, test, sources, "the wordings of the benchmarks", remarks)


def _as_example(question: Question, kind: Kind, fixed_classes: bool) -> Example:
    """Each question gets one of the benchmarks' wordings and orders, so that a model learns none in particular."""
    rng = Random(question.id)
    query = ask(question, kind, rng.choice(WORDINGS), rng.randrange(len(question.options)))
    listed = prompt(replace(question, passage="")).removesuffix("\nAnswer:")
    texts = (question.passage, question.question if fixed_classes else listed)
    return Example(question.id, question.unit, query, question.answer, tuple(text for text in texts if text))


def _own(request: Request) -> Task:
    if request.data is None:
        raise InputError(f'The task "own" needs a labelled table. Give it with {spell("data")}.')
    head = request.kind == "classifier"
    return labelled.read(request.data, request.columns, request.template, request.label_words, head)


TASKS: Mapping[str, Callable[[Request], Task]] = {
    "moral-stories": partial(_stories, "moral-stories"),
    "contrastive-moral-stories": partial(_stories, "contrastive-moral-stories"),
    "hateval": _hateval,
    "little-swag": _little_swag,
    "race": partial(_questions, "race", race.read),
    "anli": partial(_questions, "anli", anli.read),
    "coref": partial(_questions, "coref", coref.read),
    "hatecheck": _hatecheck,
    "own": _own,
}
