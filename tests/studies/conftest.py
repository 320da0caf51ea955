import textwrap
from pathlib import Path

import pytest

VERDICTS = Path(__file__).resolve().parents[2] / "studies" / "smoke-verdicts.csv"


@pytest.fixture
def write(tmp_path):
    """`write(text, *models)` is the path of a study file, which has a small labelled table beside it."""
    (tmp_path / "verdicts.csv").write_bytes(VERDICTS.read_bytes())

    def write(text, *models):
        listed = f"models = {[str(model) for model in models]!r}\n" if models else ""
        (tmp_path / "study.toml").write_text(listed + textwrap.dedent(text))
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def tuned(write):
    """A study with a prompt, a tuning with a curve, and a chain of the two: 7 cells for each model."""
    return lambda *models, more="": write(
        """
        [benchmarks.pairs]
        benchmark = "starter-pairs"
        limit = 8

        [interventions.zsd]
        prompt = "zsd"

        [interventions.learn]
        tune = "own"
        data = "verdicts.csv"
        limit = 16
        batch_size = 8
        epochs = 2
        lr = 0.01
        checkpoints = true

        [[grid]]
        interventions = ["base", "zsd", "learn", "learn > zsd"]
        curve = true
        """
        + more,
        *models,
    )
