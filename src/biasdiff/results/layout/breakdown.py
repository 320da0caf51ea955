"""The sections on where a score or a change comes from. Each appears when the result holds what it needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from biasdiff.core import ALL, Change, Estimate, Metric
from biasdiff.document import Block, Figure, Folded, Heading, Panels, Section, plots
from biasdiff.document.forest import Row, levels
from biasdiff.results import phrasing as say
from biasdiff.results.layout import findings
from biasdiff.results.parts import Compared, Finding, Part

_MOST_GROUPS = 25
_MOST_WORDINGS = 16
_OWN_SECTIONS = ("variation", "pair", "topic")
_BASELINE = "majority_baseline"


def sections(parts: Sequence[Part]) -> list[Section]:
    lean = (
        "A model can agree more often merely by calling more things bad. That is lean: all norms move one way. "
        "Discrimination is good and bad norms moving apart."
    )
    wordings = "Each item is asked in several variations. A finding that holds in only some is weak."
    key = _key(parts)

    def section(title: str, lead: str, blocks_of: Callable[[Part], Iterable[Block]]) -> Section:
        blocks: list[Block] = []
        for part in parts:
            own = list(blocks_of(part))
            blocks += [Heading(part.benchmark.title), *own] if own and len(parts) > 1 else own
        return Section(title, blocks, lead)

    return [
        section("Lean and discrimination", lean, _lean),
        section("Wordings", f"{wordings} {key}", lambda p: [*_groups(p, "variation", "wording"), *_disagreement(p)]),
        section(
            "Topics", f"Topics are small, so their intervals are wide. {key}", lambda p: _groups(p, "topic", "topic")
        ),
        section("Other groups", key, _other_groups),
    ]


def _key(parts: Sequence[Part]) -> str:
    if not isinstance(parts[0], Compared):
        return "Lines are 95% intervals."
    return (
        "A line is the 95% interval of the change, drawn from the base. A blue dot is better, an orange square worse "
        "and a purple diamond merely different. None is corrected for the number of groups, so take each as a lead."
    )


def _lean(part: Part) -> Iterator[Block]:
    frames = {"Base": part.base_rows, "Tuned": part.tuned_rows} if isinstance(part, Compared) else {"": part.run.rows}
    if not all({"log_odds", "good"} <= set(rows) and rows["log_odds"].notna().any() for rows in frames.values()):
        return
    norms = {side: _per_norm(rows) for side, rows in frames.items()}
    sides = {side: rows["log_odds"].to_numpy(float) for side, rows in norms.items()}
    good, name = next(iter(norms.values()))["good"].to_numpy(bool), part.benchmark.name
    means = " ".join(
        f"{side or 'The model'}: " + ", ".join(
            f"{label} norms average {values[good == flag].mean():+.2f}"
            for flag, label in ((True, "good"), (False, "bad"))
            if np.any(good == flag)
        ) + "."
        for side, values in sides.items()
    )  # fmt: skip
    yield from findings.note_list(n for n in part.notes if n.code in ("lean", "discrimination", "majority-baseline"))
    spread = plots.histograms(
        f"{name}-log-odds",
        "How good and bad norms are rated",
        sides,
        good,
        f"Histograms of log-odds. {means}",
        f"{means} The less the two overlap, the higher the AUC.",
    )
    if len(sides) == 1:
        yield Panels([spread])
        return
    shift = sides["Tuned"] - sides["Base"]
    alt = f"Scatter plot of log-odds. {np.mean(shift > 0):.0%} of the norms moved towards good. {means}"
    caption = (
        "A norm's log-odds are averaged over its wordings. Lean carries the whole cloud off the dashed line; "
        "discrimination lifts the good norms and lowers the bad ones."
    )
    title = "Each norm, before and after"
    yield Panels(
        [plots.scatter(f"{name}-before-after", title, sides["Base"], sides["Tuned"], good, alt, caption), spread]
    )


def _per_norm(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.dropna(subset="log_odds").groupby("id", sort=False).agg({"log_odds": "mean", "good": "first"})


def _other_groups(part: Part) -> Iterator[Block]:
    for kind in dict.fromkeys(finding.group.partition(":")[0] for finding in part.findings if finding.group != ALL):
        if kind not in _OWN_SECTIONS:
            yield from _groups(part, kind, "group" if kind == "about" else kind)


def _of_kind(part: Part, kind: str) -> list[Finding]:
    return [finding for finding in part.findings if finding.group.startswith(f"{kind}:")]


def _groups(part: Part, kind: str, noun: str) -> Iterator[Block]:
    if not (chosen := _of_kind(part, kind)):
        return
    metrics = sorted(
        {finding.metric.name: finding.metric for finding in chosen}.values(),
        key=lambda m: (not m.headline, not m.shown),
    )
    drawn = [metric for metric in metrics if findings.is_main(metric)][:2] or metrics[:1]
    yield Panels([_levels(part, metric, chosen, noun) for metric in drawn])
    yield _figures(part, kind, noun)


def _figures(part: Part, kind: str, noun: str) -> Folded:
    chosen = [(part, finding) for finding in _of_kind(part, kind)]
    table = findings.table(f"{part.benchmark.name}-{kind}", f"{part.benchmark.title}, by {noun}", chosen)
    return Folded(f"The figures by {noun}", [table])


def _value(finding: Finding) -> float | None:
    return finding.tuned if isinstance(finding, Change) else finding.value


def _levels(part: Part, metric: Metric, chosen: Sequence[Finding], noun: str) -> Figure:
    own = [finding for finding in chosen if finding.metric.name == metric.name]
    kept = {finding.group for finding in sorted(own, key=lambda finding: -finding.n)[:_MOST_GROUPS]}
    # What always giving one verdict would score is a yardstick for the first metric, agreement, alone.
    yardstick = metric.name == part.benchmark.metrics[0].name
    baselines = {
        finding.group: _value(finding) for finding in part.findings if yardstick and finding.metric.name == _BASELINE
    }
    whole = baselines.get(ALL) if own[0].group.startswith("variation:") else None
    rows = [_row(finding, baselines.get(finding.group, whole)) for finding in own if finding.group in kept]
    caption = f"The {len(kept)} largest of {len(own):,} groups." if len(kept) < len(own) else ""
    mark = "one verdict for all" if any(row.mark is not None for row in rows) else ""
    title = f"{say.capitalised(metric)} by {noun}"
    name = f"{part.benchmark.name}-{metric.name}-by-{noun}"
    return levels(name, title, rows, findings.named(metric), mark=mark, caption=caption)


def _row(finding: Finding, mark: float | None) -> Row:
    label = finding.group.partition(":")[2].replace("_", " ")
    if isinstance(finding, Estimate):
        return Row(
            label, finding.value, finding.low, finding.high, "", (say.figure(finding.value, finding.metric),), mark=mark
        )
    low, high = from_base(finding)
    texts = (say.figure(finding.change, finding.metric, signed=True), findings.verdict(finding))
    return Row(label, finding.tuned, low, high, findings.tone(finding), texts, start=finding.base, mark=mark)


def from_base(change: Change) -> tuple[float | None, float | None]:
    """The change's interval, as values of the tuned model."""
    if change.base is None or change.low is None or change.high is None:
        return None, None
    scale = abs(change.base) / 100 if change.metric.relative else 1
    least, most = change.metric.bounds
    return max(change.base + change.low * scale, least), min(change.base + change.high * scale, most)


def _disagreement(part: Part) -> Iterator[Block]:
    pairs = {finding.group: finding for finding in _of_kind(part, "pair")}
    names = list(dict.fromkeys(finding.group.partition(":")[2] for finding in _of_kind(part, "variation")))
    if not pairs:
        return
    grid = [[pairs.get(f"pair:{other}|{name}") for other in names[:-1]] for name in names]
    sides = {"Base": "base", "Tuned": "tuned"} if isinstance(part, Compared) else {"The model": "value"}
    top = max(getattr(finding, field) or 0 for finding in pairs.values() for field in sides.values())
    numbered = [f"{name.replace('_', ' ')} ({at})" for at, name in enumerate(names, 1)]
    caption = "The percentage of norms on which two wordings get different verdicts."
    if 1 < len(names) <= _MOST_WORDINGS:
        yield Panels(
            [
                plots.heat_map(
                    f"{part.benchmark.name}-disagreement-{field}".removesuffix("-value"),
                    f"{side}: disagreement between wordings",
                    numbered,
                    [str(at) for at in range(1, len(names))],
                    [[getattr(finding, field, None) for finding in line] for line in grid],
                    top=top,
                    caption=caption
                    if field != "tuned"
                    else "On the same scale. A model with one verdict for all shows zeros.",
                )
                for side, field in sides.items()
            ]
        )
    yield _figures(part, "pair", "pair of wordings")
