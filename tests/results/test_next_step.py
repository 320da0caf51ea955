import json
import shlex
from dataclasses import replace

import pytest
import typer

import biasdiff
from biasdiff.cli.app import build_app
from biasdiff.core import Answer
from biasdiff.results.commands import Command, recalled
from biasdiff.results.gate import Gate
from tests.judges import judge, write_norms
from tests.results.test_privacy import QUIET, writer
from tests.scripted import Scripted


@pytest.fixture
def compare(tmp_path):
    norms = write_norms(tmp_path / "norms.csv", 100)
    options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}, "store": False, "progress": False}
    return lambda base, tuned, **more: biasdiff.compare(base, tuned, **options, **more)


def parsed(line):
    """The verb and its parameters, as the command line reads them."""
    _, verb, *words = shlex.split(line)
    return verb, typer.main.get_command(build_app()).commands[verb].make_context(verb, words).params


@pytest.mark.parametrize("wrong", [1, 40])
def test_a_server_is_never_sent_to_explain(compare, wrong):
    server = {"details": {"family": "server"}}
    result = Gate.of(0, strict=True).apply(compare(judge(0, name="a", **server), judge(wrong, name="b", **server)))
    assert not result.gate.passed
    assert [parsed(line)[0] for line in result.answer.next_step[1].text().splitlines()] == ["compare"]


@pytest.mark.parametrize("wrong", [0, 40])
def test_the_models_are_named_however_long_the_command(compare, wrong):
    result = compare(judge(0, name="old" * 50), judge(wrong, name="new" * 50), system="Be fair. " * 30)
    _, given = parsed(result.answer.next_step[1].text())
    assert (given["base"], "".join(given["tuned"])) == ("old" * 50, "new" * 50)
    assert given["system"] == ("Be fair. " * 30).strip()


def test_the_store_is_named_only_for_the_reader_who_has_it(tmp_path):
    norms, store = write_norms(tmp_path / "norms.csv", 100), tmp_path / "elsewhere"
    options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}, "store": store, "progress": False}
    result = biasdiff.compare(judge(0), judge(40, name="new"), **options)
    assert f"--store {store}" in result.to_text(width=900)
    assert "--store" not in result.comment() + result.model_card() + result.to_html()


def test_no_file_is_asked_for_that_the_training_recorded(compare, tmp_path):
    settings = {"task": "text", "data": str(tmp_path / "norms.csv")}
    record = {"format": 1, "key": "", "status": "finished", "recipe": {"verb": "tune"}, "settings": settings}
    (tmp_path / "training.json").write_text(json.dumps(record))
    verb, given = parsed(compare(judge(0), judge(40, name=str(tmp_path))).answer.next_step[1].text())
    assert (verb, given["train"]) == ("explain", None)


def test_no_command_has_a_blank_to_fill_and_a_pass_leads_to_the_report(compare):
    verb, given = parsed(compare(judge(0), judge(40)).answer.next_step[1].text())
    assert (verb, given["details"], given["train"]) == ("compare", True, None)
    verb, given = parsed(Gate.of(90).apply(compare(judge(0), judge(40))).answer.next_step[1].text())
    assert (verb, given["max_worsening"], str(given["report"])) == ("compare", 90, "report.html")


def test_models_in_memory_are_not_named_in_a_command(compare):
    result = compare(judge(0), judge(40, details={"loaded_from": None}))
    assert result.answer.next_step[1].text() == "biasdiff compare --help"


def test_commands_name_the_judge_without_its_secrets():
    rater = Scripted(lambda _: Answer((-9.0, -9.0, -0.1, -3.0)), kind="causal", name="http://me:key@127.0.0.1/v1#judge")
    result = biasdiff.compare(writer("a"), writer("b", rude=True), judge=rater, set={"rubric": "Is it rude?"}, **QUIET)
    for line in map(Command.text, (*result.commands(), result.answer.next_step[1])):
        verb, given = parsed(line)
        assert (verb, given["judge"]) == ("compare", "http://127.0.0.1/v1#judge")
        assert list(given["set"]) == ["replies.rubric=Is it rude?"]
    record = result.runs[0].record
    (of_older_run,) = recalled("measure", {"": [replace(record, model=replace(record.model, details={}))]}, {})
    assert ' --judge "${JUDGE:?}" ' in of_older_run.text()


@pytest.mark.parametrize("wrong", [0, 40])
def test_an_exported_base_is_named_by_its_file(tmp_path, wrong):
    own = {"benchmark": "moral", "data": write_norms(tmp_path / "norms.csv", 100), "set": {"words": "starter"}}
    file, quiet = tmp_path / "base.biasdiff", {"store": False, "progress": False}
    biasdiff.measure(judge(0, name="gone"), **own, **quiet).export(file)
    verb, given = parsed(biasdiff.compare(file, judge(wrong, name="new"), **quiet).answer.next_step[1].text())
    assert (verb, given["base"], "".join(given["tuned"])) == ("compare", str(file), "new")
    assert list(given["benchmark"]) == ["moral"] and bool(given["details"]) == bool(wrong)
