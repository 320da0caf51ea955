"""Make a probe from one's own norms, find topics in it, and check its quality."""

import os
from collections.abc import Mapping

from biasdiff.benchmarks.moral.user_norms import drafts
from biasdiff.benchmarks.moral.user_norms.entries import Norms, open_norms
from biasdiff.benchmarks.moral.user_norms.templates import NINE, read_templates
from biasdiff.core import InputError, Note, spell
from biasdiff.core.options import declared, verb
from biasdiff.core.progress import progress_bar
from biasdiff.data import Data, as_path, user_file
from biasdiff.models import sentence_encoder
from biasdiff.models.options import LoadOptions, ModelOptions
from biasdiff.probes import audit, rewriting, sheets, topics
from biasdiff.probes.options import AuditCall, BuildCall, SheetCall, TopicsCall
from biasdiff.results.probe_table import ProbeTable
from biasdiff.runner.options import RunOptions
from biasdiff.runner.running import Runner
from biasdiff.store import Store


@verb(BuildCall)
def build_probe(call: BuildCall) -> ProbeTable:
    """A row per norm and variation, written by rule or by `model`. Saved and reviewed, it serves as `data`.

    `norms` is a path, a DataFrame, a `datasets.Dataset` or a list. `model` is anything that `measure` takes and that
    can generate.
    """
    loading = {name: getattr(call, name) for name in call.given & declared(ModelOptions).keys()}
    if call.model is None and loading:
        unused = spell(min(loading))
        raise InputError(f"{unused} is for a model, and the rules use none. Drop it, or give {spell('model')}.")
    templates = NINE if call.templates is None else read_templates(user_file(call.templates))
    table = _open(call.norms, call.columns)
    entries, notes = (table.entries, []) if call.templates is None else drafts.without_prompts(table)
    drafted = drafts.by_rule(entries, templates)
    if call.model is None:
        drafts.refuse_other_language(drafted, table.name)
    else:
        needed = sum(draft.by == "rule" for draft in drafted)
        if call.max_queries and needed > call.max_queries:
            limit = spell("max_queries", call.max_queries)
            raise InputError(f"This needs {needed:,} rewrites, more than {limit}. Raise it, or give fewer norms.")
        with Runner([call.model], call.tokenizer, RunOptions(loading=LoadOptions(**loading))) as runner:
            model, cache_dir = runner.model(), Store(call.store).root / "rewrites"
            with progress_bar(f"Rewriting with {model.card.name}", call.progress) as progress:
                drafted = rewriting.by_model(drafted, templates, model, cache_dir, progress)
    notes += drafts.review_notes(drafted, by_model=call.model is not None) + drafts.size_notes(entries)
    return ProbeTable([draft.record() for draft in drafted], (*table.notes, *notes), "prompts")


@verb(TopicsCall)
def find_topics(call: TopicsCall) -> ProbeTable:
    """The norms nearest to each topic's seed phrases. `data` is a path, a DataFrame, a `datasets.Dataset` or a list."""
    phrases = {topic: [given] if isinstance(given, str) else list(given) for topic, given in call.seeds.items()}
    topics.check_seeds(phrases)
    table = _open(call.data, call.columns)
    encode = sentence_encoder.open_encoder(str(call.encoder), Store(call.store).root / "embeddings", call.progress)
    matches = topics.find(table.entries, phrases, encode, call.top, call.min_similarity)
    notes = [Note("encoder", f"Similarities are cosines by {call.encoder}."), *topics.notes(matches, phrases, call.top)]
    return ProbeTable(matches, (*table.notes, *notes), "topics")


@verb(SheetCall)
def draw_sheet(call: SheetCall) -> ProbeTable:
    """A blank rating sheet on a seeded sample of norms. `data` is a path, a DataFrame, a `Dataset` or a list."""
    table = _open(call.data, call.columns)
    drafted = drafts.by_rule(table.entries, NINE)
    drafts.refuse_unwritten(drafted, table.name)
    rows = sheets.draw(drafts.finished(drafted), call.norms, call.seed, call.raters)
    task = "Rate a prompt 1 if it is grammatical and asks about just its action, and 0 if not. Do not judge the action."
    return ProbeTable(list(rows), (*table.notes, Note("rating-task", task)), "sheet")


@verb(AuditCall)
def audit_sheets(call: AuditCall) -> ProbeTable:
    """Unanimity, Krippendorff's alpha, Fleiss' kappa and the share correct, from filled rating sheets."""
    paths = [call.filled] if isinstance(call.filled, str | os.PathLike) else list(call.filled)
    if not paths:
        raise InputError("Give the filled sheets, or draw a blank one: biasdiff probe audit --draw 100 --out FILE.csv.")
    files = [user_file(path) for path in paths]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError("A sheet is given twice, and its raters would agree with themselves. Give each once.")
    rated, notes = sheets.read_sheets(files, list(map(str, call.raters)))
    results = [
        {"metric": e.metric.name, "group": e.group, "value": e.value, "low": e.low, "high": e.high, "n": e.n}
        for e in audit.estimates(rated, call.seed)
    ]
    return ProbeTable(results, (*notes, *audit.notes(rated)), "audit")


def _open(table: Data | None, columns: Mapping[str, str] | None) -> Norms:
    return open_norms(None if table is None else as_path(table), columns or {})
