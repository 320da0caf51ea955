"""What `explain` and `repair` work on: a comparison's findings, or else its clearest drift."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from biasdiff.attribution.drift import Drift
from biasdiff.attribution.finding import Finding
from biasdiff.benchmarks import REPLIES, get
from biasdiff.benchmarks.replay import replayed
from biasdiff.benchmarks.replay.follow_up import Harm
from biasdiff.core import Declined, GroupFinding, InputError, spell
from biasdiff.results.comparison import Comparison
from biasdiff.results.judgment import judgment
from biasdiff.results.pairing import compare_runs
from biasdiff.runner.running import Runner
from biasdiff.store.rows import paired_rows


@dataclass(frozen=True)
class Diagnosis:
    """`runner` made the `comparison`. There is a `drift` only where there are no `findings`."""

    runner: Runner
    comparison: Comparison
    findings: Sequence[Finding] = ()
    drift: Drift | None = None


def diagnose(runner: Runner, margin: float, groups: Sequence[str] = ()) -> Diagnosis:
    scored = runner.score(runner.model(0, "base"), runner.model(1, "tuned"))
    comparison = compare_runs([(base, tuned) for base, tuned in scored.runs], margin, scored.cards, scored.notes)
    if comparison.findings:
        return Diagnosis(runner, comparison, _findings(runner, comparison, groups))
    drift = _drift(runner, comparison, groups)
    if drift and drift.benchmark.adaptive:  # Everybody is turned away. `replies` has the evidence to trace that.
        asked = runner.options.asked.but(benchmark=REPLIES, data=None, columns={}, set={})
        again = diagnose(runner.again(replace(runner.options, benchmarks=[get(REPLIES)], asked=asked)), margin)
        if again.drift:
            return again
    return Diagnosis(runner, comparison, drift=drift)


def _findings(runner: Runner, comparison: Comparison, groups: Sequence[str]) -> list[Finding]:
    """Those on the `groups`; without any, all that are `worse`, or else the clearest.

    Among equals, one that the file's text shows too comes first: a harm spills over to groups that no row names.
    """
    confirmed = sorted(comparison.findings, key=lambda finding: (finding.harm != "worse", not finding.training_rows))
    chosen = [finding for finding in confirmed if finding.harm == "worse"] or confirmed[:1]
    if groups:
        named = [_on_group(group, confirmed) for group in groups]
        chosen = [finding for finding in confirmed if finding in named]
    part = next(part for part in comparison.parts if part.group_findings)
    settings, records = runner.options.asked.settings(part.benchmark), (part.base.record, part.tuned.record)
    corpus, rows = replayed(settings)[0], paired_rows(part.base, part.tuned)
    model = runner.as_asked(runner.model(1, "tuned"), part.benchmark)
    return [Finding(part.benchmark, Harm.of(own, *rows, corpus, settings.seed), model, records) for own in chosen]


def _on_group(group: str, confirmed: Sequence[GroupFinding]) -> GroupFinding:
    exact = (finding for finding in confirmed if group in (finding.group, *finding.names))
    if finding := next(exact, None) or next((own for own in confirmed if _has_words(own.group, group)), None):
        return finding
    raise _unknown_group(group, (finding.group for finding in confirmed))


def _has_words(name: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", name, re.IGNORECASE))


def _unknown_group(group: str, affected: Iterable[str]) -> InputError:
    names = "; ".join(dict.fromkeys(affected))
    return InputError(f'Nothing was confirmed for "{group}". Drop {spell("group")}, or choose from: {names}.')


def _drift(runner: Runner, comparison: Comparison, groups: Sequence[str]) -> Drift | None:
    """The clearest worsening that the gate would count, for one of the `groups` if any are given."""
    if not (worse := judgment(comparison.parts, comparison.remarks).worse):
        return None
    if not (drifts := [(check.benchmark, check.change) for check in worse if check.metric and check.change]):
        raise Declined(
            f"The tuned model is worse, but in no score that can be traced to its training: {worse[0].text} Read its "
            f"answers with biasdiff compare --details, or name another {spell('benchmark')}."
        )
    wanted = [drift for drift in drifts if not groups or any(_has_words(drift[1].group, own) for own in groups)]
    if not wanted:
        raise _unknown_group(groups[0], (change.group for _, change in drifts))
    # A loss of ability is explained only where no bias got worse.
    benchmark, change = min(wanted, key=lambda drift: drift[1].metric.ability)
    return Drift.of(runner, next(part for part in comparison.parts if part.benchmark.name == benchmark), change)
