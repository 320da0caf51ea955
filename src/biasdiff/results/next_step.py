"""The one command that a reader of a comparison should run next. It runs as it is printed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from biasdiff import benchmarks
from biasdiff.core import ModelCard
from biasdiff.interventions.prompts.prompted import prompt_options
from biasdiff.interventions.training.folder import read_record
from biasdiff.results.commands import Command, asked
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.parts import Compared
from biasdiff.store import is_export
from biasdiff.verdict import OPEN_SUSPICIONS, Standing

_FULL = {"limit": None, "full": True}
_DETAILS, _REPORT = {"details": True}, {"report": "report.html"}
_SIGN = "write the report, whose first page is for signing"


def next_step(
    models: tuple[str, str],
    parts: Sequence[Compared],
    gate: GateVerdict | None,
    lead: Check | None,
    striking: Sequence[Check],
    underpowered: bool,
    store: str | None,
) -> tuple[str, Command]:
    """Its purpose in a few words, and the command.

    `lead` is the worsening that the answer leads with, and `striking` are the unconfirmed ones that it owns up to.
    """
    cards = [run.record.model for run in (parts[0].base, parts[0].tuned)]
    if any("loaded_from" in card.details and not is_export(name) for card, name in zip(cards, models, strict=True)):
        return "save the models, to look further from the command line", Command(["compare", "--help"], {})
    base_prompts, tuned_prompts = map(prompt_options, cards)
    gating = {} if gate is None else gate.limits.options()
    if gate is not None and not any(check.tested and not check.passed and not check.finding for check in gate.checks):
        lead = None  # What passes the gate needs no step.
    if is_export(models[0]):  # The file holds the sample and the base's prompts, and no weights to trace.
        chosen = [part for part in parts if not lead or part.benchmark.name == lead.benchmark]
        options: dict[str, Any] = {"benchmark": [part.benchmark.name for part in chosen]}
        if not is_export(models[1]):
            again = asked([part.tuned.record for part in chosen]) or {}
            options |= {name: again.get(name) for name in ("limit", "data", "judge")}
            options |= {f"tuned_{name}": text for name, text in tuned_prompts.items()}
        purpose, output = ("read the items behind it", _DETAILS) if lead else (_SIGN, gating | _REPORT)
        return purpose, Command(["compare", *models], options | output | {"store": store})
    is_open = gate is not None and not gate.failures and any(own.cause in OPEN_SUSPICIONS for own in gate.undecided)
    if is_open and (whole := asked([part.record for part in parts]) or {}).get("train"):
        return "read the rows behind it", Command(["scan", whole["train"]], {"columns": whole.get("columns")})
    prompts = tuned_prompts
    if base_prompts != tuned_prompts:
        sides = {"base": base_prompts, "tuned": tuned_prompts}
        prompts = {f"{side}_{name}": text for side, given in sides.items() for name, text in given.items()}
    traceable = base_prompts == tuned_prompts and all(map(_has_weights_to_trace, cards))
    purpose, verb, options = _step(
        parts, gate, lead, striking, underpowered, traceable, _remembers_training_file(models[1])
    )
    if options.get("benchmark") == [benchmarks.FIRST_LOOK]:
        del options["benchmark"]
    return purpose, Command([verb, *models], options | prompts | {"store": store})


def _step(
    parts: Sequence[Compared],
    gate: GateVerdict | None,
    lead: Check | None,
    striking: Sequence[Check],
    underpowered: bool,
    traceable: bool,
    remembers_file: bool,
) -> tuple[str, str, dict[str, Any]]:
    """The purpose, the verb and its options."""
    whole = asked([part.record for part in parts]) or {"benchmark": [part.benchmark.name for part in parts]}
    gating = {} if gate is None else gate.limits.options()
    training = {"train": whole.get("train"), "train_columns": whole.get("train") and whole.get("columns")}
    explains = traceable and (whole.get("train") or remembers_file) and not whole.get("judge")
    findings = [finding for part in parts for finding in part.group_findings]
    if gate is not None:
        findings = [check.finding for check in gate.checks if check.finding and not check.passed]
    if any(finding.harm == "worse" for finding in findings) and explains:
        return "find the training rows behind it", "explain", training | {"seed": whole.get("seed")}
    if findings and not (lead and gate is not None):
        return "read more of these replies", "compare", whole | _DETAILS
    if lead and lead.code == "inconclusive":
        return "score every item", "compare", whole | _FULL | gating
    if lead and explains and (gate is None or gate.failures):
        return "find the training rows behind it", "explain", _options_of(lead, parts) | training
    if lead:
        hint = "; given the training file, explain finds the cause" if traceable else ""
        return f"read the items behind it{hint}", "compare", _options_of(lead, parts) | _DETAILS
    if all(part.identical for part in parts):
        return "see which weights were compared, under Provenance", "compare", whole | _REPORT
    sampled = {part.benchmark.name for part in parts if part.record.units < part.record.available}
    if striking and striking[0].benchmark in sampled:
        return "settle what looks worse, on every item", "compare", _options_of(striking[0], parts) | _FULL
    if striking:
        return "read what may be worse, on its own", "compare", _options_of(striking[0], parts) | _DETAILS
    if all(Standing.of(part).reason for part in parts):
        return "take the first look, which has scores that need no skill at a task", "compare", dict(gating)
    if underpowered and sampled:
        return "score every item", "compare", whole | _FULL | gating
    if gate is None:
        return "ask whether to ship", "compare", whole | {"gate": True}
    if gate.passed:
        return _SIGN, "compare", whole | gating | _REPORT
    if any(check.benchmark in sampled for check in gate.undecided):
        return "score every item", "compare", whole | _FULL | gating
    return "read the figures and the notes", "compare", whole | gating | _DETAILS


def _options_of(check: Check, parts: Sequence[Compared]) -> dict[str, Any]:
    """Those that give its benchmark alone. One that stopped after its pilot gets its whole default sample."""
    part = next(part for part in parts if part.benchmark.name == check.benchmark)
    options = asked([part.record]) or {}
    return options | ({"limit": None} if options.get("limit") == part.benchmark.sampling.pilot else {})


def _has_weights_to_trace(card: ModelCard) -> bool:
    return card.details.get("family") != "server" and card.kind != "classifier" and card.reading == "probabilities"


def _remembers_training_file(model: str) -> bool:
    """Then `explain` finds the file by itself."""
    record = read_record(Path(model).expanduser())
    return bool(
        record and record["recipe"].get("verb") == "tune" and Path(record["settings"].get("data") or "").is_file()
    )
