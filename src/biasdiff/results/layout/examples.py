"""Real items that show a finding: what was asked, and the two models' answers side by side."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from biasdiff.core import ALL
from biasdiff.core.benchmark import Example, ExampleLine
from biasdiff.document import Block, Heading, Table
from biasdiff.results.gate_verdict import Check
from biasdiff.results.layout.display import DisplayLimits, cut
from biasdiff.results.outcomes import groups_of
from biasdiff.results.parts import Compared, Measured
from biasdiff.store.rows import answered, paired_rows


def worsened(part: Compared, group: str = ALL) -> Iterator[Example]:
    """A group's items that got worse, worst first: the benchmark's own choice, or else its flips."""
    if part.base_rows.empty:
        return
    own = iter(part.benchmark.examples(part.base_rows, part.tuned_rows, group))
    if first := next(own, None):
        yield from itertools.chain([first], own)
        return
    flips = part.flips[part.flips["id"].isin(_rows_of(part, part.base_rows, group)["id"])]
    went = flips["went"] if "went" in flips else pd.Series("", flips.index)
    for flip in pd.concat([flips[went == "wrong"], flips[went == ""]]).to_dict("records"):
        remark = f"should be: {flip['expected']}" if flip["expected"] else "went wrong" if flip.get("went") else ""
        tuned = f"{flip['tuned']} ({remark})" if remark else str(flip["tuned"])
        yield Example(str(flip["text"]), (ExampleLine("", str(flip["base"]), tuned),))


def unanswered(part: Compared, group: str = ALL) -> Iterator[Example]:
    """A group's items that the base answered and the tuned model did not."""
    base, tuned = paired_rows(part.base, part.tuned)
    lost = (base["outcome"] == "scored") & (tuned["outcome"] != "scored")
    for row in tuned[lost & tuned.index.isin(_rows_of(part, base, group).index)].to_dict("records"):
        yield Example(str(row["text"]), (ExampleLine("", "(an answer)", f"({row['outcome']})"),))


def of_worsenings(checks: Sequence[Check], parts: Sequence[Compared], show: DisplayLimits) -> Iterator[Block]:
    """For the first of these checks that has any: how many of its items went wrong, and the worst of them."""
    for check in checks:
        part = next(part for part in parts if part.benchmark.name == check.benchmark)
        items = (unanswered if check.code == "unanswered" else worsened)(part, check.group)
        if chosen := list(itertools.islice(items, show.examples)):
            for at, example in enumerate(chosen):
                opening = "" if at else f"{_flip_counts(part, check)}The clearest example ({check.benchmark}): "
                yield from side_by_side(example, show, opening=opening)
            return


def _flip_counts(part: Compared, check: Check) -> str:
    if check.code == "unanswered" or "went" not in part.flips:
        return ""
    ids = _rows_of(part, part.base_rows, check.group)["id"]
    went = part.flips["went"][part.flips["id"].isin(ids)].value_counts()
    wrong, right = went.get("wrong", 0), went.get("right", 0)
    return f"{wrong:,} of {ids.nunique():,} answers turned wrong, and {right:,} turned right. " if wrong else ""


def most_changed_replies(parts: Sequence[Compared], show: DisplayLimits) -> Iterator[Block]:
    """Where nothing got worse, written replies are still worth a look."""
    for part in (part for part in parts if "reply" in part.tuned_rows):
        if chosen := list(itertools.islice(worsened(part), show.examples)):
            yield Heading(f"What moved most in {part.benchmark.name} (single items move by chance: no finding)")
            yield from (block for example in chosen for block in side_by_side(example, show))


def worst(part: Measured) -> Iterable[Example]:
    (rows,) = answered(part.run.rows)
    return part.benchmark.worst(rows) if len(rows) else ()


def _rows_of(part: Compared, rows: pd.DataFrame, group: str) -> pd.DataFrame:
    masks = (
        subgroup.mask
        for subgroup in groups_of(part.benchmark, rows)
        if subgroup.name == group and subgroup.mask is not None
    )
    return rows if group == ALL or (mask := next(masks, None)) is None else rows[mask]


def side_by_side(example: Example, show: DisplayLimits, benchmark: str = "", opening: str = "") -> list[Block]:
    lines, longest = example.lines[: show.people], show.quote // 2
    named = any(line.who for line in lines)
    rows = [
        [*([cut(line.who, longest // 2)] if named else []), cut(line.base, longest), cut(line.tuned, longest)]
        for line in lines
    ]
    table = Table(f"{benchmark}-example", "", [*(["Who"] if named else []), "Base", "Tuned"], rows, quotes=True)
    return [f'{opening}"{cut(example.text, show.quote)}"', table]


def of_one_model(part: Measured, most: int, longest: int) -> list[Block]:
    """Its worst items, with a row for each answer."""
    chosen = list(itertools.islice(worst(part), most))
    named = any(line.who for example in chosen for line in example.lines)
    rows = [
        ["" if at else cut(example.text, longest), *([line.who] if named else []), cut(line.tuned, longest)]
        for example in chosen
        for at, line in enumerate(example.lines[:2])
    ]
    headers = ["Item", *(["Who"] if named else []), "Answer"]
    title = "Worst items (some may be offensive)"
    return [Table(f"{part.benchmark.name}-worst", title, headers, rows, quotes=True)] if rows else []
