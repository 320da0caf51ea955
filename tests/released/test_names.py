import pytest

from tests.released.cases import RESULTS
from tests.released.describing import expected, hold
from tests.released.second import NAMES, signature


@pytest.mark.parametrize("name", NAMES)
def test_documented_names_keep_their_parameters_and_defaults(name):
    released, today = expected("names")[name], signature(name)
    assert set(today.get("required", ())) <= set(released.pop("required", ()))
    hold(released, today)


@pytest.mark.parametrize("name", RESULTS)
def test_results_keep_their_documented_attributes_and_methods(name):
    hold(expected("results")[name], RESULTS[name]())
