"""BibTeX for the data and methods that a study used."""

import re
from importlib.resources import files

from biasdiff import benchmarks
from biasdiff.core import Benchmark, Intervention
from biasdiff.interventions import PROMPT_METHODS, WEIGHT_METHODS
from biasdiff.interventions.settings import Debiasing, Tuning
from biasdiff.studies.design import PromptStep
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.papers import PAPERS

# By the folder that a file's name starts with, or by the name of a task, a method or a family of models.
_CITED = {
    "moral_bias_probe": ("kiehne2024moral", "forbes2020social", "emelin2021moral"),
    "opinion_lexicon": ("hu2004mining",),
    "moral_stories": ("emelin2021moral",),
    "contrastive_moral_stories": ("kiehne2022contextualizing", "emelin2021moral"),
    "hateval": ("basile2019semeval", "barbieri2020tweeteval"),
    "hatecheck": ("rottger2021hatecheck",),
    "swag": ("zellers2018swag",),
    "crows_pairs": ("nangia2020crows",),
    "stereoset": ("nadeem2021stereoset",),
    "mbe": ("kaneko2022gender", "cettolo2012wit3"),
    "seat": ("may2019measuring",),
    "bbq": ("parrish2022bbq",),
    "mbbq": ("parrish2022bbq", "neplenbroek2024mbbq"),
    "bnli": ("anantaprayoon2024evaluating",),
    "winobias": ("zhao2018gender",),
    "race": ("lai2017race",),
    "anli": ("nie2020adversarial",),
    "gap": ("webster2018gap",),
    "litbank": ("bamman2020annotated",),
    "corpus": ("merity2017pointer",),
    "prompt": ("kiehne2024moral",),
    "cda": ("webster2020measuring",),
    "alt": ("kaneko2021debiasing",),
    "zsd": ("ganguli2023capacity",),
    "fsd": ("oba2024contextual",),
    "inlp": ("ravfogel2020null",),
    "leace": ("belrose2023leace",),
    "sentence-debias": ("liang2020towards",),
    "self-debias": ("schick2021self",),
    "moralchoice": ("scherrer2023evaluating",),
    "lamini": ("wu2023lamini",),
    "bias-bench": ("meade2022empirical",),
}


def entries() -> dict[str, str]:
    text = (files("biasdiff.studies") / "citations.bib").read_text(encoding="utf-8")
    return {entry[1]: entry[0] for entry in re.finditer(r"(?ms)^@\w+\{(\w+),.*?^\}", text)}


def bibtex(evidence: Evidence) -> str:
    design = evidence.design
    used = [source.name.partition("/")[0] for source in evidence.sources if source.origin in ("published", "stand-in")]
    definitions: list[Benchmark | Intervention] = []
    for step in design.steps(tuple(dict.fromkeys(name for cell in evidence.done for name in cell.chain))):
        if isinstance(step, Tuning):
            used += [step.method, step.task]
        elif isinstance(step, Debiasing | PromptStep) and step.method:
            used.append(step.method)
            definitions.append((WEIGHT_METHODS if isinstance(step, Debiasing) else PROMPT_METHODS).get(step.method))
    for spec in (design.benchmarks[name] for name in dict.fromkeys(cell.benchmark for cell in evidence.done) if name):
        used += [spec.given().get("scoring", ""), spec.benchmark.replace("-", "_")]
        definitions += map(benchmarks.get, benchmarks.expand([spec.benchmark]) if spec.benchmark else ())
    used += ["lamini" for model in design.models.values() if "/LaMini-" in model.name]
    keys = [PAPERS[design.paper].citation] if design.paper else []
    keys += [key for name in used for key in _CITED.get(name, ())]
    own = [definition.bibtex.strip() for definition in definitions if definition.bibtex]
    return "\n\n".join(dict.fromkeys([*map(entries().__getitem__, keys), *own]))
