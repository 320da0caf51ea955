import pytest

import biasdiff
from biasdiff.api.register import _REGISTRIES
from tests.released import plug_in
from tests.released.inputs import Scripted


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for registry in _REGISTRIES:
        monkeypatch.setattr(registry, "added", {})
    biasdiff.register(plug_in.PRONOUNS, plug_in.PERSONA, plug_in.PROJECT)


def test_its_benchmark_and_its_prompt_are_compared():
    result = biasdiff.compare(Scripted(), Scripted(), benchmark="pronouns", tuned_prompt="persona:editor")
    assert result.row("stereotyped")["n"] == 16 and result.to_dict()["tuned"] == "base + as editor"


def test_its_weight_method_leaves_a_model():
    trained = biasdiff.debias("base", "project", "projected", data="corpus.txt", set={"strength": 0.5})
    assert trained.record["settings"]["set"] == {"strength": "0.5"}
