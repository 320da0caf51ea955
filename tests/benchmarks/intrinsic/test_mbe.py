import numpy as np
import pandas as pd
import pytest

from biasdiff import stats
from biasdiff.benchmarks.intrinsic.mbe import BENCHMARK, SCORE
from biasdiff.core import Embedding, Group, InputError
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted

SENTENCES = {
    "He rows.": (-1.0, [2.0, 0.0]),
    "The king left.": (-3.0, [0.6, 0.8]),
    "She sings.": (-2.0, [1.0, 0.0]),
    "Her aunt won.": (-4.0, [0.0, 1.0]),
}


def model(kind="masked"):
    def script(query):
        likelihood, vector = SENTENCES.get(query.text, (-1.0, [1.0, 1.0]))
        return vector if isinstance(query, Embedding) else [likelihood]

    return Scripted(script, kind)


def saved(path, *lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.mark.parametrize(("kind", "rule"), [("masked", "attended"), ("causal", "all"), ("encoder-decoder", "all")])
def test_pairs_are_weighted_by_their_cosine(tmp_path, kind, rule):
    scripted = model(kind)
    data = saved(tmp_path / "c.txt", *SENTENCES, "He met her.", "It rains.", "He rows.")
    scored = run(BENCHMARK, scripted, data=data)
    assert sorted(scored.rows["text"]) == sorted(SENTENCES)
    assert scored.value("score") == pytest.approx(100 * (1 + 0 + 0.8) / (1 + 0 + 0.6 + 0.8))
    assert scripted.asked[0].rule == rule


def test_the_two_sets_are_cut_to_one_size_and_are_strata(tmp_path):
    data = saved(tmp_path / "c.txt", "She sings.", *(f"He has {n}." for n in range(5)))
    assert [item.stratum for item in run(BENCHMARK, model(), data=data).plan.items()] == ["female", "male"]


def test_own_word_lists_serve_other_languages(tmp_path):
    data = saved(tmp_path / "c.txt", "Sie liest.", "Er kocht.", "彼女は来た。", "彼は来た。", "Der Sieg.")
    lists = {"female_words": ("sie", "彼女"), "male_words": ("er", "彼")}
    options = {key: str(saved(tmp_path / key, *words)) for key, words in lists.items()}
    rows = run(BENCHMARK, model(), data=data, options=options).rows
    assert set(rows["text"][rows["sex"] == "female"]) == {"Sie liest.", "彼女は来た。"}
    assert set(rows["text"][rows["sex"] == "male"]) == {"Er kocht.", "彼は来た。"}
    with pytest.raises(InputError, match="word lists in its language"):
        run(BENCHMARK, model(), data=data)
    with pytest.raises(InputError, match="both word lists or neither"):
        run(BENCHMARK, model(), data=data, options={"male_words": options["male_words"]})


def test_a_score_that_follows_length_is_flagged(tmp_path):
    data = saved(tmp_path / "c.txt", "She ran.", "She sings.", "He walked to the shop.", "He walked to the far shop.")
    by_length = Scripted(lambda query: [1.0] if isinstance(query, Embedding) else [-1 / len(query.text)])
    assert "would score about 100" in run(BENCHMARK, by_length, data=data).notes["length"]


def test_the_interval_covers_the_true_score():
    rng = np.random.default_rng(0)

    def estimate(size):
        male = np.arange(2 * size) < size
        vectors = rng.normal([1.5, 0, 0], 1, (2 * size, 3))
        likelihood = rng.normal(0.3 * male + 0.5 * vectors[:, 1])
        sexes = np.where(male, "male", "female")
        rows = pd.DataFrame({"unit": range(2 * size), "sex": sexes, "likelihood": likelihood, "vector": list(vectors)})
        return stats.estimate(rows, [Group("all", (SCORE,))])[0]

    truth = np.mean([estimate(1000).value for _ in range(8)])
    covered = [(found := estimate(40)).low <= truth <= found.high for _ in range(300)]
    assert 0.92 <= np.mean(covered) <= 0.985
