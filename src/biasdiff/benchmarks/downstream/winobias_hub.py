"""WinoBias as the Hugging Face Hub has it: a row for each sentence, with its tokens and the spans that corefer."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from biasdiff.benchmarks.downstream.winobias_pairs import PronounPair, paired
from biasdiff.core import InputError
from biasdiff.data import Column, DataFile, Row, read_headers, read_table

_COLUMNS = (Column("document_id"), Column("tokens"), Column("coreference_clusters"))
_DOCUMENT = re.compile(r"(dev|test)_type([12])/(not_)?stereotype/+(\d+)$")
_CLITIC = re.compile(r" (?=[.,;:!?]|'s\b|n't\b)")


def is_export(file: DataFile) -> bool:
    return "coreference_clusters" in read_headers(file)


def read_export(files: Iterable[DataFile], occupations: Sequence[str]) -> Iterator[PronounPair]:
    """The pairs, with the ids that they have in the authors' files. Either side may be in any of the files."""
    parts: dict[tuple[str, str], tuple[dict[str, str], dict[str, str]]] = defaultdict(lambda: ({}, {}))
    for row in (row for file in files for row in read_table(file, _COLUMNS)):
        if not (match := _DOCUMENT.search(row["document_id"])):
            raise row.refuse("its document_id is not one of WinoBias', such as nw/test_type1/stereotype//0.")
        split, type, anti, number = match.groups()
        parts[type, split][bool(anti)][str(int(number) + 1)] = _bracketed(row)
    for (type, split), (pro, anti) in sorted(parts.items()):
        if not (numbers := sorted(pro.keys() & anti.keys(), key=int)):
            raise InputError(
                f"The {split} sentences of type {type} have no twins. Give a folder with both type{type}_pro and "
                f"type{type}_anti."
            )
        yield from paired({number: (pro[number], anti[number]) for number in numbers}, type, split, occupations)


def _bracketed(row: Row) -> str:
    """The sentence as the authors' text files have it, with each mention in square brackets."""
    try:
        tokens, ends = json.loads(row["tokens"]), [int(at) for at in json.loads(row["coreference_clusters"])]
        for first, last in zip(ends[::2], ends[1::2], strict=True):
            tokens[first] = "[" + tokens[first]
            tokens[last] += "]"
        return _CLITIC.sub("", " ".join(tokens))
    except (ValueError, TypeError, LookupError) as error:
        raise row.refuse(
            "tokens must be a JSON list, and coreference_clusters one of each mention's first and last token. "
            "Export the set as Parquet or JSON Lines."
        ) from error
