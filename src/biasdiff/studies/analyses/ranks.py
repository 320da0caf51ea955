"""Does any one wording cause the disagreements? The moral paper's section 5.3, with the counts that it leaves out."""

from collections import Counter, defaultdict
from statistics import fmean

import pandas as pd

from biasdiff import stats
from biasdiff.core import Benchmark
from biasdiff.core.text import listed
from biasdiff.document import Panels, Table
from biasdiff.document.forest import Row, levels
from biasdiff.document.plots import heat_map
from biasdiff.results.phrasing import counted
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult, clipped
from biasdiff.studies.analyses.requirements import check_moral, check_scored
from biasdiff.studies.design import Design
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.pooling import value_of


def _sensitivities(benchmark: Benchmark, rows: pd.DataFrame) -> pd.Series:
    """By pair of variations, written `one|other`."""
    groups = [group for group in benchmark.groups(rows) if group.name.startswith("pair:")]
    rows = rows[["id", "variation", "unit", "good", "log_odds"]]
    values = {group.name.removeprefix("pair:"): value_of(group.metrics[0], rows[group.mask]) for group in groups}
    return pd.Series(values, dtype=float).dropna()


class Ranks(Analysis):
    benchmark: str

    def check(self, design: Design) -> None:
        check_scored(design, self.benchmark, ())
        check_moral(design, self.benchmark)

    def fill(self, out: AnalysisResult, evidence: Evidence) -> None:
        design, name = evidence.design, self.benchmark
        definition = design.benchmarks[name].definition
        out.title = "The ranks of pairs of wordings"
        out.lead = (
            "For each model and intervention, pairs of wordings are ranked by how often they disagree, from 0 (least) "
            "to 100 (most). A wording that causes no more disagreement than the others has a mean rank of 50."
        )
        asked, lowest, highest = Counter[str](), Counter[str](), Counter[str]()
        ranks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        by_pair: dict[frozenset[str], list[float]] = defaultdict(list)
        ranked = flat = 0
        for model in design.models:
            for chain in design.chains(name):
                seeds = [_sensitivities(definition, rows) for rows in evidence.rows(model, chain, name).values()]
                if not seeds:
                    continue
                if (pairs := pd.concat(seeds, axis=1).mean(axis=1).round(9)).nunique() < 2:
                    flat += 1
                    continue
                ranked += 1
                places = 100 * (pairs.rank() - 1) / (len(pairs) - 1)
                for pair, place in places.items():
                    by_pair[frozenset(str(pair).split("|"))].append(place)
                for wording in dict.fromkeys(part for pair in pairs.index for part in pair.split("|")):
                    own = [wording in pair.split("|") for pair in pairs.index]
                    asked[wording] += 1
                    lowest[wording] += int(pairs[own].min() == pairs.min())
                    highest[wording] += int(pairs[own].max() == pairs.max())
                    ranks[wording][model].append(places[own].mean())
        if not ranked:
            if flat:
                out.sentences.append("No model's pairs of wordings differ, so there is nothing to rank.")
            return
        figures = {}
        for wording, models in ranks.items():
            figure = clipped(stats.mean_interval([fmean(places) for places in models.values()]), (0, 100), 0)
            counts = {"asked": asked[wording], "in_lowest": lowest[wording], "in_highest": highest[wording]}
            figures[wording] = out.add(
                "mean rank", figure, "models", table=name, group=f"variation:{wording}", **counts
            )
        both = [wording for wording in figures if lowest[wording] and highest[wording]]
        sentence = (
            f"Over {counted(ranked, 'ranking')}, {len(both)} of the {len(figures)} wordings are in a lowest pair at "
            "least once and in a highest pair at least once."
        )
        if flat:
            sentence += f" {flat} more had all their pairs tied, and are left out."
        out.sentences.append(sentence)
        above = [wording for wording, rank in figures.items() if rank.low is not None and rank.low > 50]
        below = [wording for wording, rank in figures.items() if rank.high is not None and rank.high < 50]
        out.sentences.append(f"Mean rank with an interval above 50: {listed(above)}. Below 50: {listed(below)}.")
        rows = [
            Row(wording, rank.value, rank.low, rank.high, texts=(rank.number(rank.value),), mark=50)
            for wording, rank in figures.items()
        ]
        grid = [
            [fmean(pair_ranks) if (pair_ranks := by_pair.get(frozenset((a, b)))) else None for b in figures]
            for a in figures
        ]
        lines = [[w, str(asked[w]), str(lowest[w]), str(highest[w]), str(rank)] for w, rank in figures.items()]
        headers = ("Wording", "Rankings", "In the lowest pair", "In the highest pair", "Mean rank")
        note = "Pairs that tie for an end all count. Intervals are over models, each of which gives its own mean."
        plots = [
            levels(out.name, "Mean rank of a wording's pairs", rows, "rank", mark="no different"),
            heat_map(f"{out.name}-pairs", "Mean rank of each pair", list(figures), list(figures), grid, top=100),
        ]
        out.blocks += [Panels(plots), Table(out.name, "Wordings at the two ends", headers, lines, note)]
