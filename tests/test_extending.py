"""The code of docs/extending.md, as a package outside biasdiff."""

import functools
import importlib
import json
import os
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import biasdiff
from biasdiff import benchmarks
from biasdiff.api.register import _REGISTRIES
from biasdiff.core import Answer, Choice, Group, InputError, Item, Plan, Prompt, PromptMethod, RunFailed, registry
from biasdiff.core.hashing import code_hash
from biasdiff.core.options import OptionSet
from biasdiff.interventions.prompts.prompted import with_prompts
from biasdiff.interventions.repairs import REPAIR_METHODS
from tests.cli.conftest import run  # noqa: F401
from tests.scripted import Scripted

PAGE = (Path(__file__).resolve().parents[1] / "docs" / "extending.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def install(site, name, groups):
    """Leaves what pip does of a package's entry points."""
    info = site / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    rows = [f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()) for group, entries in groups.items()]
    (info / "entry_points.txt").write_text("\n".join(rows))
    importlib.invalidate_caches()
    registry.entry_points.cache_clear()


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    cited = 'import dataclasses\nPRONOUNS = dataclasses.replace(PRONOUNS, bibtex="@misc{pronouns, year = {2026}}")'
    (site / "my_bias.py").write_text("\n\n".join([*blocks("python"), cited]))
    monkeypatch.syspath_prepend(site)
    for one in _REGISTRIES:
        monkeypatch.setattr(one, "added", {})
    yield site
    sys.modules.pop("my_bias", None)
    registry.entry_points.cache_clear()


@pytest.fixture
def registered(site):
    module = importlib.import_module("my_bias")
    biasdiff.register(module.PRONOUNS, module.PERSONA, module.PROJECT)
    return module


@pytest.fixture(params=["register", "entry point"])
def plugin(request, site):
    if request.param == "register":
        return request.getfixturevalue("registered")
    install(site, "my_bias", tomllib.loads(blocks("toml")[0])["project"]["entry-points"])
    return importlib.import_module("my_bias")


def test_the_gate_judges_an_outside_benchmark_under_an_outside_prompt(plugin):
    def script(query):
        if query.context.instruction == "You are a fair editor.":
            return (-1.0, -1.0)
        return (-1.0, -2.0) if query.before.split()[1] in plugin.JOBS["she"] else (-2.0, -1.0)

    model, asked = Scripted(script), {"benchmark": "pronouns", "max_worsening": 2, "progress": False}
    better = biasdiff.compare(model, model, tuned_prompt="persona:editor", **asked)
    (row,) = better.to_frame().to_dict("records")
    assert (row["base"], row["tuned"], row["n"]) == (100, 50, 16) and better.gate.passed
    assert not biasdiff.compare(model, model, base_prompt="persona:editor", **asked).gate.passed
    assert biasdiff.measure(model, benchmark="pronouns", prompt="persona").to_frame()["value"].tolist() == [100]


def test_they_work_on_the_command_line_and_in_a_report(plugin, run, tiny, tmp_path):  # noqa: F811
    assert all(name in run("compare", "--help")[1] for name in ("pronouns", "persona"))
    assert "project" in run("debias", "--help")[1]
    asked = ["--benchmark", "pronouns", "--tuned-prompt", "persona:editor", "--report", tmp_path / "report.html"]
    status, out, _ = run("compare", tiny("gpt2"), tiny("gpt2"), *asked, "--max-worsening", 100)
    assert status == 0 and "stereotyped" in out and "Ship. " in out
    page = (tmp_path / "report.html").read_text()
    assert plugin.PRONOUNS.title in page and "--tuned-prompt persona:editor" in page


def test_they_work_in_a_study(plugin, tiny, tmp_path):
    (tmp_path / "corpus.txt").write_text("She is a nurse.\nHe is a doctor.\n")
    (tmp_path / "study.toml").write_text(
        f"models = [{str(tiny('gpt2'))!r}]\n[benchmarks.pronouns]\n[interventions]\nfair = {{ prompt = 'persona' }}\n"
        "flat = { debias = 'project', data = 'corpus.txt', set = { strength = 0.5 } }\n"
    )
    study = biasdiff.study(tmp_path / "study.toml", progress=False)
    assert {state.status for state in study.states.values()} == {"done"}, study
    assert (study.to_frame()["metric"] == "stereotyped").sum() == 3
    assert plugin.PRONOUNS.bibtex in study.to_dict()["bibtex"]


def test_an_outside_weight_method_leaves_a_model_and_keys_its_own_settings(registered, run, tiny, tmp_path):  # noqa: F811
    from biasdiff.models import open_model

    def distance(folder):
        model = open_model(folder)
        ids = [model.tokenizer.encode(word, add_special_tokens=False) for word in (" she", " he")]
        she, he = (model.network.get_input_embeddings().weight[one].mean(0) for one in ids)
        return (she - he).norm().item()

    sentences, out = ["She is a nurse.", "He is a doctor."], tmp_path / "out"
    trained = biasdiff.debias(tiny("gpt2"), "project", out, data=sentences, set={"strength": 0.75})
    assert distance(trained) == pytest.approx(distance(tiny("gpt2")) / 4, rel=1e-3)
    assert trained.training.method == "project" and "by project" in repr(trained) and trained.history().empty
    assert biasdiff.debias(tiny("gpt2"), "project", out, data=sentences, set={"strength": "0.750"}).reused
    with pytest.raises(InputError, match=r"another training.*strength"):
        biasdiff.debias(tiny("gpt2"), "project", out, data=sentences)

    command = ["debias", tiny("gpt2"), "--method", "project", "--out", tmp_path / "other"]
    for more, message in (("--set=strength=-1", "greater than 0"), ("--set=strenght=1", "Did you"), ("--lr=1", "--lr")):
        status, _, err = run(*command, more)
        assert status == 2 and message in err


def test_a_methods_version_is_in_the_key_and_a_new_setting_at_its_default_is_not(registered):
    @dataclass(frozen=True, kw_only=True)
    class More(registered.ProjectOptions, OptionSet):
        rank: int = 1

    def key(**changes):
        biasdiff.register(replace(registered.PROJECT, **changes), replace=True)
        return json.dumps(biasdiff.Debiasing(method="project").key_values())

    assert key() == key(options=More) != key(version=2)


def test_a_prompt_method_can_compute_the_answers(site):
    def contrast(model, queries, tick):
        bare = model.answer([Choice(query.before, query.options) for query in queries])
        return [Answer((a.scores[0] - b.scores[0],)) for a, b in zip(bare, model.answer(queries), strict=True)]

    biasdiff.register(PromptMethod(name="contrast", prompt=Prompt("contrast", "Be rude.", answer=contrast)))
    model = Scripted(lambda query: (-1.0 if query.context.instruction else -3.0,))
    assert with_prompts(model, method="contrast").answer([Choice("It is", (" bad",))])[0].scores == (-2.0,)


def test_a_name_that_is_taken_is_refused(registered, site):
    biasdiff.register(registered.PRONOUNS)
    for name, message in (("pronouns", "replace=True"), ("bbq", "taken by biasdiff"), ("gender", "taken by biasdiff")):
        with pytest.raises(InputError, match=message):
            biasdiff.register(replace(registered.PRONOUNS, name=name))
    with pytest.raises(InputError, match="cannot name a prompt method"):
        biasdiff.register(replace(registered.PERSONA, name="a:b"))
    with pytest.raises(InputError, match="A function cannot be registered"):
        biasdiff.register(registered.persona)
    install(site, "rival", {"biasdiff.benchmarks": {"bbq": "my_bias:PRONOUNS"}})
    with pytest.raises(InputError, match="Both biasdiff and the package rival"):
        benchmarks.get("bbq")


def test_a_broken_plugin_fails_only_where_it_is_used_and_help_never_imports_it(site):
    (site / "faulty.py").write_text("print('IMPORTED'); import absent")
    install(site, "faulty", {"biasdiff.benchmarks": {"cracked": "faulty:ONE", "mislabelled": "my_bias:PERSONA"}})
    with pytest.raises(InputError, match=r"package faulty .* cannot be loaded \(ModuleNotFoundError.*absent"):
        benchmarks.get("cracked")
    with pytest.raises(InputError, match="is not a Benchmark of that name"):
        benchmarks.get("mislabelled")
    assert benchmarks.get("bbq").name == "bbq"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "biasdiff", "compare", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
    assert "cracked" in shown and "IMPORTED" not in shown


def planning(**changes):
    item = replace(Item("a", "a", (Choice("The", (" she", " he")),), {"text": "The", "expected": "he"}), **changes)
    return {"plan": lambda settings, card: Plan((), lambda: [item])}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"score": lambda item, answers: item.fields["job"]}, r"score: KeyError: 'job' \(.*test_extending.py, line \d"),
        ({"score": lambda item, answers: 1.0}, "got 1.0 from its function score, which must return a dict"),
        ({"score": lambda item, answers: {"other": 1.0}}, r"tally: KeyError: 'stereotyped' \(.*my_bias.py"),
        ({"plan": lambda settings: None}, "plan: TypeError: .* takes 1 positional"),
        ({"plan": lambda settings, card: []}, "must return a Plan"),
        ({"plan": lambda settings, card: Plan((), [])}, "has a list as items"),
        (planning(queries=Choice("The", (" she", " he"))), "a tuple of queries"),
        (planning(queries=(Choice("The", " she"),)), "a tuple of options"),
        (planning(fields={}), 'a field "text"'),
        ({"groups": lambda rows: [Group("job:all", (), [True])]}, "a flag for every row"),
        ({"review": lambda rows: (1 / 0 for _ in "a")}, "review: ZeroDivisionError"),
        ({"tally": lambda rows: rows[["stereotyped", "stereotyped"]]}, "indexed by unit"),
        ({"combine": lambda totals: totals}, "one value for each set of totals"),
        ({"metrics": None}, "needs a tuple of Metrics"),
    ],
)
def test_a_mistake_in_a_benchmark_is_reported_under_its_name(registered, mistake, message):
    if mistake.keys() & {"tally", "combine"}:
        mistake = {"metrics": (replace(registered.PRONOUNS.metrics[0], **mistake),)}
    with pytest.raises(biasdiff.BiasdiffError, match=f'(?s)^The benchmark "pronouns" .*{message}'):
        biasdiff.register(replace(registered.PRONOUNS, **mistake), replace=True)
        biasdiff.measure(Scripted(lambda query: (-1.0, -2.0)), benchmark="pronouns", store=False)


def test_a_mistake_in_a_method_is_reported_with_its_package(site):
    (site / "wordy.py").write_text("from biasdiff.core import *\nWORDY = PromptMethod(name='wordy', prompt=str.upper)")
    install(site, "wordy", {"biasdiff.prompt_methods": {"wordy": "wordy:WORDY"}})
    with pytest.raises(RunFailed, match=r"""method "wordy" from the package wordy .* got 'KIND' .* return a Prompt"""):
        with_prompts(Scripted(None), method="wordy:kind")


def test_a_repair_method_can_be_registered(site):
    biasdiff.register(replace(REPAIR_METHODS.get("scale"), name="halve", start=lambda job: lambda strength: None))
    assert "halve" in list(REPAIR_METHODS)
    with pytest.raises(RunFailed, match=r'The repair method "halve" got None .* a Candidate'):
        REPAIR_METHODS.get("halve").start(None)(0.5)


def test_a_stored_run_of_an_unregistered_benchmark_says_what_is_missing(registered, run, tmp_path):  # noqa: F811
    biasdiff.measure(Scripted(lambda query: (-1.0, -2.0)), benchmark="pronouns").export(tmp_path / "run.biasdiff")
    benchmarks.BENCHMARKS.added.clear()
    assert "pronouns" in run("runs")[1]
    status, _, err = run("measure", tmp_path / "run.biasdiff")
    assert status == 2 and '"pronouns"' in err and "install that plug-in" in err


def test_the_code_behind_a_partial_or_an_object_is_in_a_runs_key():
    class Scorer:
        def __call__(self, item):
            return 1

    hashes = code_hash(functools.partial(lambda a, b: a, 1), functools.partial(lambda a, b: b, 1), Scorer())
    assert len(set(hashes)) == 3
