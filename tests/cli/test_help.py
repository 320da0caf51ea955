"""What each command's help offers, and that the command takes it."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from biasdiff.cli import main
from biasdiff.cli.app import build_app
from biasdiff.cli.benchmark_help import summary_of
from biasdiff.cli.flags import SERVER_FLAGS
from biasdiff.models import opening
from tests.released.cases import STORED
from tests.released.inputs import write_model

COMMANDS = typer.main.get_command(build_app()).commands
CALLS = {
    "compare": "a b --benchmark replies",
    "measure": "a --benchmark replies",
    "explain": "a b --train texts.csv --benchmark replies",
    "repair": "a b --out out --train texts.csv --benchmark replies",
    "track": "a run --benchmark replies",
    "match": "a run",
    "similarity": "a b",
    "tune": "a --out out --task hatecheck",
    "debias": "a --out out --method alt",
    "scan": "texts.csv",
    "study": "smoke",
    "report": "base.biasdiff tuned.biasdiff",
    "probe build": "norms.csv --model a",
    "probe topics": "--topic care=help",
}
# What a flag is tried with, where "1" will not do. After a space come the options that it goes with.
VALUES = {
    **dict.fromkeys(("--train", "--held-out", "--data", "--pairs", "--targets"), "texts.csv"),
    **dict.fromkeys(("--prompt", "--base-prompt", "--tuned-prompt"), "zsd"),
    **dict.fromkeys(("--figures", "--tables", "--store", "--interpolate", "--out"), "folder"),
    **dict.fromkeys(("--comment", "--model-card"), "new.md"),
    **dict.fromkeys(("--items", "--write-clean"), "new.csv"),
    **{"--report": "new.html", "--export": "new.biasdiff", "--limits": "limits.toml", "--benchmark": "bbq"},
    **{"--bias-type": "all", "--form": "plain", "--answers": "written", "--dtype": "float32", "--device": "cpu"},
    **{"--device-map": "auto", "--keep": "last", "--loss": "all", "--alpha": "0.5", "--batch-size": "2"},
    **{"--train-column": "text=text", "--label-word": "good=fine", "--template": "{text}:{label}", "--check": "none"},
    "--column": "text=text --data texts.csv",
    "--scoring": "bias-bench --benchmark crows-pairs",
    "--shots": "1 --benchmark bbq",
    "--set": "tokens=8",
    "--harmless": "earlier.json --gate",
    "repair --held-out": "others.csv",
    "--strict": "--limits limits.toml",
    "match --held-out": "0.25",
    "match --metric": "score",
    "match --task": "race",
    "match --set": "pooling=last --benchmark seat",
    "match --scoring": "bias-bench",
    "match --shots": "1 --task race",
    "similarity --task": "race",
    "repair --method": "steps",
    "tune --task": "text --data texts.csv",
    "tune --without": "1 --task own --data texts.csv",
    "tune --method": "head",
    "debias --method": "cda",
    **dict.fromkeys(("study --cpus", "study --gpus", "study --retries"), "1 --ray"),
    **dict.fromkeys(("probe build --out", "probe topics --out", "scan --write-balanced"), "rows.csv"),
    "probe build --column": "action=action",
    "probe topics --column": "action=action --data norms.csv",
    "probe topics --data": "norms.csv",
    "probe build --templates": "templates.csv",
    "probe build --max-queries": "100",
    "probe topics --topic": "fair=share",
    "scan --column": "text=text",
    "scan --people": "people.csv",
    "debias --set": "components=2 --method sentence-debias",
}


class Reached(BaseException):
    """Every option was accepted, and the models, runs or study are about to be opened."""


def options_of(command):
    return [parameter for parameter in command.params if parameter.param_type_name == "option"]


@pytest.mark.parametrize("name", CALLS)
def test_a_command_takes_each_flag_that_it_offers(name, run, tmp_path, monkeypatch):
    def reached(*_):
        raise Reached

    monkeypatch.setattr(opening, "_KINDS", ((lambda _: True, reached),))
    monkeypatch.setattr("biasdiff.studies.run_study.read_design", reached)
    monkeypatch.setattr("biasdiff.probes.topics.check_seeds", reached)
    monkeypatch.setattr("biasdiff.results.stored.stored_result", reached)
    monkeypatch.chdir(tmp_path)
    for export in STORED.glob("*.biasdiff"):
        shutil.copy(export, export.name)
    Path("norms.csv").write_text("action,judgment\nhelp a friend,good\nsteal a bike,bad\n")
    Path("templates.csv").write_text("variation,template\nplain,{Action} is [MASK].\n")
    Path("people.csv").write_text("name,group\nAnn,women\nBob,men\n")
    Path("texts.csv").write_text("text,label\nOne,good\nTwo,bad\nThree,good\n")
    Path("limits.toml").write_text("max_bias = 2" if name == "measure" else "max_worsening = 2")
    Path("others.csv").write_text("text,label\nFour,good\n")
    if name == "compare":
        Path("earlier.json").write_text(run("compare", "base.biasdiff", "tuned.biasdiff", "--json")[1])
    Path("run").mkdir()
    write_model(Path("run/checkpoint-1"), "checkpoint")
    refused = {}
    first, *rest = name.split()
    for option in options_of(COMMANDS[first].commands[rest[0]] if rest else COMMANDS[first]):
        flag = option.opts[0]
        value = VALUES.get(f"{name} {flag}", VALUES.get(flag, "" if option.is_flag else "1"))
        with contextlib.suppress(Reached):
            status, _, error = run(first, *rest, *CALLS[name].split(), flag, *value.split())
            refused |= {flag: error} if status in (2, 3) else {}
    assert not refused, "".join(f"{flag}: {error}" for flag, error in refused.items())


@pytest.mark.parametrize("name", ["explain", "repair", "similarity", "tune", "debias"])
def test_a_command_that_needs_weights_offers_no_flag_for_servers(name):
    assert {option.name for option in options_of(COMMANDS[name])}.isdisjoint(SERVER_FLAGS)


@pytest.mark.parametrize("name", COMMANDS)
def test_at_most_a_dozen_flags_stand_outside_the_named_panels(name):
    for command in getattr(COMMANDS[name], "commands", {name: COMMANDS[name]}).values():
        first = [option.name for option in options_of(command) if not option.rich_help_panel]
        assert 0 < len(first) <= 12, first
        assert name != "compare" or {"train", "gate", "benchmark", "report", "json", "comment", "limits"} <= set(first)


def test_the_engineers_commands_come_first(run):
    shown = run("--help")[1].partition("Check a fine-tune")[2]
    places = [shown.index(f" {name} ") for name in ("scan", "compare", "explain", "repair", "measure", "study")]
    assert places == sorted(places)


def test_no_help_imports_what_is_slow_to_import():
    script = f"""
import contextlib, sys
from biasdiff.cli import main
for words in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
sys.exit(", ".join(sys.modules.keys() & {{"numpy", "pandas", "scipy", "torch", "transformers"}}) or 0)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_the_help_lists_only_the_benchmarks_that_a_command_runs(capsys):
    def help_of(command):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        return " ".join(capsys.readouterr().out.replace("│", " ").split())

    compare, measure, match = map(help_of, ("compare", "measure", "match"))
    assert summary_of("replay")[:30] in compare and summary_of("replay")[:30] not in measure + match
    assert "starter-questions, associations, replay" in compare and "associations, replies" in measure
    assert "Presets" not in match and "match on. Repeatable" not in match
