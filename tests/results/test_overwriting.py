import os

import pytest

import biasdiff
from biasdiff import InputError
from tests.judges import judge, write_norms

WRITERS = {
    "report": lambda result, path: result.report(path),
    "comment": lambda result, path: result.comment(path),
    "model card": lambda result, path: result.model_card(path),
    "export": lambda result, path: result.export(path),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    norms = write_norms(tmp_path_factory.mktemp("norms") / "norms.csv", 20)
    options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}, "store": False, "progress": False}
    return [biasdiff.measure(judge(wrong), **options) for wrong in (0, 5)]


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr("biasdiff.document.Figure.inline", lambda *_, **__: "")


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_its_own_kind_and_nothing_else(results, tmp_path, kind):
    (path := tmp_path / "out").touch()
    WRITERS[kind](results[0], path)
    first = path.read_bytes()
    WRITERS[kind](results[1], path)
    assert (second := path.read_bytes()) != first
    for other in WRITERS.keys() - {kind}:
        with pytest.raises(InputError, match=f"only an unedited {other}"):
            WRITERS[other](results[0], path)
    assert path.read_bytes() == second


@pytest.mark.parametrize("kind", ["report", "comment", "export"])
def test_what_says_that_it_is_ours_is_replaced_on_any_machine(results, tmp_path, monkeypatch, kind):
    WRITERS[kind](results[0], path := tmp_path / "out")
    first = path.read_bytes()
    monkeypatch.setenv("BIASDIFF_HOME", str(tmp_path / "another"))
    WRITERS[kind](results[1], path)
    assert path.read_bytes() != first


@pytest.mark.parametrize(
    "card", ["---\nlicense: mit\n---\n# Mine\n", "---\nlicense: mit\n---\n{}", "{}\nThanks to Bo."]
)
def test_a_readme_is_never_replaced_even_if_it_holds_our_section(results, tmp_path, card):
    text = card.format(results[0].model_card(readme := tmp_path / "README.md"))
    readme.write_text(text)
    with pytest.raises(InputError, match="is not overwritten"):
        results[1].model_card(readme)
    assert readme.read_text() == text


def test_a_result_remembers_what_its_verb_read(results, tmp_path):
    results[0].export(baseline := tmp_path / "baseline.biasdiff")
    with pytest.raises(InputError, match="is an input of this command"):
        biasdiff.measure(baseline).export(baseline)
    results[1].export(baseline)  # Another verb's reading does not bind this result.
    assert biasdiff.measure(baseline).value("agreement") == results[1].value("agreement")


def test_one_refused_table_stops_all_files(results, tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(InputError, match=r"data\.csv is an input or another file of yours"):
        results[0].report(tmp_path / "report.html", tables=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_a_device_is_written_to(results):
    assert results[0].comment(os.devnull).startswith("<!-- biasdiff -->")
