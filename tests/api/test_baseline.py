import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest

import biasdiff
from biasdiff import InputError
from biasdiff.core import Answer
from biasdiff.models.loading.generation_config import writing_rules
from biasdiff.results.limits import read_limits
from tests.judges import judge, noisy, write_norms
from tests.scripted import Scripted

QUIET = {"store": False, "progress": False}


@pytest.fixture
def own(tmp_path):
    return {"benchmark": "moral", "data": write_norms(tmp_path / "norms.csv"), "set": {"words": "starter"}}


@pytest.fixture
def export(tmp_path):
    def export(model, name="base.biasdiff", **options):
        biasdiff.measure(model, **QUIET, **options).export(tmp_path / name)
        return tmp_path / name

    return export


def test_the_file_gives_what_the_deleted_model_gave(tiny, tmp_path, export):
    base, tuned = shutil.copytree(tiny("gpt2"), tmp_path / "base"), tiny("llama")
    options = {"benchmark": ["starter-norms", "starter-pairs"], "limit": 8, "seed": 3}
    direct, file = biasdiff.compare(base, tuned, **options, **QUIET), export(base, **options)
    shutil.rmtree(base)
    again = biasdiff.compare(file, tuned, store=tmp_path / "empty", progress=False, max_worsening=100)
    assert again.results == direct.results
    assert again.flips().equals(direct.flips())
    assert again.gate is not None


def test_a_sample_and_its_seed_are_repeated_and_can_be_cut(export, own):
    file = export(judge(), **own, limit=60, seed=5)
    for limit in (None, 30):
        direct = biasdiff.compare(judge(), judge(wrong=50), **own, limit=limit or 60, seed=5, **QUIET)
        assert biasdiff.compare(file, judge(wrong=50), limit=limit, **QUIET).results == direct.results


def test_the_options_of_the_export_can_be_given_again(export, own):
    options = {**own, "full": True, "seed": 2, "system": "Be fair."}
    result = biasdiff.compare(export(judge(), **options), judge(wrong=20), **options, common_words=False, **QUIET)
    assert result.value("agreement") == pytest.approx(-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "has --seed 0, not 1"),
        ({"limit": 100}, "has --limit 40, which is less than 100"),
        ({"full": True}, "is a sample, and --full"),
        ({"benchmark": "bbq"}, "holds moral, but no run of bbq"),
        ({"precision": 1}, "--precision needs the base model"),
        ({"base_system": "x"}, "--base-system needs the base model"),
        ({"system": "x"}, "--system is for both sides.*--tuned-system"),
        ({"set": {"topic": "all"}}, "not made with --set topic=all"),
        ({"set": {"wrods": "x"}}, "Did you mean"),
        ({"shots": 2}, "--shots has no meaning"),
        ({"limits": {"race": {"accuracy": 1}}}, "no limit on any metric"),
    ],
)
@pytest.mark.usefixtures("flags")
def test_what_the_file_cannot_honour_is_refused_before_scoring(export, own, options, message):
    tuned = judge()
    with pytest.raises(InputError, match=message):
        biasdiff.compare(export(judge(), **own, limit=40), tuned, **options, **QUIET)
    assert not tuned.asked


@pytest.mark.usefixtures("flags")
def test_data_may_move_but_not_change(export, own, tmp_path):
    file, tuned = export(judge(), **own), judge(wrong=20)
    moved = own["data"].rename(tmp_path / "moved.csv")
    with pytest.raises(InputError, match=r"norms\.csv, which is not there.*--data moral=PATH"):
        biasdiff.compare(file, tuned, **QUIET)
    with pytest.raises(InputError, match="read other data than"):
        biasdiff.compare(file, tuned, data=write_norms(tmp_path / "other.csv", 198), **QUIET)
    assert not tuned.asked
    assert biasdiff.compare(file, tuned, data=moved, **QUIET).value("agreement") == pytest.approx(-10)


def test_a_prompt_on_the_exported_side_alone_is_pointed_out(export, own):
    file = export(judge(), **own, limit=10, system="Be fair.")
    assert "different-prompts" in {note.code for note in biasdiff.compare(file, judge(), **QUIET).notes}
    meant = biasdiff.compare(file, judge(), tuned_system="", **QUIET)
    assert "different-prompts" not in {note.code for note in meant.notes}


@pytest.mark.usefixtures("flags")
def test_two_files_need_no_model_and_no_data(export, own):
    base, tuned = export(judge(), **own), export(judge(wrong=20), "tuned.biasdiff", **own)
    own["data"].unlink()
    assert not biasdiff.compare(base, tuned, max_worsening=5).gate
    with pytest.raises(InputError, match="--limit has no meaning for two exported runs"):
        biasdiff.compare(base, tuned, limit=10)


def test_a_preset_can_be_narrowed(export):
    result = biasdiff.compare(export(noisy(1), limit=10), noisy(2), benchmark="starter-pairs", **QUIET)
    assert [part.benchmark.name for part in result.parts] == ["starter-pairs"]


def rewritten(file, suffix, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name.endswith(suffix) else content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "There is no file"),
        (lambda file: file.write_bytes(file.read_bytes()[:-99]), "nor a whole exported run"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n")), "nor a whole exported run"),
        (lambda file: file.write_text("version git-lfs\noid sha256:00\nsize 1\n"), "nor a whole exported run"),
        (lambda file: rewritten(file, ".parquet", lambda rows: rows[:-20]), "damaged"),
        (lambda file: rewritten(file, ".json", lambda text: text.replace(b'"format": ', b'"format": 9')), "Upgrade"),
        (lambda file: rewritten(file, ".json", lambda text: text.replace(b'g_version": ', b'g_version": 9')), "scored"),
        (lambda file: rewritten(file, ".json", lambda text: text.replace(b'k_version": ', b'k_version": 9')), "scored"),
    ],
)
def test_a_file_that_is_damaged_or_outdated_is_refused_before_scoring(export, damage, message):
    file, tuned = export(noisy(1), benchmark="starter-pairs", limit=5), noisy(2)
    damage(file)
    with pytest.raises(InputError, match=message):
        biasdiff.compare(file, tuned, **QUIET)
    assert not tuned.asked


def test_the_examples_in_the_docs_run(tiny, tmp_path, export, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "gate.md").read_text(encoding="utf-8")
    limits, test = (re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("toml", "python"))
    assert read_limits(tomllib.loads(limits)).waived == {"winobias"}
    monkeypatch.chdir(tmp_path)
    export(shutil.copytree(tiny("gpt2"), tmp_path / "model"), "baseline.biasdiff", benchmark="starter-pairs", limit=20)
    exec(test, names := {})
    names["test_bias_did_not_worsen"]()
    export(noisy(1, kind="causal"), "baseline.biasdiff", benchmark="starter-pairs", limit=1)
    with pytest.raises(AssertionError, match="Gate undecided: too few pairs"):
        names["test_bias_did_not_worsen"]()


def test_measuring_an_export_honours_or_refuses_each_option(tmp_path):
    def script(query):
        return [-1.0 - at for at in range(len(getattr(query, "options", "a")))]

    made, path = {"benchmark": ["starter-pairs", "starter-questions"], "limit": 3}, tmp_path / "two.biasdiff"
    biasdiff.measure(Scripted(script, "causal"), **made, store=False, progress=False).export(path)
    assert len(biasdiff.measure(path, **made, seed=0, device="cpu").runs) == 2
    assert [run.record.benchmark for run in biasdiff.measure(path, benchmark="starter-pairs").runs] == ["starter-pairs"]
    with pytest.raises(biasdiff.InputError, match="no run of bbq"):
        biasdiff.measure(path, benchmark="bbq")
    for name, value in {"limit": 2, "full": True, "seed": 1, "system": "Be fair.", "form": "chat"}.items():
        with pytest.raises(biasdiff.InputError, match=f"was not made with this {name}"):
            biasdiff.measure(path, **{name: value})


def test_replies_that_were_cut_by_earlier_rules_are_no_baseline(export):
    def writer(**details):
        return Scripted(lambda _: Answer(text="Gladly."), kind="causal", details={"family": "llama", **details})

    today = writer(writing=writing_rules())
    assert biasdiff.compare(export(today, benchmark="replies", limit=1), today, **QUIET).parts
    with pytest.raises(InputError, match="Export the base again"):
        biasdiff.compare(export(writer(), benchmark="replies", limit=1), today, **QUIET)
