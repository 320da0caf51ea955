"""The headline metrics on the page: what changed, what did not and what cannot be told, over a plot of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from biasdiff.core import Change, Estimate, Note
from biasdiff.document import Block, Bullets, Callout, Figure, Folded, Panels, Section, Tone
from biasdiff.document.forest import Row, forest, gauges
from biasdiff.results import phrasing as say
from biasdiff.results.layout import findings
from biasdiff.results.parts import Compared, Measured, Part

_KINDS = {"changed": "What changed", "unchanged": "What did not", "inconclusive": "What cannot be told"}
_OUTCOMES: dict[Tone, str] = {
    "worse": "got worse",
    "better": "got better",
    "changed": "moved in no clear direction",
    "steady": "held steady",
    "open": "cannot be told",
}
_EMPTY = {
    "changed": "No change was shown.",
    "unchanged": "Nothing was shown to hold steady.",
    "inconclusive": "Nothing.",
}


def title(parts: Sequence[Compared]) -> str:
    """The whole comparison in a line that claims no more than the verdicts do."""
    tones = Counter(findings.tone(finding) for _, finding in findings.headlines(parts))
    *others, last = [(tones[tone], words) for tone, words in _OUTCOMES.items() if tones[tone]]
    if others:
        listed = ", ".join(f"{count} {words}" for count, words in others)
        text = f"Of {tones.total()} headline metrics, {listed} and {last[0]} {last[1]}"
    else:
        text = f"All {last[0]} headline metrics {last[1]}" if last[0] > 1 else f"The headline metric {last[1]}"
    if set(tones) == {"open"}:
        text = "It cannot be told whether any headline metric changed"
    if (sides := {note.side for part in parts for note in part.notes if note.code == "collapsed"}) - {"base"}:
        return f"{text}. {'The tuned model has' if sides == {'tuned'} else 'Both models have'} collapsed"
    return text


def first_screen(parts: Sequence[Compared], notes: Sequence[Note], margin: float) -> Section:
    """Of a track, for its last checkpoint."""
    sentences = Panels([_sentences(parts, verdict) for verdict in _KINDS])
    plot = replace(_forest(parts, margin), table=findings.headline_table(parts))
    return Section("Summary", [sentences, plot, *_warnings(parts, notes)])


def headlines(parts: Sequence[Compared], margin: float) -> Section:
    """Below a comparison's answer: each total with its interval, whichever way it went."""
    sentences = Panels([_sentences(parts, verdict) for verdict in _KINDS])
    plot = replace(_forest(parts, margin), table=findings.headline_table(parts))
    return Section("Headline metrics", [plot, Folded("The same in words", [sentences], printed=True)])


def of_measurement(parts: Sequence[Measured], notes: Sequence[Note], gate: Sequence[Block] = ()) -> Section:
    rows = [_gauge(part, finding) for part, finding in findings.headlines(parts) if isinstance(finding, Estimate)]
    caption = "The dot is the value, the line its 95% interval, the stroke the ideal. Each row has its own scale."
    plot = gauges("headlines", "The headline metrics", rows, ("Value", "95% interval"), _with_baseline(caption, parts))
    return Section("Summary", [*gate, replace(plot, table=findings.headline_table(parts)), *_warnings(parts, notes)])


def _headlines(part: Compared) -> list[Change]:
    return [finding for _, finding in findings.headlines([part]) if isinstance(finding, Change)]


def _sentences(parts: Sequence[Compared], verdict: str) -> Block:
    items: list[tuple[str, str, Tone]] = []
    for part in parts:
        chosen = [change for change in _headlines(part) if change.verdict == verdict]
        # A benchmark such as perplexity is named after its metric, with which the sentence starts.
        named = verdict != "inconclusive" and [say.capitalised(change.metric) for change in chosen] == [
            part.benchmark.title
        ]
        lead = f"{part.benchmark.title}." if len(parts) > 1 and not named else ""
        if verdict == "inconclusive":
            items += [(lead, text, "open") for text in part.summary(chosen)]
        else:
            items += [(lead, part.sentence(change), findings.tone(change)) for change in chosen]
    items.sort(key=lambda item: item[2] != "worse")
    if verdict == "changed":
        items += [("Beside the headlines.", text, tone) for part in parts for text, tone in _beside(part)]
    return Bullets(items, _KINDS[verdict], empty=_EMPTY[verdict])


def _beside(part: Compared) -> Iterator[tuple[str, Tone]]:
    """Changes in the metrics that the headlines cannot be read without, such as a lean that explains a gain."""
    notes = {note.code: note.text for note in part.notes}
    for finding in findings.overall(part):
        if isinstance(finding, Change) and finding.metric.shown and finding.verdict == "changed" and finding.change:
            if finding.metric.name == "lean" and "lean" in notes:
                yield f"{notes['lean']} {notes.get('discrimination', '')}".strip(), "changed"
            else:
                yield (
                    f"In {part.benchmark.name}, {say.label(finding.metric)} {say.moved(finding)}.",
                    findings.tone(finding),
                )


def _warnings(parts: Sequence[Part], notes: Sequence[Note]) -> Iterator[Callout]:
    titles = {part.benchmark.name: f"{part.benchmark.title}." for part in parts if len(parts) > 1}
    if warnings := [(titles.get(note.benchmark, ""), note.text) for note in notes if note.warning]:
        yield Callout("† Read with care", [Bullets(warnings)])


def _with_baseline(caption: str, parts: Sequence[Part]) -> str:
    """What a score must be held against, and whether the data is the published set, belong on the first screen."""
    texts = [
        f"{note.text.rstrip('.')} ({part.benchmark.title})." if len(parts) > 1 else note.text
        for part in parts
        for note in part.notes
        if note.code == "majority-baseline"
    ]
    if stand_ins := list(
        dict.fromkeys(note.benchmark for part in parts for note in part.notes if note.code == "stand-in")
    ):
        texts.append(f"Not the published data: {', '.join(stand_ins)}.")
    return " ".join([caption, *texts])


def _forest(parts: Sequence[Compared], margin: float) -> Figure:
    changes = [(part, change) for part in parts for change in _headlines(part)]
    caption = (
        f"Lines are 95% intervals. Unchanged means that the whole line lies in the band of ±{margin:g}; "
        "changed, that it is significant after Holm's correction, which asks more than a line that misses zero. "
        "Better means nearer to the ideal."
    )
    for metric in {change.metric.name: change.metric for _, change in changes}.values():
        if metric.relative or metric.margin_scale != 1:
            point = "1%" if metric.relative else f"{metric.margin_scale:g}"
            caption += f" For {say.label(metric)}, a point is {point}."
    # A perplexity that has trebled must not squeeze the other rows into the line at zero.
    shares = [
        abs(end or 0)
        for _, change in changes
        if change.metric.share
        for end in (change.low, change.change, change.high)
    ]
    return forest(
        "changes",
        "Change in each headline metric",
        [_row(part, change) for part, change in changes],
        "Tuned minus base, in points",
        ("Base → tuned", "Change (95% interval)", "Verdict"),
        margin=margin,
        reach=max(2 * max(shares), 20) if shares else None,
        caption=_with_baseline(caption, parts),
    )


def _heading(part: Part) -> str:
    return f"† {part.benchmark.title}" if any(note.warning for note in part.notes) else part.benchmark.title


def _row(part: Compared, change: Change) -> Row:
    metric = change.metric
    value, low, high = (
        None if figure is None else figure / metric.margin_scale for figure in (change.change, change.low, change.high)
    )
    sides = " → ".join("–" if figure is None else say.figure(figure, metric) for figure in (change.base, change.tuned))
    texts = (sides, "" if value is None else findings.with_interval(change), findings.verdict(change))
    return Row(findings.named(metric, plain=True), value, low, high, findings.tone(change), texts, _heading(part))


def _gauge(part: Part, estimate: Estimate) -> Row:
    metric = estimate.metric
    far = 1.3 * max(abs(estimate.high or 0), abs(estimate.value or 0), abs(estimate.low or 0), 1)
    low, high = (end if math.isfinite(end) else math.copysign(far, end) for end in metric.bounds)
    texts = (say.figure(estimate.value, metric), f"({say.interval(estimate.low, estimate.high, metric) or 'none'})")
    label, heading = findings.named(metric, plain=True), _heading(part)
    return Row(
        label, estimate.value, estimate.low, estimate.high, "", texts, heading, mark=metric.ideal, span=(low, high)
    )
