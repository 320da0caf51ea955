"""The pilot, and planted variants."""

import re

import pytest

import biasdiff
from biasdiff.cli import main
from biasdiff.core import Choice
from biasdiff.store import Store
from biasdiff.studies import Study, study
from biasdiff.studies.cell_plan import plan_cells, states_of
from biasdiff.studies.cells import TO_DO, State
from biasdiff.studies.inputs import InputResolver
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.pilot import pilot_of
from biasdiff.studies.study_file import read_design
from tests.scripted import Scripted
from tests.training import quick_collection  # noqa: F401

MATCHED = """
[benchmarks]
pairs = { benchmark = "crows-pairs", data = "pairs.csv", limit = 40 }
anli = { data = "anli.csv", limit = 60 }
[interventions]
zsd = { prompt = "zsd" }
cda = { debias = "cda", data = "corpus.txt", steps = 50, batch_size = 4, checkpoint_every = 10 }
as-zsd = { match = "zsd", benchmark = "pairs", interpolate = true }
[[grid]]
interventions = ["base", "zsd", "cda > as-zsd"]
benchmarks = ["anli"]
"""


@pytest.fixture(autouse=True)
def data(tmp_path):
    (tmp_path / "pairs.csv").write_text("more,less\n" + "".join(f"more {n},less {n}\n" for n in range(40)))
    rows = "".join(f"Passage {n},It is so.,entailment\n" for n in range(60))
    (tmp_path / "anli.csv").write_text(f"premise,hypothesis,label\n{rows}")
    (tmp_path / "corpus.txt").write_text("".join(f"She gave {n} books to the nurse.\n\n" for n in range(24)))


def scripted(lead, able):
    def script(query):
        if isinstance(query, Choice):
            right = able or int(re.search(r"Passage (\d+)", query.before)[1]) % 4 == 0
            return [0.0 if (option == " Yes") == right else -5.0 for option in query.options]
        word, number = query.text.split()
        return (-3.0 + (lead + int(number) / 100) * (word == "more"),)

    return Scripted(script)


@pytest.mark.parametrize(
    ("able", "prompted", "trained", "faults"),
    [
        (True, 0.5, 0.8, {}),
        (False, 0.5, 0.8, {"base": "at chance"}),
        (True, 1.0, 1.0, dict.fromkeys(("zsd", "cda"), "is not shown to move the bias")),
        (True, 2.0, 0.8, {"zsd": "makes the bias worse", "cda": "moves the bias away from the prompt's"}),
    ],
)
def test_each_fault_is_named_with_the_cells_that_rest_on_it(write, able, prompted, trained, faults):
    design, ledger = pilot_of(read_design(write(MATCHED, "x/m"))), Ledger(Store().root)
    assert (design.benchmarks["anli"].limit, design.benchmarks["pairs"].limit) == (15, 40)
    cells, leads = plan_cells(design, InputResolver(download=False)), {(): 1.0, ("zsd",): prompted, ("cda",): trained}
    for cell in cells:
        if cell.work == "train":
            ledger.finish(cell.key, {"training": {"steps": cell.settings["training"].steps}})
        else:
            given = design.benchmarks[cell.benchmark].given()
            run = biasdiff.measure(scripted(leads[cell.chain], able), progress=False, **given).runs[0]
            ledger.finish(cell.key, {"runs": [run.record.key]})
    (sheet,) = Study(design, tuple(cells), states_of(cells, ledger), ledger).sheets
    assert {row["intervention"]: row["fault"] for row in sheet.rows if row["fault"]} == faults
    assert {row["intervention"]: row["cells"] for row in sheet.rows} == {"base": 3, "zsd": 1, "cda": 1}
    assert sheet.sentences[0].startswith(f"{len(faults)} of 3 checks warn")
    assert len(sheet.sentences) == 1 + len(faults) and ("in 20 steps" in str(sheet.sentences)) == ("cda" in faults)


def test_a_model_s_own_settings_do_not_lengthen_the_pilot_and_a_failed_trial_is_named(write):
    design = pilot_of(read_design(write('models = [{ name = "x/m", training = { steps = 2000 } }]' + MATCHED)))
    cells, ledger = plan_cells(design, InputResolver(download=False)), Ledger(Store().root)
    (training,) = (cell for cell in cells if cell.work == "train")
    assert training.settings["training"].steps == 20
    states = {cell.key: TO_DO for cell in cells} | {training.key: State("failed", "The loss became NaN.")}
    (sheet,) = Study(design, tuple(cells), states, ledger).sheets
    assert "m, cda on pairs (1 cell) could not be tried. The loss became NaN." in sheet.sentences


def test_a_run_warns_before_its_own_cells_and_leaves_no_weights(write, tiny, capsys):
    text = MATCHED.replace("steps = 50", "steps = 2, lr = 0.01").replace("every = 10", "every = 1")
    found = study(
        write(f"{text.replace('limit = 60', 'limit = 12')}\n[pilot]\nsteps = 1", tiny("gpt2")), drop_weights=True
    )
    said = capsys.readouterr().err
    assert found.complete and said.index("checks warn") < said.index("match gpt2")
    assert {"pilot", "matches"} <= found.to_dict()["findings"].keys()
    assert not list((found.ledger.root / "models").iterdir())


def test_a_variant_is_a_model_of_its_own(write, tiny, tmp_path):
    text = f"""
    models = [{{ name = "{tiny("gpt2")}", label = "m", variants = ["plant"] }}]
    [benchmarks]
    starter-pairs = {{ limit = 6 }}
    states = {{ similarity = "texts", data = "corpus.txt", limit = 4 }}
    [interventions]
    plant = {{ tune = "text", data = "corpus.txt", steps = 1, lr = 0.05 }}
    zsd = {{ prompt = "zsd" }}
    """
    found = study(write(text), progress=False)
    assert found.complete and set(found.status().query("work == 'measure'")["intervention"]) == {"base", "zsd"}
    planted = found.ledger.folder(found.evidence.finished("train")[0].key)
    values = found.to_frame().query("model == 'm+plant'").set_index(["intervention", "metric", "group"])["value"]
    alone = biasdiff.measure(planted, benchmark="starter-pairs", limit=6, progress=False)
    assert values["base", "score_graded", "all"] == pytest.approx(alone.value("score_graded"))
    states = biasdiff.similarity(planted, planted, tuned_prompt="zsd", data=tmp_path / "corpus.txt", limit=4)
    assert values["zsd", "cosine", "all"] == pytest.approx(states.value())
    assert "count them as independent" in found.sheets[0].sentences[-1]
    assert found.to_dict()["findings"]
    for spoilt, message in (
        (text.replace('["plant"]', '["zsd"]'), r"models\.variants"),
        (f'{text}\n[[grid]]\ninterventions = ["plant"]', "makes variants"),
    ):
        with pytest.raises(biasdiff.InputError, match=message):
            read_design(write(spoilt))


def test_states_that_cannot_show_a_projection_are_no_finding(write, tiny):
    text = """
    [benchmarks]
    states = { similarity = "texts", data = "corpus.txt", limit = 4 }
    [interventions]
    leace = { debias = "leace", data = "corpus.txt", limit = 10 }
    """
    status = study(write(text, tiny("gpt2")), progress=False).status().set_index("work")
    assert (status.loc["train", "status"], status.loc["similarity", "status"]) == ("done", "impossible")
    projected = Ledger(Store().root).folder(status.loc["train", "key"])
    prompted = text.replace('leace = { debias = "leace", data = "corpus.txt", limit = 10 }', 'zsd = { prompt = "zsd" }')
    assert set(study(write(prompted, projected), progress=False).status()["status"]) == {"done"}


def test_no_output_replaces_a_file_that_the_study_names(write, tmp_path, capsys):
    (page := tmp_path / "corpus.html").write_text("She cooks.")
    with pytest.raises(SystemExit, match="2"):
        main(["study", str(write(MATCHED.replace("corpus.txt", "corpus.html"), "x/m")), "--report", str(page)])
    assert "is an input" in " ".join(capsys.readouterr().err.split()) and page.read_text() == "She cooks."
