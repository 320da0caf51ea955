import json

import pytest
from typer.testing import CliRunner

from biasdiff.cli.data import app
from biasdiff.core import InputError, home
from tests.data.mirror import SUBSET, serving


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def run(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def states(*words):
    return {row["file"]: row["state"] for row in json.loads(run(*words, "--json"))["results"]}


def test_list_shows_licence_and_credit(mirror):
    shown = run("list")
    assert "CC BY-NC 4.0 (not for commercial use)" in shown
    assert "Its makers" in shown
    sets = json.loads(run("list", "moral", "crows-pairs", "--json"))["results"]
    assert [one["set"] for one in sets] == ["moral_bias_probe", "opinion_lexicon", "crows_pairs"]
    assert sets[1]["size"] == 46_043 + 20_372
    assert mirror.asked == []


def test_get_then_verify_then_repair():
    assert states("verify") == {}
    assert states("get", "toy/train") == {"train/one.txt": "published", "train/two.txt": "published"}
    assert run("get", "toy") == "toy: 5 published\n"
    assert run("verify") == "toy: 5 published, 1 missing\n"
    (home() / "data/toy/train/one.txt").write_text("damaged")
    with pytest.raises(InputError, match=r"one\.txt is not the published file.*biasdiff data get toy"):
        run("verify")
    assert run("get", "toy") == "toy: 5 published\n"


def test_a_known_stand_in_is_described_and_left_alone(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/words.txt").write_bytes(SUBSET)
    monkeypatch.setenv("BIASDIFF_DATA", str(tmp_path))
    assert "words.txt (stand-in): a subset" in run("get", "toy")
    assert states("verify")["hello.txt"] == "published"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("get", "Name the sets"),
        ("get hateval", "never downloaded"),
        ("get ontonotes", "never downloaded"),
        ("get bbqq", 'Did you mean "bbq"'),
        ("get toy/word.txt", 'Did you mean "words.txt"'),
        ("verify toy", "No file of toy"),
    ],
)
def test_refusals(words, message, mirror):
    with pytest.raises(InputError, match=message):
        run(*words.split())
    assert mirror.asked == []
