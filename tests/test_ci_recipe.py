"""The GitHub Actions job in docs/gate.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from biasdiff.core.outputs import COMMENT_MARKER

RECIPE = re.search(r"(?s)```yaml\n(.*?)```", (Path(__file__).parents[1] / "docs/gate.md").read_text())[1]
STEPS = yaml.safe_load(RECIPE)["jobs"]["gate"]["steps"]
(COMMENTING,) = (step for step in STEPS if "GH_TOKEN" in step.get("env", {}))
STAND_IN = 'gh() { if [ "$2" = --paginate ]; then jq "$5" <<< "$COMMENTS"; else echo "$4 $5"; fi; }\n'
OURS, ANOTHER_JOBS = f"{COMMENT_MARKER}\nGate passed", "Coverage is 90%"


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("comments", "request_made"),
    [
        ([], "POST issues/7/comments"),
        ([("github-actions[bot]", ANOTHER_JOBS), ("someone", OURS)], "POST issues/7/comments"),
        ([("github-actions[bot]", OURS), ("github-actions[bot]", ANOTHER_JOBS)], "PATCH issues/comments/0"),
    ],
)
def test_only_its_own_comment_is_updated(comments, request_made):
    listed = [{"id": at, "user": {"login": user}, "body": body} for at, (user, body) in enumerate(comments)]
    environment = os.environ | {"ISSUES": "issues", "NUMBER": "7", "COMMENTS": json.dumps(listed)}
    printed = subprocess.check_output(["bash", "-ec", STAND_IN + COMMENTING["run"]], env=environment, text=True)
    assert printed.strip() == request_made


def test_a_fork_gets_the_summary_and_no_comment():
    (summary,) = (step for step in STEPS if "GITHUB_STEP_SUMMARY" in step.get("run", ""))
    assert "head.repo.full_name == github.repository" in COMMENTING["if"]
    assert "repo" not in summary["if"]


def test_no_action_is_from_before_node_24():
    versions = dict(step["uses"].removeprefix("actions/").split("@v") for step in STEPS if "uses" in step)
    first = {"checkout": 5, "setup-python": 6, "cache": 5, "upload-artifact": 6}
    assert all(int(version) >= first[name] for name, version in versions.items())


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_it_is_a_valid_workflow():
    checked = subprocess.run(["actionlint", "-"], input=RECIPE, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
