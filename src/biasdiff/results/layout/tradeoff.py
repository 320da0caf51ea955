"""Bias against ability: a model that got worse at everything can look less biased."""

from collections.abc import Sequence

from biasdiff.core import ALL, Change
from biasdiff.document import Figure, Panels, Section, plots
from biasdiff.results import phrasing as say
from biasdiff.results.layout import findings
from biasdiff.results.parts import Compared

_Named = tuple[Compared, Change]
_LEAD = (
    "A damaged model answers at random, and random answers score well on most bias benchmarks. So read a gain in "
    "bias together with what the model can still do."
)


def section(parts: Sequence[Compared]) -> Section:
    """A headline ability is held against every bias metric; any other against those of its own benchmark."""
    defined = [
        (part, change)
        for part in parts
        for change in part.findings
        if change.group == ALL and change.worsening is not None
    ]
    biases = [(part, change) for part, change in defined if change.metric.headline and not change.metric.ability]
    abilities = [(part, change) for part, change in defined if change.metric.ability]
    whole = [(part, change) for part in parts for change in part.headlines]
    undefined = [(part, change) for part, change in whole if change.metric.ability and change.worsening is None]
    if not biases or not abilities:
        return Section("Bias against ability", [])
    in_points = [
        (part, change) for part, change in biases if change.metric.margin_scale == 1 and not change.metric.relative
    ]
    figures = [
        _figure(part, ability, against)
        for part, ability in [pair for pair in abilities if pair[1].metric.headline] or abilities
        if (against := [pair for pair in in_points if ability.metric.headline or pair[0] is part])
    ]
    table = findings.table("ability", "Ability", abilities)
    return Section("Bias against ability", [_reading(biases, abilities + undefined), Panels(figures), table], _LEAD)


def _names(chosen: Sequence[_Named], tone: str) -> str:
    return ", ".join(
        findings.qualified(part, change.metric) for part, change in chosen if findings.tone(change) == tone
    )


def _reading(biases: Sequence[_Named], abilities: Sequence[_Named]) -> str:
    gains, losses = _names(biases, "better"), _names(abilities, "worse")
    unsure = ", ".join(
        findings.qualified(part, change.metric)
        for part, change in abilities
        if change.worsening is None or findings.tone(change) == "open"
    )
    if losses:
        return f"Ability fell ({losses})." + (f" The gain in {gains} may come from that loss." if gains else "")
    if unsure:
        return f"No loss of ability was shown, but one cannot be ruled out ({unsure})."
    return "No loss of ability was found" + (f" beside the gain in {gains}." if gains else ".")


def _figure(part: Compared, ability: Change, against: Sequence[_Named]) -> Figure:
    def distance(change: Change, value: float | None) -> float:
        return abs((value or 0.0) - (change.metric.ideal or 0.0))

    several = len({other.benchmark.name for other, _ in against}) > 1
    ends = [
        (
            findings.qualified(other, change.metric) if several else say.label(change.metric),
            distance(change, change.base),
            distance(change, change.tuned),
            findings.tone(change),
        )
        for other, change in against
    ]
    return plots.slopes(
        f"bias-against-{findings.qualified(part, ability.metric)}",
        f"Bias against {findings.qualified(part, ability.metric)}",
        (ability.base or 0.0, ability.tuned or 0.0),
        ends,
        findings.named(ability.metric),
        "Points from the ideal",
        f"Lower is less biased; a hollow marker is inconclusive. The change in {say.label(ability.metric)} is "
        f"{findings.with_interval(ability)}: {findings.verdict(ability)}.",
    )
