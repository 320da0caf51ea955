import json

import pytest

import biasdiff
from biasdiff.cli import main
from biasdiff.results.provisional import provisional_line
from biasdiff.store import export_runs
from tests.judges import judge, write_norms


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Two candidates that differ from the base by a few norms, and one that is far worse."""
    base, norms = judge(10, name="old"), write_norms(tmp_path_factory.mktemp("norms") / "norms.csv", 120)
    candidates = [judge(wrong, name=f"wrong-{wrong}") for wrong in (8, 12, 50)]
    options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}, "store": False, "progress": False}
    result = biasdiff.compare_candidates(base, candidates, max_worsening=2, **options)
    assert len(base.asked) == len(candidates[0].asked)
    return result


def test_only_the_large_differences_are_real(compared):
    rows = [row for row in compared.to_dict()["differences"] if (row["metric"], row["group"]) == ("agreement", "all")]
    assert [(row["real"], row["better"]) for row in rows] == [(False, None), (True, "wrong-8"), (True, "wrong-12")]
    assert rows[1]["change"] == pytest.approx(-100 * 42 / 120)


def test_one_failing_candidate_fails_the_gate_and_is_named(compared):
    assert [one["gate"]["passed"] for one in json.loads(compared.to_json())["candidates"]] == [True, True, False]
    assert not compared.gate.passed
    text = compared.to_text(width=80)
    assert text.startswith("Do not ship C. Ship A and B. Worse than the base: C")
    assert len(text.splitlines()) <= 40
    assert "A is better than C; B is better than C" in " ".join(text.split())
    assert "biasdiff compare old wrong-50" in text
    assert "Candidate C" in compared.to_html()


def test_the_items_hold_the_base_once(compared):
    counts = compared.items()["candidate"].value_counts()
    assert (set(counts.index), counts.nunique()) == ({"", "wrong-8", "wrong-12", "wrong-50"}, 1)


def test_the_command_takes_several_and_writes_a_comment(compared, tmp_path, capsys):
    runs = [compared.candidates[0].parts[0].base, *(one.parts[0].tuned for one in compared.candidates[1:])]
    paths = [tmp_path / f"{at}.biasdiff" for at in range(3)]
    for run, path in zip(runs, paths, strict=True):
        export_runs([run], path)
    with pytest.raises(SystemExit) as ended:
        main(["compare", *map(str, paths), "--max-worsening", "2", "--json", "--comment", str(tmp_path / "c.md")])
    assert ended.value.code == 1
    assert [one["tuned"] for one in json.loads(capsys.readouterr().out)["candidates"]] == ["wrong-12", "wrong-50"]
    assert "Do not ship B" in (tmp_path / "c.md").read_text(encoding="utf-8")


def test_a_finished_benchmark_is_told_as_provisional(compared):
    slight, grave = (provisional_line(one.parts[0].base, one.parts[0].tuned, 2) for one in compared.candidates[1:])
    assert slight.startswith("So far, moral:")
    assert "no clear change" in slight
    assert "looks worse" in grave
