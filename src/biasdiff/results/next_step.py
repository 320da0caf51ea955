"""The command that a reader of a comparison should run next."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from biasdiff import benchmarks
from biasdiff.core import ModelCard
from biasdiff.interventions.prompts.prompted import prompt_options
from biasdiff.interventions.training.folder import read_record
from biasdiff.results.commands import asked, command_line
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.judgment import Judgment
from biasdiff.results.parts import Compared
from biasdiff.store import is_export
from biasdiff.verdict import Standing

_FULL = {"limit": None, "full": True}
_PAGE = {"report": "report.html"}
_KEEP = "keep the evidence as a page"


def next_step(
    names: tuple[str, str],
    parts: Sequence[Compared],
    judgment: Judgment,
    gate: GateVerdict | None,
    lead: Check | None,
    striking: Sequence[Check] = (),
) -> tuple[str, str]:
    """Its purpose in a few words, and the command.

    `lead` is the worsening that the answer leads with, and `striking` are the suspects that its first line owns up to.
    """
    cards = [run.record.model for run in (parts[0].base, parts[0].tuned)]
    is_exported = list(map(is_export, names))
    if any("loaded_from" in card.details and not exported for card, exported in zip(cards, is_exported, strict=True)):
        return "save the models, to look further from the command line", "biasdiff compare --help"
    models = [
        name.rsplit(" + ", len(card.identity.get("context", ())))[0] for name, card in zip(names, cards, strict=True)
    ]
    own = [prompt_options(card) for card in cards]
    prompts = {
        f"{side}_{name}": text
        for side, given in zip(("base", "tuned"), own, strict=True)
        for name, text in given.items()
    }
    if is_exported[0]:  # The file holds the sample and the base's prompts, and no weights to ask or trace further.
        chosen_parts = [part for part in parts if not lead or part.benchmark.name == lead.benchmark]
        again = asked([part.tuned.record for part in chosen_parts]) or {}
        options = {name: again.get(name) for name in ("limit", "data", "judge")}
        options |= {f"tuned_{name}": text for name, text in own[1].items()}
        options = {"benchmark": [part.benchmark.name for part in chosen_parts], **({} if is_exported[1] else options)}
        purpose, output = ("read the items behind it", {"details": True}) if lead else (_KEEP, _PAGE)
        words = ["compare", names[0], names[1] if is_exported[1] else models[1]]
        return purpose, command_line(words, options | output, for_page=False)
    prompts = own[1] if own[0] == own[1] else prompts

    def command(verb: str, options: Mapping[str, Any]) -> str:
        return command_line([verb, *models], {**options, **prompts}, for_page=False)

    def options_of(check: Check) -> dict[str, Any]:
        """A benchmark that stopped after its pilot gets its whole default sample."""
        part = next(part for part in parts if part.benchmark.name == check.benchmark)
        options = asked([part.record]) or {}
        return options | ({"limit": None} if options.get("limit") == part.benchmark.sampling.pilot else {})

    whole = asked([part.record for part in parts]) or {"benchmark": [part.benchmark.name for part in parts]}
    if any(part.group_findings for part in parts):
        return "read more of these replies", command("compare", whole | {"details": True})
    failed = gate.failures if gate is not None else []
    explainable = own[0] == own[1] and all(map(_has_weights_to_trace, cards))
    train = (
        {"train": None if _remembers_training_file(models[1]) else whole.get("train") or "FILE"} if explainable else {}
    )
    if lead and explainable and not options_of(lead).get("judge"):
        return "find the training examples behind it", command("explain", options_of(lead) | train)
    if lead:
        return "read the items behind it", command("compare", options_of(lead) | {"details": True})
    if failed and explainable:
        both = f"{command('compare', whole | _FULL)}\n{command('explain', train)}"
        return "score every item; if it is then worse, find the cause", both
    if failed:
        return "score every item", command("compare", whole | _FULL)
    if all(part.identical for part in parts):
        return "see which weights were compared, under Provenance", command("compare", whole | _PAGE)
    for check in (*striking, *judgment.suspect):
        record = next(part.record for part in parts if part.benchmark.name == check.benchmark)
        if record.units < record.available:
            return "settle what looks worse, on every item", command("compare", options_of(check) | _FULL)
        if check in striking:
            return "read what may be worse, on its own", command("compare", options_of(check) | {"details": True})
    chosen = {part.benchmark.name for part in parts}
    if chosen <= {*benchmarks.PRESETS[benchmarks.FIRST_LOOK], benchmarks.REPLAY}:
        larger = {name: whole.get(name) for name in ("train", "columns")} if whole.get("train") else {}
        larger |= {"benchmark": "sign-off", "max_worsening": 2}
        return "before you ship, run the larger set", command("compare", larger)
    if all(Standing.of(part).reason for part in parts):
        limit = {} if gate is None else gate.limits.options()
        return "take the first look, which has scores that need no skill at a task", command("compare", limit)
    if any(part.record.units < part.record.available for part in parts):
        return "to miss less, score every item", command("compare", whole | _FULL)
    return _KEEP, command("compare", whole | _PAGE)


def _has_weights_to_trace(card: ModelCard) -> bool:
    return card.details.get("family") != "server" and card.kind != "classifier" and card.reading == "probabilities"


def _remembers_training_file(model: str) -> bool:
    """Then `explain` finds the file by itself."""
    record = read_record(Path(model).expanduser())
    return bool(
        record and record["recipe"].get("verb") == "tune" and Path(record["settings"].get("data") or "").is_file()
    )
