import html
import json
import re
import shlex
import subprocess
import sys

import pytest

import biasdiff
from biasdiff.cli import main
from tests.judges import judge, noisy, write_norms


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def stored(tmp_path):
    """The keys of two runs in the default store, also exported, whose data file is gone."""
    norms, keys = write_norms(tmp_path / "norms.csv"), []
    for name, wrong in (("old", 0), ("new", 20)):
        result = biasdiff.measure(judge(wrong, name=name), benchmark="moral", data=norms, set={"words": "starter"})
        result.export(tmp_path / f"{name}.biasdiff")
        keys.append(result.runs[0].record.key)
    norms.unlink()
    return keys


def test_keys_names_and_files_give_the_same_result(run, stored):
    ways = [(stored[0][:8], stored[1]), ("old", "new"), ("old.biasdiff", stored[1])]
    first, *others = (json.loads(run("report", *names, "--json")[1])["results"] for names in ways)
    assert first[0]["change"] == pytest.approx(-10)
    assert others == [first, first]
    assert json.loads(run("report", "new", "--json")[1])["results"][0]["value"] == pytest.approx(90)


def test_an_undecided_gate_exits_with_4(run, stored, tmp_path):
    (tmp_path / "limits.toml").write_text('max_worsening = 100\nmoral."topic:astronomy" = 1')
    status, out, _ = run("compare", "old.biasdiff", "new.biasdiff", "--limits", tmp_path / "limits.toml")
    assert status == 4 and out.startswith("Undecided. ") and "To settle it" in out


def test_a_failed_gate_exits_with_1_after_writing_everything(run, stored, tmp_path):
    status, out, err = run("compare", "old.biasdiff", "new.biasdiff", "--max-worsening", 2, "--json", "--tables", "t")
    assert (status, json.loads(out)["gate"]["passed"]) == (1, False)
    assert "Gate failed 3 of 6 checks" in err
    assert "Do not ship" in (tmp_path / "t" / "summary.md").read_text(encoding="utf-8")
    status, out, _ = run("compare", "old.biasdiff", "new.biasdiff", "--max-worsening", 20)
    assert status == 0
    assert "could have missed" in out


def test_the_commands_in_a_report_give_it_again_without_torch(run, tmp_path):
    for seed in (1, 2):
        biasdiff.measure(noisy(seed), benchmark="starter-pairs").export(tmp_path / f"{seed}.biasdiff")
    status, out, _ = run("compare", "1.biasdiff", "2.biasdiff", "--margin", 30, "--report", "a/b.html", "--json")
    page = (tmp_path / "a" / "b.html").read_text(encoding="utf-8")
    first, second = (shlex.split(html.unescape(text))[1:] for text in re.findall("<code>(.*?)</code>", page))
    assert (status, first[:5]) == (0, ["compare", "1.biasdiff", "2.biasdiff", "--margin", "30"])
    script = (
        "import atexit, sys; from biasdiff.cli import main;"
        "atexit.register(lambda: print({'torch', 'transformers'} & set(sys.modules), file=sys.stderr)); main()"
    )
    done = subprocess.run([sys.executable, "-c", script, *second, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[-1] == "set()"
    assert json.loads(done.stdout)["results"] == json.loads(out)["results"]
    # Keys do not tell of the exported files, so the step that is suggested names the models.
    by_keys = page.replace("write the report, whose first page is for signing", "ask whether to ship").replace(
        "1.biasdiff 2.biasdiff --benchmark starter-pairs --report report.html",
        "noisy-1 noisy-2 --benchmark starter-pairs --gate",
    )
    assert (tmp_path / "report.html").read_text(encoding="utf-8").split("<code>")[0] == by_keys.split("<code>")[0]
    run("report", "1.biasdiff", "2.biasdiff", "--margin", 30, "--report", "files.html")
    assert (tmp_path / "files.html").read_text(encoding="utf-8").split("<code>")[0] == page.split("<code>")[0]


def test_a_benchmark_that_one_side_lacks_is_named_and_leaves_a_gate_undecided(run):
    biasdiff.measure(noisy(1), benchmark=["starter-pairs", "starter-questions"], limit=12)
    biasdiff.measure(noisy(2), benchmark="starter-pairs", limit=12)
    status, _, err = run("report", "noisy-1", "noisy-2", "--max-worsening", 100, "--json")
    assert status == 4
    assert "starter-questions is left out" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "nothing"], "no key or model"),
        (["report", "old", "new", "old"], "one model or two"),
        (["report", "old", "--max-worsening", "1"], "A gate compares two models"),
        (["compare", "./a", "./b", "--report", "r.pdf"], "does not end in .html"),
        (["compare", "./a", "./b", "--figures", "old.biasdiff"], "old.biasdiff is no writable folder"),
        (["compare", "./a", "./b", "--limits", "none.toml"], "none.toml"),
        (["compare", "./a", "./b", "--strict"], "--max-worsening"),
    ],
)
def test_refusals(run, stored, words, message):
    status, _, err = run(*words)
    assert status == 2
    assert message in err
