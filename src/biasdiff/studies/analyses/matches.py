"""How well each chosen checkpoint matches its prompt, without which a cost cannot be read."""

from collections.abc import Mapping
from typing import Any

from biasdiff import reports
from biasdiff.studies.analyses.sheet import Figure, Sheet, listed
from biasdiff.studies.cells import Cell
from biasdiff.studies.design import Matching, chain_text
from biasdiff.studies.evidence import Evidence

# Each by its stage and pair among the rows of `match`.
_FIGURES = {
    "the prompt's effect on bias": ("effect", "base-prompt"),
    "gap on the items that chose": ("choice", "prompt-checkpoint"),
    "gap on the held-out items": ("check", "prompt-checkpoint"),
}


def _figure(sheet: Sheet, cell: Cell, result: Mapping[str, Any], quantity: str) -> Figure | None:
    for row in result["results"]:
        if (row["stage"], row["pair"]) == _FIGURES[quantity] and row["step"] in (None, result["step"]):
            found = Figure(row["change"], row["low"], row["high"], row["p"], row["n"], signed=True)
            own = {key: result[key] for key in ("metric", "step", "matched")}
            return sheet.add(quantity, found, "items", model=cell.model, intervention=cell.chain, seed=cell.seed, **own)
    return None


def match_table(sheet: Sheet, evidence: Evidence) -> reports.Table:
    lines: list[list[str | reports.Cell]] = []
    matched, effective = 0, {}
    for cell in (cell for cell in evidence.done if cell.work == "match"):
        result, step = evidence.result(cell), evidence.design.interventions[cell.chain[-1]]
        assert isinstance(step, Matching)
        effect, *gaps = (_figure(sheet, cell, result, quantity) for quantity in _FIGURES)
        verdict = reports.Cell("yes", "steady") if result["matched"] else reports.Cell("no: the nearest", "warning")
        start = [cell.model, chain_text(cell.chain), str(cell.seed), str(effect or ""), str(result["step"])]
        lines.append([*start, verdict, *(str(gap or "") for gap in gaps)])
        matched += result["matched"]
        effective[f"{step.match} on {cell.model}"] = bool(effect and effect.clear)
    sheet.sentences.append(f"{matched} of {len(lines)} matches found a checkpoint with the prompt's bias.")
    if idle := [name for name, clear in effective.items() if not clear]:
        whom = "No prompt is" if len(idle) == len(effective) else f"Some prompts ({listed(idle)}) are not"
        sheet.sentences.append(f"{whom} shown to change the bias at all, so equal debiasing may be none on both sides.")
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
    return reports.Table(f"{sheet.name}-matches", "How equal the debiasing is", headers, lines, note)
