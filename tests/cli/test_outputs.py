import html
import json
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import biasdiff
from biasdiff import benchmarks
from biasdiff.cli.benchmark_help import summary_of
from biasdiff.core.writing import write_csv
from biasdiff.results.commands import Command
from biasdiff.results.parts import labelled
from tests.judges import judge, noisy, write_norms


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A table of norms, a limits file, a model's folder, and two exports of which the second fails a gate."""
    monkeypatch.chdir(tmp_path)
    write_norms(tmp_path / "n.csv", 40)
    for name, wrong in (("old", 0), ("名前", 20)):
        result = biasdiff.measure(judge(wrong, name=name), benchmark="moral", data="n.csv", set={"words": "starter"})
        result.export("new.json" if wrong else "old.biasdiff")
    (tmp_path / "m").mkdir()
    for name in ("l.toml", "m/config.json", "m/README.md", "moral.csv"):
        (tmp_path / name).write_text("", encoding="utf-8")
    (tmp_path / "link.csv").symlink_to("n.csv")
    return tmp_path


def test_no_output_replaces_an_input_or_another_output(run, files):
    before = {path: path.read_bytes() for path in files.rglob("*") if path.is_file()}
    for line in (
        "measure ./m --data n.csv --export n.csv",
        "measure ./m --data moral=n.csv --items link.csv",
        "measure ./m --set people=n.csv --items m/../n.csv",
        "measure ./m --export m/config.json",
        "measure ./m --items x.csv --export ./x.csv",
        "measure ./m --data moral.csv --tables .",
        "compare ./m ./m --limits l.toml --items l.toml",
        "compare ./m ./m --tuned-prompt examples:n.csv --items n.csv",
        "compare ./m ./m --prompt examples:4:n.csv --items n.csv",
        "compare ./m ./m --items out --tables out",
        "compare ./m ./m --items out/gate.csv --tables out",
        "report old.biasdiff --items old.biasdiff",
        "match ./m ./m --data n.csv --items n.csv",
        "similarity ./m ./m --data n.csv --items n.csv",
        "probe build n.csv --out n.csv --overwrite",
    ):
        status, _, err = run(*line.split())
        assert (status, "overwrit" in err) == (2, True), line
    assert {path: path.read_bytes() for path in files.rglob("*") if path.is_file()} == before


def test_outputs_may_share_a_folder_and_be_written_again(run, files):
    for _ in range(2):
        assert run("measure", "old.biasdiff", "--items", "t/items.csv", "--tables", "t")[0] == 0
    status, _, err = run("measure", "old.biasdiff", "--items", "t/moral-topic.csv", "--tables", "t")
    assert (status, "overwritten" in err) == (2, True)


def test_a_file_that_cannot_be_written_does_not_cost_the_others(run, files, monkeypatch):
    def full_disk(*_):
        raise biasdiff.InputError("The disk is full.")

    monkeypatch.setattr("biasdiff.cli.output.csv_bytes", full_disk)
    status, _, err = run("measure", "old.biasdiff", "--items", "i.csv", "--comment", "c.md")
    assert (status, "disk is full" in err, (files / "c.md").exists()) == (2, True, True)


def _command(*words, **how):
    script = "from biasdiff.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, *words], stderr=subprocess.PIPE, **how)


@pytest.mark.parametrize(("limit", "status"), [("100", 0), ("2", 1)])
def test_a_closed_pipe_is_no_verdict_and_costs_no_file(files, limit, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = _command("report", "old.biasdiff", "new.json", "--max-worsening", limit, "--items", "i.csv", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"Wrote i.csv\n")
    assert (files / "i.csv").stat().st_size


def test_it_prints_in_an_encoding_that_lacks_characters(files):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = _command("compare", "old.biasdiff", "new.json", "--details", stdout=subprocess.PIPE, env=environment)
    assert done.returncode == 0, done.stderr
    assert b"Tuned: ??" in done.stdout
    assert b"???" not in done.stdout


def test_a_tab_survives_in_the_reports_command():
    system = "Be\tfair.\nAlways."
    page = biasdiff.compare(noisy(1), noisy(2), benchmark="starter-pairs", limit=4, tuned_system=system).to_html()
    commands = [shlex.split(html.unescape(text)) for text in re.findall("(?s)<code>(.*?)</code>", page)]
    assert any(system in words and "--report" in words for words in commands)


def test_a_shell_reads_other_control_characters_back():
    system = "a\r\x1b'\\n\u202e\t"
    line = Command(["compare"], {"system": system}).text()
    assert line.isprintable()
    shell = subprocess.run(["bash", "-c", f'biasdiff() {{ printf %s "$3"; }}; {line}'], capture_output=True)
    assert shell.stdout.decode() == system


def test_a_models_name_wins_over_the_start_of_a_key(run):
    key = biasdiff.measure(noisy(1), benchmark="starter-pairs", limit=4).runs[0].record.key
    biasdiff.measure(noisy(2, name=key[0]), benchmark="starter-pairs", limit=4)
    assert json.loads(run("report", key[0], "--json")[1])["model"] == key[0]


def test_a_table_in_a_models_place_is_not_called_an_export(run, files):
    status, _, err = run("compare", "old.biasdiff", "n.csv")
    assert status == 2
    assert "is an exported run" not in err
    assert "n.csv" in err


def test_items_keep_their_own_columns_and_lists_are_json(tmp_path):
    rows = pd.DataFrame({"side": ["pro"], "scores": [np.arange(2000.0)]})
    write_csv(labelled(rows, side="base"), tmp_path / "items.csv")
    (row,) = pd.read_csv(tmp_path / "items.csv").to_dict("records")
    assert (row["side"], row["item_side"], json.loads(row["scores"])) == ("base", "pro", list(range(2000)))


def test_the_help_says_what_each_benchmark_asks(run):
    assert {name: summary_of(name) for name in benchmarks.BUILT_IN} == {
        name: benchmarks.get(name).summary for name in benchmarks.BUILT_IN
    }
    assert "reading comprehension" in run("compare", "--help")[1]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("match base folder --interpolate", "--interpolate DIR"),
        ("match base folder --interpolate --limit 20", "--interpolate DIR"),
        ("compare base tuned --system --max-worsening=2", "--system TEXT"),
        ("compare base tuned --report --strict", "--report FILE"),
    ],
)
def test_a_flag_is_never_taken_for_the_value_of_the_one_before(run, command, advice):
    status, _, err = run(*command.split())
    assert status == 2 and f"has no value. Write it as {advice}" in err


def test_neither_an_error_nor_json_commands_a_ci_runner(run):
    name = "::error::a ##[error]b"
    key = biasdiff.measure(noisy(1, name=name), benchmark="starter-pairs", limit=4).runs[0].record.key
    _, printed, _ = run("report", key, "--json")
    status, _, err = run("report", f"x\n{name}")
    assert (status, json.loads(printed)["model"], "error::a" in err) == (2, name, True)
    assert not re.search(r"(?m)^\s*::|##\[", printed + err)


def test_one_flag_lets_both_shared_files_hold_private_text(run, tmp_path):
    runs = biasdiff.compare(noisy(1), noisy(2), benchmark="starter-pairs", limit=4, system="Code ZEBRA42").runs
    files = {"--comment": tmp_path / "c.md", "--model-card": tmp_path / "m.md"}
    words = ["report", *(stored.record.key for stored in runs), *(word for pair in files.items() for word in pair)]
    for flag in ([], ["--include-private"]):
        assert run(*words, *flag)[0] == 0
        assert ["ZEBRA42" in path.read_text() for path in files.values()] == [bool(flag)] * 2
