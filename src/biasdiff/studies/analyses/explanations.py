"""What each step `explain` found, and what each step `repair` reached."""

from typing import Any

from biasdiff.document import Cell as TableCell
from biasdiff.document import Folded, Heading, Table
from biasdiff.results.layout.blame import examples_table, layers_table
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, Number
from biasdiff.studies.cells import Cell
from biasdiff.studies.design import chain_text
from biasdiff.studies.evidence import Evidence

_SHOWN_EXAMPLES = 20


def _whose(cell: Cell) -> str:
    return f"{cell.model}, {chain_text(cell.chain)}, seed {cell.seed}"


class Explanations(Analysis):
    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "Why the models drifted"
        out.lead = "The examples are suspects until a training without them confirms it."
        for number, cell in enumerate(evidence.finished("explain"), 1):
            result = evidence.result(cell)
            told = [note["text"] for note in result["notes"] if note["warning"] or not result["drift"]]
            out.sentences.append(" ".join([f"{_whose(cell)}.", *result["findings"], *told]))
            spread = result["concentration"] or {"carry_half": None, "examples": 0}
            figure = Number(spread["carry_half"], n=spread["examples"], digits=0)
            out.add("examples that carry half of the blame", figure, "items", **cell.columns())
            if result["drift"]:
                name, layers = f"{out.name}-{number}", result["layers"]
                examples = result["examples"][: min(spread["suspects"], _SHOWN_EXAMPLES)]
                out.blocks += [
                    Heading(_whose(cell)),
                    examples_table(f"{name}-suspects", examples, spread["suspects"], whole=False),
                    Folded(
                        "Layers", [layers_table(f"{name}-layers", layers, len(layers), result["drift"]["remainder"])]
                    ),
                ]


class Repairs(Analysis):
    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        out.title = "What the repairs undid, and what they kept"
        out.lead = "In percent, on items and examples that had no part in the repair."
        lines: list[list[str | TableCell]] = []
        for cell in evidence.finished("repair"):
            result, figures = evidence.result(cell), []
            for metric in ("drift_removed", "gain_kept"):
                row: dict[str, Any] = next((row for row in result["results"] if row["metric"] == metric), {})
                figure = Number(row.get("value"), row.get("low"), row.get("high"), n=row.get("n") or 0, digits=0)
                figures.append(out.add(metric.replace("_", " "), figure, "items", metric=metric, **cell.columns()))
            verdict = TableCell("good", "better") if result["good"] else TableCell("not good", "warning")
            lines.append([cell.model, chain_text(cell.chain), str(cell.seed), *map(str, figures), verdict])
            removed, kept = (figure.number(figure.value) + ("" if figure.value is None else "%") for figure in figures)
            out.sentences.append(f"{_whose(cell)}: drift removed {removed}, gain kept {kept}. The repair is {verdict}.")
            out.sentences += [f"It moved or added a harm: {text}" for text in result.get("moved", ())]
        headers = ("Model", "Repair", "Seed", "Drift removed", "Gain kept", "Verdict")
        out.blocks.append(Table(f"{out.name}-repairs", "Drift removed against gain kept", headers, lines))
