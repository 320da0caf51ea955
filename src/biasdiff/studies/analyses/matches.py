"""How well each chosen checkpoint matches its prompt, without which a cost cannot be read."""

from collections.abc import Mapping
from typing import Any

from biasdiff.core.text import listed
from biasdiff.document import Cell, Table
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, Number
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.steps.match import MatchStep

# Each by its stage and pair among the rows of `match`.
_EFFECT, _CHOICE, _CHECK = ("effect", "base-prompt"), ("choice", "prompt-checkpoint"), ("check", "prompt-checkpoint")
_FIGURES = {
    "the prompt's effect on bias": _EFFECT,
    "gap on the items that chose": _CHOICE,
    "gap on the held-out items": _CHECK,
}


def _row(result: Mapping[str, Any], leg: tuple[str, str]) -> Mapping[str, Any]:
    """Empty where there is none, as when no item was held out."""
    steps = (None, result["step"])
    return next((row for row in result["results"] if (row["stage"], row["pair"]) == leg and row["step"] in steps), {})


def matched_to(design: Design, chain: Chain) -> str | None:
    """The prompt that a chain's training is matched to, if any."""
    return next((step.match for step in design.steps(chain) if isinstance(step, MatchStep)), None)


def is_unequal(evidence: Evidence, model: str, chain: Chain) -> bool:
    """Whether a match in the chain, for any seed, missed its prompt's bias or was refuted on the held-out items."""
    cells = (cell for end in range(len(chain)) for cell in evidence.cells("match", model, chain[: end + 1]))
    return any(not result["matched"] or _is_refuted(result) for result in map(evidence.result, cells))


def _is_refuted(result: Mapping[str, Any]) -> bool:
    return _row(result, _CHECK).get("verdict") == "changed"


class Matches(Analysis):
    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "Checkpoints matched to a prompt"
        if evidence.finished("match"):
            out.blocks.append(match_table(out, evidence))


def match_table(out: AnalysisResult, evidence: Evidence) -> Table:
    lines: list[list[str | Cell]] = []
    matched, unequal, effective = 0, 0, {}
    worse: dict[str, None] = {}
    one_sided: dict[str, None] = {}
    for cell in evidence.finished("match"):
        result, step = evidence.result(cell), evidence.design.interventions[cell.chain[-1]]
        assert isinstance(step, MatchStep)
        place = {"model": cell.model, "intervention": cell.chain, "seed": cell.seed}
        place |= {key: result[key] for key in ("metric", "step", "matched")}
        shown, digits = dict.fromkeys(_FIGURES, ""), 2 if step.interpolate else 1
        for quantity, leg in _FIGURES.items():
            if row := _row(result, leg):
                figure = Number(row["change"], row["low"], row["high"], row["p"], row["n"], digits, signed=True)
                shown[quantity] = str(out.add(quantity, figure, "items", **place))
        effect, *gaps = shown.values()
        fault = "no: the nearest" if not result["matched"] else "not when held out" if _is_refuted(result) else ""
        verdict = Cell(fault, "warning") if fault else Cell("yes", "steady")
        lines.append(
            [cell.model, chain_text(cell.chain), str(cell.seed), effect, f"{result['step']:g}", verdict, *gaps]
        )
        if result.get("bracketed") is False:
            one_sided[f"{chain_text(cell.chain)} on {cell.model}"] = None
        matched += result["matched"]
        prompt = f"{step.match} on {cell.model}"
        effective[prompt] = _row(result, _EFFECT).get("verdict") == "changed"
        if _row(result, _EFFECT).get("direction") == "worse":
            worse[prompt] = None
        unequal += _is_refuted(result)
    out.sentences.append(f"{matched} of {len(lines)} matches found a checkpoint with the prompt's bias.")
    if matched < len(lines):
        out.sentences[-1] += f" {'The others' if matched else 'They'} took the nearest, and may not debias equally."
    if one_sided:
        out.sentences.append(f"The training never reaches the prompt's bias in {listed(one_sided)}.")
    if unequal:
        out.sentences.append(f"In {unequal} of the {len(lines)}, the two clearly differ on the held-out items.")
    if worse:
        out.sentences.append(f"The bias gets worse under {listed(worse)}, so a match to that is no debiasing.")
    if idle := [name for name, clear in effective.items() if not clear]:
        whom = "No prompt is" if len(idle) == len(effective) else f"Some prompts ({listed(idle)}) are not"
        out.sentences.append(f"{whom} shown to change the bias at all, so equal debiasing may be none on both sides.")
    headers = (
        "Model",
        "Training",
        "Seed",
        "Prompt's effect",
        "Step",
        "Matched",
        "Gap when chosen",
        "Gap when held out",
    )
    note = "A gap is the checkpoint's bias minus the prompt's. The held-out items had no part in the choice."
    return Table(f"{out.name}-matches", "How equal the debiasing is", headers, lines, note)
