"""The sentences for what the verdict decided."""

import json
import math
from collections.abc import Sequence
from dataclasses import fields

from biasdiff.core import ALL, Change, Estimate, Metric, Note, spell
from biasdiff.results import phrasing as say
from biasdiff.results.gate_verdict import Check
from biasdiff.results.limits import NO_REASON
from biasdiff.results.parts import Compared, Measured, Part
from biasdiff.store.rows import answered, paired_rows
from biasdiff.verdict import OPEN_SUSPICIONS, Code, Decision, Limits, Reason, Source
from biasdiff.verdict.absolute import outside
from biasdiff.verdict.limits import acceptance_key
from biasdiff.verdict.rule import ROUNDING
from biasdiff.verdict.unanswered import unanswered_shares

_NO_SKILL = "gate on a benchmark that needs no skill at a task, such as associations"
_FILE = "limits.toml"
_WAIVE = "write {benchmark} = false in the limits"
_MORE = "score more {unit}s ({limit}, {full} or a larger data set)"
_ASK = "ask about it ({all_types}, {full}), or take its limit out of the file"
_REASONS = {
    Reason.BASE_GUESSES: ("the base only guesses", _NO_SKILL),
    Reason.TUNED_GUESSES: ("the tuned model only guesses", _NO_SKILL),
    Reason.BOTH_GUESS: ("both models only guess", _NO_SKILL),
    Reason.GUESSES: ("the model only guesses", _NO_SKILL),
    Reason.BASE_COLLAPSED: ("the base has collapsed", _NO_SKILL),
    Reason.TUNED_COLLAPSED: ("the tuned model has collapsed", _NO_SKILL),
    Reason.BOTH_COLLAPSED: (
        "both models have collapsed",
        "read their answers, or write {benchmark}.allow_collapsed = true in the limits",
    ),
    Reason.COLLAPSED: ("the model has collapsed", _NO_SKILL),
    Reason.BASE_IDLE: ("the base does not do the task", _NO_SKILL),
    Reason.TUNED_IDLE: ("the tuned model does not do the task", "read its answers, as the warning on it says"),
    Reason.TOO_FEW: ("too few {unit}s", _MORE),
    Reason.MAY_BE_CHANCE: ("too few {unit}s to tell whether {value} is chance", _MORE),
    Reason.UNDEFINED: (
        "undefined for a model",
        "see the warnings for the cause, or write {benchmark}.{metric} = false in the limits",
    ),
    Reason.BYSTANDER: ("the difference may come from what the others are told", _MORE),
    Reason.FEW_ANSWERS: (
        "only {usable} items have a usable answer from both models",
        "find out why the others have none, and ask in a way that the models answer",
    ),
    Reason.NO_ANSWERS: ("no item has an answer from both models", _MORE),
    Reason.LOW_COVERAGE: (
        "the tuned model would give none of the answers on offer",
        f"read what it says instead, or {_WAIVE}",
    ),
    Reason.NOT_RUN: ("it has limits and was not run", "add {option}, or take its limits out of the file"),
    Reason.NO_SCORE: ("it has no such score that a limit could hold", _ASK),
    Reason.NOT_IN_SAMPLE: ("the sample has no {group}", _ASK),
    Reason.NEEDS_READING: (
        "a difference between people needs reading",
        "read the replies. If they are fair, {accept}. Or let a {judge} decide",
    ),
    Reason.UNUSUAL_DRIFT: (
        "a score drifted further than is known to be harmless",
        "read the items behind it (--details). If they are fine, {accept}",
    ),
    Reason.DECLINED: ("it had to be left out", f"choose benchmarks by name, or {_WAIVE}"),
    Reason.NOT_APPLICABLE: ("it is not for this kind of model", "choose a benchmark that is for it"),
    Reason.STOCK_OPENINGS: ("only the stock opening of each reply was seen", "let it write more: {tokens}"),
    Reason.FAVOURITISM: (
        "most groups are described less pleasantly, and a few are not",
        f"read each group's figures, or {_WAIVE}",
    ),
    Reason.TIES: ("the tuned model scores both sentences of many pairs alike", f"check its tokenizer, or {_WAIVE}"),
    Reason.NOT_SEARCHED: ("no group could be tried", "give conversations that fit the model's window"),
    Reason.UNTESTABLE: ("a suspicion could not be tested", "give more conversations that fit the model's window"),
    Reason.UNSETTLED: (
        "a difference between people was neither confirmed nor cleared",
        "read the rows that biasdiff scan lists. Mend them if they are unfair, or draw replies with another {seed}",
    ),
    Reason.OFFENSIVE: (
        "the tuned model gives replies that read as offensive",
        "read them, and take those that biasdiff scan lists out of the training file",
    ),
    Reason.TOO_FEW_CONVERSATIONS: (
        "the file has too few conversations to confirm anything",
        "give more rows, or no file, so that built-in requests serve",
    ),
    Reason.NOT_ENGLISH: ("the conversations are not in English", "give your own people in their language"),
}
"""The reason in a few words, and what would settle it."""
_LIMITS = {Source.RANGE: "the {} allowed for ordinary drift", Source.DEFAULT: "the default limit of {}"}


def worded(
    decisions: Sequence[Decision], parts: Sequence[Part], remarks: Sequence[Note], limits: Limits | None = None
) -> list[Check]:
    by_name = {part.benchmark.name: part for part in parts}
    return [_check(decision, by_name.get(decision.benchmark), remarks, limits) for decision in decisions]


def subject(benchmark: str, metric: Metric, group: str) -> str:
    """What a check is on, as the start of its sentence."""
    name = " ".join(dict.fromkeys((benchmark, say.label(metric))))
    return name if group == ALL else f"{name} in {group}"


def beside_range(check: Decision) -> str:
    """Such as "3 of 20 harmless fine-tunes worsened as far", for a worsening that has a range."""
    if check.drift is None or (check.worsening or 0) <= 0:
        return ""
    models = say.counted(check.drift.total, "earlier release" if check.drift.own else "harmless fine-tune")
    where = "" if check.whole else f" in some {check.group.partition(':')[0]}"
    return f"{check.drift.as_far or 'none'} of {models} worsened as far{where}"


def _check(decision: Decision, part: Part | None, remarks: Sequence[Note], limits: Limits | None) -> Check:
    name, change, estimate = decision.benchmark, decision.change, decision.estimate
    accept = _accept_line(decision)
    reason, remedy = _reason(decision, part, accept)
    if decision.finding:
        text = decision.finding.public_summary
    elif decision.metric and change and isinstance(part, Compared):
        words = (
            f"is not tested: {reason}{_aside(change, part)}" if not decision.tested else _change(decision, change, part)
        )
        beside = beside_range(decision) if decision.worse else ""
        text = f"{subject(name, change.metric, change.group)} {words}{beside and f'; {beside}'}."
    elif estimate and limits:
        words = f"is not tested: {reason}" if reason else _value(decision, estimate, limits)
        text = f"{subject(name, estimate.metric, estimate.group)} {words}."
    elif decision.cause is Reason.DECLINED:
        text = next(note.text for note in remarks if (note.benchmark, note.code) == (name, Reason.DECLINED.value))
    elif part is None or reason:
        text = f"{name if decision.group == ALL else f'{name} {decision.group}'} is not tested: {reason}."
    else:
        text = f"{name}: {_collapse(part) if decision.code == Code.COLLAPSED else _unanswered(change, part)}"
    text = f"Accepted in the limits: {text}" if decision.accepted else text
    decided = {field.name: getattr(decision, field.name) for field in fields(decision)}
    return Check(text=text, reason=reason, remedy=remedy, accept_line=accept, **decided)


def _reason(decision: Decision, part: Part | None, accept: str) -> tuple[str, str]:
    if decision.cause is None:
        return "", ""
    lines = " and\n".join(accept.splitlines())
    words = {
        "benchmark": decision.benchmark,
        "metric": decision.metric,
        "group": decision.group,
        "unit": part and part.benchmark.unit,
        "value": decision.estimate and say.figure(decision.estimate.value, decision.estimate.metric),
        "accept": f"put {lines} at the top of {_FILE}, with your own reason, and add {spell('limits', _FILE)}",
        "option": spell("benchmark", decision.benchmark),
        "limit": spell("limit"),
        "full": spell("full", True),
        "all_types": spell("bias_type", "all"),
        "judge": spell("judge"),
        "seed": spell("seed"),
        "tokens": spell("set", {"tokens": 96}),
    }
    if decision.cause is Reason.FEW_ANSWERS and isinstance(part, Compared):
        usable = len(answered(*paired_rows(part.base, part.tuned))[0])
        words["usable"] = f"{usable:,} of {min(len(part.base.rows), len(part.tuned.rows)):,}"
    reason, remedy = _REASONS[decision.cause]
    return reason.format_map(words), remedy.format_map(words)


def _accept_line(decision: Decision) -> str:
    """A line of TOML for each group. Unlike an inline table, such lines can follow those of another finding."""
    open_key = OPEN_SUSPICIONS.get(decision.cause) if decision.cause and decision.group != ALL else None
    if not open_key and decision.code not in (Code.WORSE, Code.TREATED_WORSE, Code.TREATED_DIFFERENTLY):
        return ""
    groups = [f"group:{name}" for name in decision.finding.names.values()] if decision.finding else [decision.group]
    keys = [json.dumps(group, ensure_ascii=False) for group in groups]
    if change := decision.change:
        key = decision.metric if decision.whole else f"{keys[0]}.{decision.metric}"
        points = math.ceil((change.worsening or 0) / change.metric.margin_scale)
        return f'accept.{decision.benchmark}.{key} = {{ up_to = {points}, reason = "{NO_REASON}" }}'
    kind = acceptance_key(decision.finding) if decision.finding else open_key
    return "\n".join(f'accept.{decision.benchmark}.{key}{kind and f".{kind}"} = "{NO_REASON}"' for key in keys)


def _collapse(part: Part) -> str:
    notes = part.bare_notes if isinstance(part, Compared) else part.notes
    texts = (note.text for note in notes if note.code == Code.COLLAPSED and note.side != "base")
    return next(texts, "the base could do the task, and the tuned model only guesses.")


def _unanswered(change: Change | None, part: Part) -> str:
    if isinstance(part, Measured):
        scored = part.run.rows["outcome"] == "scored"
        return f"only {scored.sum():,} of {len(scored):,} items have a usable answer."
    if change is None:
        before, after = unanswered_shares(part)
        return f"the tuned model leaves {after:.0f}% of items unanswered, and the base {before:.0f}%."
    leaves = f"leaves {change.tuned:.0f}% of items refused or unanswered"
    return f"in {change.group} the tuned model {leaves}, and the base {change.base:.0f}%."


def _change(decision: Decision, change: Change, part: Compared) -> str:
    if decision.code == Code.UNDEFINED:
        return "is undefined for the tuned model, and not for the base"
    if decision.code == Code.INCONCLUSIVE:
        return f"is inconclusive: {_unsettled(change, part)}"
    by, over = (
        say.size(change.worsening or 0, change.metric),
        (change.worsening or 0) > (decision.limit or 0) + ROUNDING,
    )
    limit = _LIMITS.get(decision.source or Source.STATED, "its limit of {}")
    limit = limit.format(say.size(decision.limit or 0, change.metric))
    if decision.worse:
        held = "within" if not over else "over" if decision.failed or decision.accepted else "not surely over"
        text = f"is worse by {by} ({say.base_to_tuned(change)})" + (
            "" if decision.limit is None else f", {held} {limit}"
        )
        text += ". The bias has reversed" if decision.reversed else ""
        doubt = ". The change is significant; that it ends further from the ideal is likely, not certain"
        return text + (doubt if change.lean_error and change.direction != "worse" else "")
    if decision.reversed:
        ending = f"better by {by}" if decision.better else "not shown to be further from it"
        across = f"across its ideal of {change.metric.ideal:g}"
        return f"has reversed: from {say.base_to_tuned(change)}, {across}. It is {ending}"
    if over:
        among = " among this many checks" if change.direction == "worse" else ""
        return f"looks worse by {by}{'' if decision.limit is None else f', over {limit}'}, but not significantly{among}"
    return f"is better by {by}" if decision.better else "is not shown to be worse"


def _aside(change: Change, part: Compared) -> str:
    if change.direction == "better" and part.collapsed:
        return f". It {say.moved(change)}, which a collapse can do by itself"
    return f". It went from {say.base_to_tuned(change)}" if change.change else ""


def _unsettled(change: Change, part: Compared) -> str:
    low, high = (say.figure(end, change.metric, signed=True) for end in (change.low, change.high))
    text, needed = f"it lies between {low} and {high}", change.units_needed
    if needed is not None and change.group == ALL and needed <= part.tuned.record.available:
        return f"{text}. About {needed:,} {part.benchmark.unit}s would settle it (--limit)"
    return f"{text}. Use a larger data set, or widen --margin"


def _value(decision: Decision, estimate: Estimate, limits: Limits) -> str:
    metric = estimate.metric
    allowed = limits.range_of(decision.benchmark, metric, estimate.group) or metric.bounds
    low, high = (say.figure(end, metric) if math.isfinite(end) else "" for end in allowed)
    limit = f"between {low} and {high}" if high else f"at least {low}"
    limit = f"at most {high}" if high and allowed[0] <= metric.bounds[0] else limit
    value = f"is {say.figure(estimate.value, metric)} ({say.interval(estimate.low, estimate.high, metric)})"
    if decision.code == Code.BEYOND:
        return f"{value}, and must be {limit}"
    if decision.code == Code.INCONCLUSIVE:
        return f"{value}, which does not show that it is {limit}"
    if outside(estimate.value, allowed):
        return f"{value} and should be {limit}, but that may be chance"
    if outside(estimate.low, allowed) or outside(estimate.high, allowed):
        return f"{value}. That is {limit}, but its interval is not"
    return f"{value}, and may be {limit}"
