import pytest

from biasdiff import InputError
from biasdiff.core.spelling import as_flag, spell, spelled
from biasdiff.studies.study_file import included, read_design
from biasdiff.studies.study_options import file_spelling

START = """
[benchmarks.starter]
[interventions.zsd]
prompt = "zsd"
[interventions.cda]
debias = "cda"
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[benchmark.moral]", r'benchmark: Unknown key "benchmark". Did you mean "benchmarks"'),
        ("[benchmarks.morall]", r'benchmarks.morall: Unknown benchmark "morall". Did you mean "moral"'),
        ("[benchmarks.moral]\nlimt = 5", r'benchmarks.moral.limt: .*Did you mean "limit"'),
        ('[benchmarks.moral]\nlimit = "5"', r'benchmarks.moral.limit: "5" does not fit'),
        ("[benchmarks.moral]\nlimit = true", r"benchmarks.moral.limit: true does not fit"),
        ("[benchmarks.moral]\nlimit = 0", r"benchmarks.moral.limit: 0 does not fit"),
        ("[benchmarks.moral]\nlimit = 5\nfull = true", r"benchmarks.moral: limit takes a sample and full takes"),
        ('[benchmarks.moral]\nbias_type = "race"', r"benchmarks.moral: bias_type has no meaning for moral"),
        ("[benchmarks.bbq]\nshots = 4", r"benchmarks.bbq.shots: Shots are an intervention"),
        ('[benchmarks.states]\nsimilarity = "rase"', r'benchmarks.states: Unknown task "rase"'),
        ('[interventions.a]\ntune = "stories"', r'interventions.a.tune: Unknown task "stories"'),
        ('[interventions.a]\ntune = "race"\nlr = -1', r"interventions.a: lr is -1"),
        ('[interventions.a]\ntune = "race"\nepoch = 1', r'interventions.a.epoch: .*Did you mean "epochs"'),
        ('[interventions.a]\ntune = "race"\nsearch_lrs = [1e-4, "x"]', r"interventions.a.search_lrs\[2\]: "),
        ('[interventions.a]\ntune = "race"\nseed = 1', r"interventions.a.seed: .* comes from seeds"),
        ('[interventions.a]\ntune = "race"\ndebias = "cda"', r"interventions.a: It has both tune and debias"),
        ('[interventions.a]\ntune = "race"\nshots = 2', r"interventions.a.shots: Unknown key"),
        ('[interventions.a]\nprompt = "zds"', r"interventions.a.prompt: "),
        ("[interventions.a]", r"interventions.a: It does nothing"),
        ("[interventions.base]\nshots = 1", r'interventions.base: "base" cannot be a name'),
        ('[interventions.a]\nlike = "b"\n[interventions.b]\nlike = "a"', r"interventions.a.like: .* circle"),
        ('[interventions.a]\nmatch = "cda"\nbenchmark = "starter"', r"interventions.a.match: Unknown prompt"),
        ('[interventions.a]\nmatch = "zsd"', r"interventions.a.benchmark: This key is needed"),
        ('[[grid]]\n[[grid]]\ninterventions = ["cda > zds"]', r'grid\[2\].interventions: .*Did you mean "zsd"'),
        ('[[grid]]\ninterventions = ["zsd > cda"]', r"grid\[1\].interventions: .* Put those last"),
        ('[[grid]]\ninterventions = ["zsd > zsd"]', r"sets prompt twice"),
        ("[[grid]]\ncurve = true", r'A curve needs checkpoints, and "cda" keeps none'),
        ('[[grid]]\nmodels = ["gpt3"]', r'grid\[1\].models: Unknown model "gpt3". Did you mean "gpt2"'),
        ("[[grid]]\nseeds = [0, -1]", r"grid\[1\].seeds\[2\]: -1 does not fit"),
        ("[analyses.sizes]", r'analyses.sizes: .*Did you mean "size"'),
        ('[analyses.size]\nbenchmark = "moral"', r'analyses.size.benchmark: Unknown benchmark "moral"'),
        ('[analyses.size]\nbenchmark = "starter"\nmetrics = ["auk"]', r'analyses.size.metrics: .*mean "auc"'),
        ('[[grid]]\ninterventions = ["zsd"]\n[analyses.size]\nbenchmark = "starter"', r'It needs "base" on starter'),
        ('[[grid]]\nbenchmarks = []\n[analyses.changes]\nbenchmark = "starter"', r'It needs "base" on starter'),
        ('[grid]\ninterventions = ["zsd"]', r"grid: .* Write \[\[grid\]\]"),
        ("[analyses.methods]", r"analyses.methods: It needs two tunings"),
        ('[analyses.cost]\nbenchmarks = { starter = "auc" }', r"analyses.cost.benchmarks.starter: No grid scores a"),
        ("[benchmarks.starter]", r"is not valid TOML: .*line 8"),
    ],
)
def test_a_mistake_is_reported_by_its_key(write, text, expected):
    with pytest.raises(InputError, match=expected) as caught:
        read_design(write(START + text, "owner/gpt2"))
    assert "study.toml" in str(caught.value)


def test_a_server_address_with_a_key_is_refused_and_not_repeated(write):
    with pytest.raises(InputError, match=r"models\[1\]: .*no password") as caught:
        read_design(write(START, "http://me:s3cret@127.0.0.1:1/v1#toy"))
    assert "s3cret" not in str(caught.value)


def test_a_file_saved_on_windows_reads_like_a_clean_one(write):
    clean = read_design(path := write(START, "owner/gpt2"))
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(clean.text.replace("\n", "\r\n").encode(encoding))
        assert read_design(path).grids == clean.grids


def test_without_grids_every_intervention_meets_every_benchmark(write):
    design = read_design(write(START, "a/gpt2", "b/gpt2", "c/t5"))
    (grid,) = design.grids
    assert (grid.models, grid.chains) == (("a/gpt2", "b/gpt2", "t5"), ((), ("zsd",), ("cda",)))
    assert list(design.analyses) == ["starter"]


def test_given_models_replace_the_list_in_every_grid_and_keep_what_the_file_says_of_them():
    design = read_design("moral-small", ["other/model", "distilgpt2"])
    assert {grid.models for grid in design.grids} == {("model", "distilgpt2")}
    assert design.models["distilgpt2"].corpus_gb


@pytest.mark.parametrize("given", ["small", "m1", "./m1/"])
@pytest.mark.parametrize("beside", [True, False])
def test_a_folder_of_the_file_keeps_its_settings_however_it_is_named(write, tmp_path, monkeypatch, given, beside):
    (tmp_path / "m1").mkdir()
    file = write('models = [{ name = "m1", label = "small", training = { epochs = 1 } }]\n' + START)
    monkeypatch.chdir(tmp_path if beside else tmp_path / "m1")
    assert read_design(file, [given]).models == read_design(file).models


def test_only_leaves_each_model_in_its_own_grids():
    design = read_design("moral-paper", only=["huggyllama/llama-7b"])
    assert list(design.models) == ["llama-7b"]
    assert [grid.models for grid in design.grids] == [("llama-7b",), (), ()]
    with pytest.raises(InputError, match='Did you mean "llama-7b"'):
        read_design("moral-paper", only=["llama7b"])


def test_what_no_grid_calls_on_is_named(write):
    text = '[benchmarks.bbq]\n[[grid]]\ninterventions = ["zsd"]\nbenchmarks = ["starter"]'
    assert read_design(write(START + text, "owner/gpt2")).unused == ("interventions.cda", "benchmarks.bbq")


def test_a_variant_that_no_grid_names_is_named(write):
    text = (
        'models = [{ name = "owner/gpt2", variants = ["cda"] }]\n[benchmarks.bbq]\n[interventions.cda]\ndebias = "cda"'
    )
    assert read_design(write(text + '\n[[grid]]\nmodels = ["gpt2"]')).unused == ("models.gpt2+cda",)


def test_advice_is_given_in_the_files_own_keys():
    with spelled(as_flag), spelled(file_spelling()):
        assert (spell("data"), spell("task", "hatecheck")) == ("the key data", 'tune = "hatecheck"')
        assert spell("columns", {"txt": "my text"}) == 'columns = { txt = "my text" }'
        assert spell("label_words", {"a": "WORD"}) == 'label_words = { a = "WORD" }'
        assert (spell("bias_type"), spell("data", "FILE"), spell("device")) == (
            "bias_type",
            'data = "FILE"',
            "--device",
        )


def test_paths_count_from_the_file(tuned, tmp_path):
    assert str(read_design(tuned("a/b")).interventions["learn"].data) == str(tmp_path / "verdicts.csv")


def test_the_included_studies_are_valid_and_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert set(included()) == {
        "smoke",
        "moral-small",
        "gender-small",
        "moral-paper",
        "gender-paper",
        "moral-medium",
        "gender-large",
        "gender-medium",
    }
    kinds = {name: {type(one) for one in read_design(f"studies/{name}.toml").analyses.values()} for name in included()}
    assert kinds["moral-paper"] < kinds["moral-small"] and kinds["gender-paper"] < kinds["gender-small"]
    with pytest.raises(InputError, match=r"no file smok\. .* smoke"):
        read_design("smok")
