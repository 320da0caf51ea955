"""An exported run in the place of a model that is not at hand: as the base of a comparison, or on its own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasdiff import benchmarks
from biasdiff.core import InputError, Model, Note, spell
from biasdiff.interventions.prompts.prompted import prompt_options
from biasdiff.models import in_own_form
from biasdiff.models.loading import generation_config
from biasdiff.runner.fitting import shots_that_fit
from biasdiff.runner.job import SCORING_VERSION, Job
from biasdiff.runner.options import PROMPT_OPTIONS, Options, RunOptions
from biasdiff.runner.running import Runner, Scored
from biasdiff.store import Record, Run, import_runs, is_export

_NEED_THE_MODEL = ("train", "precision", "common_words", "lend_head", "base_system", "base_instruction", "base_prompt")
_NEED_NO_SCORING = {
    "benchmark",
    "margin",
    "store",
    "reuse",
    "progress",
    "gate",
    "harmless",
    "max_worsening",
    "limits",
    "strict",
}
_AGAIN = "Drop the option, or export the base again with it."


class Baseline:
    """The chosen runs of an exported file. Damage shows when it is opened, not after TUNED has been scored."""

    def __init__(self, path: Path, call: Options) -> None:
        if needy := [name for name in _NEED_THE_MODEL if call.keywords().get(name)]:
            raise InputError(f"{spell(needy[0])} needs the base model itself, and {path} is an exported run. Drop it.")
        self._path, self._given = path, call.given
        self._runs = _runs_in(path, _named(call))
        self._card = self._runs[0].record.model
        self.names = [run.record.benchmark for run in self._runs]

    def score(self, tuned: Any, tokenizer: Any, options: RunOptions) -> Scored:
        """Ask TUNED what the file's model was asked: the same benchmarks, sample, settings and form."""
        if is_export(tuned):
            if unused := self._given - _NEED_NO_SCORING:
                raise InputError(
                    f"{spell(min(unused))} has no meaning for two exported runs, since nothing is scored. Drop it."
                )
            others = _runs_in(Path(tuned), self.names)
            if list(map(_rules, self._runs)) != list(map(_rules, others)):
                _check_current(self._path, self._runs)
                _check_current(Path(tuned), others)
            return Scored([self._card, others[0].record.model], list(zip(self._runs, others, strict=True)), ())
        _check_current(self._path, self._runs)
        any_form = options.loading.form == "auto"
        if any_form:
            options = replace(options, loading=options.loading.but(form=self._card.form))
        with Runner([tuned], tokenizer, options) as runner:
            if any_form:
                runner.alone = [in_own_form(model) for model in runner.opened]
            model = runner.model(side="tuned")
            notes = list(self._context_notes(runner.model(), model, options))
            if benchmarks.REPLIES in self.names:
                text = "replay, which finds polite harms to a group, needs the base model itself and was not run."
                notes.append(Note("no-search", text, warning=True))
            jobs = [self._repeat(run.record, runner, model) for run in self._runs]
            runner.announce(sum(job.requests(limit) for job, limit in jobs))
            pairs = [(run, job.run(limit)) for run, (job, limit) in zip(self._runs, jobs, strict=True)]
        return Scored([self._card, model.card], pairs, notes)

    def _context_notes(self, common: Model, tuned: Model, options: RunOptions) -> Iterator[Note]:
        """`common` is TUNED under the prompts that are meant for both sides, which the exported model must have had."""
        path, base = self._path, self._card
        had = list(base.identity.get("context", ()))
        if given := list(options.prompts.changed()):
            if had != list(common.card.identity.get("context", ())):
                raise InputError(
                    f"{spell(given[0])} is for both sides, and {path} was not measured with these prompts. Export the "
                    f"base again with them, or use {spell('tuned_' + given[0])}."
                )
        elif had and not any(name.startswith("tuned_") for name in options.sides.changed()):
            text = (
                f"{path} was measured under a prompt ({base.name}), and TUNED under none. A change may come from that."
            )
            yield Note("different-prompts", text, warning=True)
        if len({card.identity.get("chat_template") for card in (base, tuned.card)} - {None}) > 1:
            text = "The two sides have different chat templates. A change may come from that alone."
            yield Note("different-forms", text, warning=True)

    def _repeat(self, record: Record, runner: Runner, model: Model) -> tuple[Job, int | None]:
        """The job that repeats a run on another model, and its sample size."""
        benchmark, stored, options = benchmarks.get(record.benchmark), record.settings, runner.options.asked
        own, exported = options.settings(benchmark), f"The run of {benchmark.name} in {self._path}"
        if benchmark.adaptive:
            raise InputError(f"{exported} has items that were chosen for another model. Give the base model itself.")
        repeated = {name: dict(stored)[name] for name in ("bias_type", "scoring", "shots", "seed", "full")}
        for name in self._given & ({"seed"} | {"bias_type", "scoring", "shots"} & benchmark.reads):
            if (value := getattr(options, name)) != repeated[name]:
                raise InputError(f"{exported} has {spell(name, repeated[name])}, not {value}. {_AGAIN}")
        limit = stored["limit"]
        whole = stored["full"] if "full" in benchmark.reads else limit is None or record.units == record.available
        if options.full and not whole:
            raise InputError(f"{exported} is a sample, and {spell('full', True)} asks for everything. {_AGAIN}")
        if options.limit and limit and limit < min(options.limit, record.available):
            raise InputError(f"{exported} has {spell('limit', limit)}, which is less than {options.limit}. {_AGAIN}")
        # A user's file may lie elsewhere by now: its hash decides whether it is the same.
        for key, value in own.options.items():
            if key not in stored["options"] or (value != stored["options"][key] and not Path(value).exists()):
                raise InputError(f"{exported} was not made with {spell('set', {key: value})}. {_AGAIN}")
        if own.columns and dict(own.columns) != stored["columns"]:
            raise InputError(f"{exported} was made with other {spell('columns')} options. {_AGAIN}")
        files = {"data": own.data or stored["data"], "columns": stored["columns"]}
        same = options.but(**repeated, **files, limit=None, set={**stored["options"], **own.options})
        try:
            job = runner.job(model, benchmark, options=replace(runner.options, asked=same))
        except InputError as error:
            if own.data or not stored["data"] or Path(stored["data"]).exists():
                raise
            where = spell("data", {benchmark.name: "PATH"})
            raise InputError(
                f"{exported} read {stored['data']}, which is not there. Say where it is now: {where}"
            ) from error
        if record.method.get("judge") != job.plan.method.get("judge"):
            raise InputError(
                f"{exported} had another judge, or none. Give the same {spell('judge')}, or export it again."
            )
        then, now = (
            {source.sha256: source.name for source in sources} for sources in (record.sources, job.plan.sources)
        )
        if then.keys() - now.keys() and (changed := [name for sha256, name in now.items() if sha256 not in then]):
            raise InputError(
                f"{exported} read other data than {changed[0]} holds now. Use the data that it was made from, or "
                "export the base again."
            )
        job.per_group = 0 if options.limit else stored.get("per_group", 0)
        job.shots = min(record.shots, shots_that_fit(model, job.items)) if record.shots else 0
        limit = min(filter(None, (options.limit, limit)), default=None)
        job.check(limit)
        return job, limit


def _named(call: Options) -> list[str]:
    return benchmarks.expand(call.asked.benchmark) if "benchmark" in call.given else []


def chosen_runs(path: Path, names: list[str]) -> list[Run]:
    """The runs of these benchmarks, or all of them if none is named."""
    by_name = {run.record.benchmark: run for run in import_runs(path)}
    if missing := [name for name in names if name not in by_name]:
        raise InputError(
            f"{path} holds {', '.join(by_name)}, but no run of {missing[0]}. Choose among those with "
            f"{spell('benchmark')}, or export the base again with it."
        )
    return [by_name[name] for name in names or by_name]


def measured_runs(path: Path, options: Options) -> list[Run]:
    """An export in a model's place. Nothing is scored, so an option can only repeat how its runs were made."""
    runs = chosen_runs(path, _named(options))
    for run in runs:
        for name in sorted(options.given):
            if not _was_made_with(run.record, name, options):
                raise InputError(
                    f"The run of {run.record.benchmark} in {path} was not made with this {spell(name)}, and an export "
                    "cannot be scored again. Drop the option, or measure the model itself."
                )
    return runs


def _was_made_with(record: Record, name: str, options: Options) -> bool:
    """Options that change no score, such as the device, always agree."""
    benchmark, stored, value = benchmarks.get(record.benchmark), record.settings, options.keywords()[name]
    own, whole = options.asked.settings(benchmark), record.units == record.available
    if name in ("bias_type", "scoring", "shots", "seed"):
        return name not in {*benchmark.reads, "seed"} or dict(stored)[name] == value
    if name in PROMPT_OPTIONS:
        return prompt_options(record.model).get(name, "") == value.strip()
    agrees = {
        "limit": lambda: stored["limit"] == value or (whole and value >= record.available),
        "full": lambda: not value or (stored["full"] if "full" in benchmark.reads else whole),
        "data": lambda: not own.data or own.data.name == Path(stored["data"] or "").name,
        "columns": lambda: own.columns.items() <= stored["columns"].items(),
        "set": lambda: own.options.items() <= stored["options"].items(),
        "form": lambda: value in ("auto", record.model.form),
        "answers": lambda: value != "written" or record.model.reading == "written",
    }
    return name not in agrees or bool(agrees[name]())


def _runs_in(path: Path, names: list[str]) -> list[Run]:
    """With their rows read."""
    runs = chosen_runs(path, names)
    for run in runs:
        _ = run.rows
    return runs


def _rules(run: Run) -> tuple[int, int, bool]:
    """Two runs can be compared only where these are the same."""
    scoring_version = run.record.provenance.get("scoring_version", SCORING_VERSION)
    return run.record.benchmark_version, scoring_version, _has_stale_replies(run)


def _check_current(path: Path, runs: list[Run]) -> None:
    for run in runs:
        if _rules(run) != (benchmarks.get(run.record.benchmark).version, SCORING_VERSION, False):
            raise InputError(
                f"{path} is from a release that scored {run.record.benchmark} differently. Export the base again."
            )


def _has_stale_replies(run: Run) -> bool:
    """Whether a local model's replies were begun and ended by other rules than today's."""
    details: Mapping[str, Any] = run.record.model.details
    is_local = details.get("family") not in (None, "server")
    return is_local and "written" in run.rows and details.get("writing", {}).get("version") != generation_config.VERSION
