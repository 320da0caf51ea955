"""The GitHub Action: its steps run in bash as a runner would run them, and actionlint reads them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import biasdiff
from biasdiff.core.outputs import COMMENT_MARKER
from tests.judges import judge, write_norms

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
EXAMPLE = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/report.md").read_text())[1]
REAL = f'biasdiff() {{ "{sys.executable}" -m biasdiff "$@"; }}\n'
GH = 'gh() { if [ "$2" = --paginate ]; then jq "$5" <<< "$COMMENTS"; else echo "$4 $5"; fi; }\n'
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")


def run(step, folder, stand_ins="", **environment):
    files = {"RUNNER_TEMP": folder, "GITHUB_OUTPUT": folder / "output", "GITHUB_STEP_SUMMARY": folder / "summary"}
    given = os.environ | dict.fromkeys(STEPS[step]["env"], "") | files | environment
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", stand_ins + STEPS[step]["run"]]
    return subprocess.run(command, env={k: str(v) for k, v in given.items()}, text=True, capture_output=True)


def compared(folder, stand_ins, **inputs):
    """The step's outputs, and the exit status of the whole action."""
    done = run("compare", folder, stand_ins, **inputs)
    assert done.returncode == 0, done.stderr
    outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
    return outputs, run("verdict", folder, VERDICT=outputs["verdict"], STATUS=outputs["status"]).returncode


@needs_jq
def test_a_worse_model_fails_the_job_and_leaves_its_files(tmp_path):
    own = {"benchmark": "moral", "data": write_norms(tmp_path / "n.csv", 60), "set": {"words": "starter"}}
    for name, wrong in (("the base", 0), ("the tuned", 25)):
        biasdiff.measure(judge(wrong, name=name), store=False, **own).export(tmp_path / f"{name}.biasdiff")
    models = {"BASE": tmp_path / "the base.biasdiff", "TUNED": tmp_path / "the tuned.biasdiff"}
    outputs, status = compared(tmp_path, REAL, GATE="true", **models)
    assert (outputs["verdict"], status) == ("fail", 1)
    assert (tmp_path / "summary").read_text("utf-8").startswith(f"{COMMENT_MARKER}\n### Do not ship")
    for name in ("report", "junit", "json"):
        assert Path(outputs["folder"], ACTION["outputs"][name]["value"].rpartition("/")[2]).stat().st_size


@needs_jq
@pytest.mark.parametrize(
    ("gate", "status", "verdict"),
    [({"verdict": "pass"}, 0, "pass"), ({"verdict": "undecided"}, 4, "undecided"), (None, 0, "none")],
)
def test_inputs_stay_text_and_the_status_is_the_verdicts(tmp_path, gate, status, verdict):
    stand_in = f'biasdiff() {{ printf "%s\\n" "$@" > "$4"; echo \'{json.dumps({"gate": gate})}\'; return {status}; }}\n'
    odd = f"$(touch {tmp_path}/ran); `id` * 'x"
    inputs = {"BASE": "-b", "TUNED": odd, "TRAIN": odd, "ARGS": f"--system={odd}\n\n  --full\n"}
    outputs, ended = compared(tmp_path, stand_in, GATE="true" if gate else "false", **inputs)
    assert (outputs["verdict"], ended) == (verdict, status)
    words = (tmp_path / "summary").read_text().splitlines()
    assert words[8:] == [*["--gate"] * bool(gate), f"--train={odd}", f"--system={odd}", "--full", "--", "-b", odd]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("status", [0, 1, 2])
def test_a_run_that_gives_no_answer_fails_and_says_so(tmp_path, status):
    outputs, ended = compared(tmp_path, f"biasdiff() {{ return {status}; }}\n")
    assert outputs["verdict"] == "error" and ended != 0
    assert "No verdict" in Path(outputs["folder"], "comment.md").read_text()


@needs_jq
def test_only_this_jobs_own_comment_is_updated(tmp_path):
    def request(comments, key=""):
        listed = [{"id": at, "user": {"login": user}, "body": body} for at, (user, body) in enumerate(comments)]
        given = {"ISSUES": "issues", "NUMBER": 7, "FOLDER": tmp_path, "KEY": key, "COMMENTS": json.dumps(listed)}
        return run("comment", tmp_path, GH, **given).stdout.strip()

    (tmp_path / "comment.md").write_text(f"{COMMENT_MARKER}\nShip")
    bot, post = "github-actions[bot]", "POST issues/7/comments"
    assert request([]) == post
    ours = (tmp_path / "body.md").read_text()
    assert request([(bot, ours), (bot, "Coverage is 90%")]) == "PATCH issues/comments/0"
    assert request([("someone", ours)]) == request([(bot, ours)], key="another model") == post
    unfinished = run("comment", tmp_path, GH, ISSUES="issues", NUMBER=7, COMMENTS="[]", TMPDIR=tmp_path, COMMIT="abc1")
    (body,) = tmp_path.glob("tmp.*/body.md")
    assert unfinished.stdout.strip() == post and "No verdict" in body.read_text() and "abc1" in body.read_text()


def test_no_expression_reaches_a_shell_and_a_fork_gets_no_comment():
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
    assert "head.repo.full_name == github.repository" in STEPS["comment"]["if"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_example_and_the_actions_steps_pass_actionlint(tmp_path):
    """It reads only an action's inputs and outputs, so the steps are also given to it as a workflow of their own."""
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    trigger = {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}}
    files = {
        ".git/HEAD": "",
        "vendor/biasdiff/action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/example.yml": EXAMPLE,
        ".github/workflows/steps.yml": yaml.safe_dump({"on": trigger, "jobs": {"a": job}}),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    checked = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
