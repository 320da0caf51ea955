"""The pieces that every result is laid out from, in every view: tables, notes, flipped items and small print."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd
from markupsafe import escape

from biasdiff.core import ALL, Change, Estimate, Metric, Note
from biasdiff.document import Bullets, Cell, Facts, Table, Tone
from biasdiff.document.forest import short
from biasdiff.results import phrasing as say
from biasdiff.results.checks import subject
from biasdiff.results.judgment import Judgment
from biasdiff.results.parts import Compared, Finding, Part

_ROW_MARKUP = 90
"""Bytes of HTML around a row's text."""


def is_main(metric: Metric) -> bool:
    """Whether it is a headline metric, or one that those cannot be read without."""
    return metric.headline or metric.shown


def overall(part: Part) -> list[Finding]:
    return [finding for finding in part.findings if finding.group == ALL]


def headlines(parts: Sequence[Part]) -> list[tuple[Part, Finding]]:
    return [(part, finding) for part in parts for finding in overall(part) if finding.metric.headline]


def tone(finding: Finding) -> Tone:
    if isinstance(finding, Estimate):
        return ""
    if finding.verdict == "changed":
        return finding.direction or "changed"
    return "steady" if finding.verdict == "unchanged" else "open"


def verdict(change: Change) -> str:
    return "undefined" if change.change is None else change.direction or change.verdict


def named(metric: Metric, plain: bool = False) -> str:
    """With its ideal, without which a change cannot be read."""
    ideal = (
        "lower is better" if metric.relative and metric.ideal == metric.bounds[0] else f"ideal {metric.ideal or 0:g}"
    )
    return (say.plain if plain else say.label)(metric) + (f" ({ideal})" if metric.ideal is not None else "")


def qualified(part: Part, metric: Metric) -> str:
    """A metric among those of other benchmarks."""
    return subject(part.benchmark.name, metric, ALL)


def with_interval(finding: Finding) -> str:
    signed = isinstance(finding, Change)
    value = say.figure(finding.change if isinstance(finding, Change) else finding.value, finding.metric, signed)
    interval = say.interval(finding.low, finding.high, finding.metric, signed)
    return f"{value} ({interval})" if interval else value


def cells(finding: Finding, reach: float = 0.0) -> dict[str, str | Cell]:
    """By the header of their column. With `reach`, in points, an interval is also drawn as a bar on that scale."""
    metric, count = finding.metric, f"{finding.n:,}"
    interval = say.interval(finding.low, finding.high, metric, signed=isinstance(finding, Change))
    if isinstance(finding, Estimate):
        return {"Value": say.figure(finding.value, metric), "95% interval": interval, "n": count}
    bar, scale = None, reach * metric.margin_scale
    if scale and finding.low is not None and finding.change is not None and finding.high is not None:
        bar = (finding.low / scale, finding.change / scale, finding.high / scale)
    p = finding.p if finding.p_adjusted is None else finding.p_adjusted
    return {
        "Base": say.figure(finding.base, metric),
        "Tuned": say.figure(finding.tuned, metric),
        "Change": say.figure(finding.change, metric, signed=True),
        "95% interval": Cell(interval, bar=bar),
        "p": "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "n": count,
        "Verdict": Cell(say.verdict(finding), tone(finding)),
    }


def table(
    name: str,
    title: str,
    chosen: Sequence[tuple[Part, Finding]],
    note: str = "",
    brief: bool = False,
    plain: bool = False,
) -> Table:
    """A row per finding. The benchmark and the group get a column where they vary; the CSV file has all of `--json`.

    A `brief` table has bars in place of p and n. It and a `plain` one label the metrics in plain words.
    """
    parts = {part.benchmark.name: part for part, _ in chosen}.values()
    reach = max(
        [
            1.0,
            *(
                abs(end or 0) / finding.metric.margin_scale
                for _, finding in chosen
                for end in (finding.low, finding.high)
            ),
        ]
    )
    rows = [
        {"Benchmark": part.benchmark.name, "Group": finding.group, "Metric": named(finding.metric, plain or brief)}
        | cells(finding, reach if brief else 0.0)
        for part, finding in chosen
    ]
    whole = all(finding.group == ALL for _, finding in chosen)
    hidden = {"Benchmark": len(parts) == 1, "Group": whole, "p": brief, "n": brief}
    headers = [header for row in rows[:1] for header in row if not hidden.get(header)]
    raw = {id(finding): row for part in parts for finding, row in zip(part.findings, part.results(), strict=True)}
    frame = pd.DataFrame([raw[id(finding)] for _, finding in chosen])
    return Table(name, title, headers, [[row[header] for header in headers] for row in rows], note, frame)


def against_base(name: str, headers: Sequence[str], models: Sequence[tuple[Sequence[str], Change]]) -> Table:
    """One metric: a row for the base, and one for each model that was compared with it.

    `headers` are those of the cells that name a model, and then that of the metric.
    """
    columns = ("Change", "95% interval", "Verdict")
    rows = [["base", *("" for _ in headers[2:]), cells(models[0][1])["Base"], "", "", ""]]
    for names, change in models:
        own = cells(change)
        rows.append([*names, own["Tuned"], *(own[column] for column in columns)])
    return Table(name, "", (*headers, *columns), rows)


def headline_table(parts: Sequence[Part], plain: bool = False) -> Table:
    holm = " p is after Holm's correction over these metrics." if isinstance(parts[0], Compared) else ""
    return table("headlines", "Headline metrics", headlines(parts), f"n counts resampling units.{holm}", plain=plain)


def shared_table(parts: Sequence[Part], judgment: Judgment | None) -> Table:
    """For a comment or a model card: the headlines, whatever else got worse, and "not tested" where that holds."""
    if judgment is None:
        return headline_table(parts, plain=True)
    worse, untested = ({check.place for check in checks} for checks in (judgment.worse, judgment.not_tested))
    places = [
        ((part.benchmark.name, finding.metric.name, finding.group), part, finding)
        for part in parts
        for finding in part.findings
    ]
    kept = [
        (place, part, finding)
        for place, part, finding in places
        if place in worse or (finding.metric.headline and finding.group == ALL)
    ]
    note = "n counts resampling units. Only headline metrics over all items have Holm's correction in p."
    whole = table("headlines", "Headline metrics", [(part, finding) for _, part, finding in kept], note, plain=True)
    rows = [
        [*row[:-1], Cell("not tested", "open")] if place in untested else row
        for (place, _, _), row in zip(kept, whole.rows, strict=True)
    ]
    return replace(whole, rows=rows)


def flips(part: Compared, most: int | None = None, room: int = 100_000, longest: int = 700) -> Table:
    """The clearest flipped items: `most` of them, as far as they fit `room` bytes, cut to `longest` characters."""
    columns = {"text": "Item", "expected": "Expected", "base": "Base", "tuned": "Tuned"}
    if not part.flips["expected"].astype(bool).any():
        del columns["expected"]
    if "went" in part.flips and part.flips["went"].astype(bool).any():
        columns["went"] = "Went"
    rows = []
    for *texts, strength in part.flips[[*columns, "strength"]][:most].itertuples(index=False):
        row = [*(short(str(text), longest) for text in texts), f"{strength:.2f}"]
        if (room := room - _ROW_MARKUP - len(escape("".join(row)).encode())) < 0:
            break
        rows.append(row)
    cut = len(rows) < len(part.flips)
    note = f"The clearest {len(rows):,} of {len(part.flips):,}. --tables saves them all." if cut else ""
    name, title = f"{part.benchmark.name}-flips", f"{part.benchmark.title}: flipped items"
    return Table(name, title, [*columns.values(), "Strength"], rows, note, part.flips, searchable=True)


def small_print(part: Part, shown: Iterable[Finding], details: bool) -> Facts:
    """What the main metrics mean, or with `details` all of them and the method; then the benchmark's known faults."""
    metrics = {finding.metric.name: finding.metric for finding in shown}.values()
    facts = [
        (say.label(metric) if details else say.plain(metric), metric.meaning)
        for metric in metrics
        if details or metric.headline or (metric.shown and not metric.ability)
    ]
    method = [(name, str(rule)) for name, rule in part.record.method.items() if details]
    return Facts([*facts, *method, ("Limits", say.fault(part.benchmark, part.record))], small=True)


def note_list(notes: Iterable[Note], details: bool = True, sentences: Iterable[str] = ()) -> list[Bullets]:
    """Warnings, `sentences`, then the other notes, of which some need `details`. Empty if there are none."""
    kept = [note for note in notes if details or not note.code.startswith(("words", "detail"))]
    warnings: list[tuple[str, str, Tone]] = [("", note.text, "warning") for note in kept if note.warning]
    items: list[str | tuple[str, str, Tone]] = [
        *warnings,
        *sentences,
        *(note.text for note in kept if not note.warning),
    ]
    return [Bullets(items)] if items else []
