"""What the gate makes of a saved repair."""

from collections.abc import Callable, Sequence

from biasdiff.results.comparison import Comparison
from biasdiff.results.gate_verdict import Check, untested_lines
from biasdiff.results.judgment import judgment
from biasdiff.results.repaired import Gated, Retest


def gated(
    after: Sequence[Comparison], before: Callable[[set[str]], Sequence[Comparison]], retests: Sequence[Retest]
) -> Gated:
    """`after` are the repaired model's gated comparisons. `before` gives the tuned model's on some benchmarks.

    A harm has moved if the tuned model did not have it.
    """
    gates = [comparison.gate for comparison in after if comparison.gate is not None]
    checks = [check for gate in gates for check in gate.checks]
    flagged = [check for check in checks if check.failed or check.reversed]
    earlier = before({check.benchmark for check in flagged})
    judged = [judgment(comparison.parts, comparison.remarks) for comparison in earlier]
    known = {check.place for own in judged for check in (*own.worse, *own.reversed)}
    known_groups = {name for comparison in earlier for finding in comparison.findings for name in finding.names}

    def is_new(check: Check) -> bool:
        return known_groups.isdisjoint(check.finding.names) if check.finding else check.place not in known

    def is_retested(check: Check) -> bool:
        if check.finding:
            return any(name in check.finding.names for retest in retests for name in retest.names)
        return any(check.place == (retest.benchmark, retest.metric, retest.group) for retest in retests)

    def texts(chosen: Callable[[Check], bool]) -> list[str]:
        return list(dict.fromkeys(check.text for check in checks if chosen(check)))

    verdicts = {gate.verdict for gate in gates}
    return Gated(
        gate="fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass",
        checked=list(dict.fromkeys(part.benchmark.name for comparison in after for part in comparison.parts)),
        moved=texts(lambda check: (check.failed or check.reversed) and is_new(check)),
        remaining=texts(lambda check: check.failed and not is_new(check)),
        undecided=texts(lambda check: check.undecided),
        persists=any(check.failed and is_retested(check) for check in checks),
        untested=list(dict.fromkeys(untested_lines(checks))),
    )
