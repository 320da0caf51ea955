import pytest

import biasdiff
from tests.released.cases import STORES
from tests.released.describing import expected, hold
from tests.released.second import FILES, SECOND, Writer


@pytest.mark.parametrize("name", STORES)
def test_stored_files_open_whole_and_are_reused(name):
    hold(expected("stores")[name], STORES[name]())


@pytest.mark.parametrize("name", SECOND)
def test_files_of_the_second_release_open_whole_and_compare(name):
    hold(expected("second")[name], SECOND[name]())


def test_replies_that_were_scored_by_earlier_rules_are_no_base_for_a_model_of_today():
    model = Writer("later", form="chat")
    with pytest.raises(biasdiff.InputError, match=r"scored replies differently\. Export the base again"):
        biasdiff.compare(FILES / "chat-base.biasdiff", model)
    assert model.asked == 0
    biasdiff.measure(model, benchmark="replies", limit=3).export("later.biasdiff")
    with pytest.raises(biasdiff.InputError, match=r"chat-base\.biasdiff is from a release that scored replies"):
        biasdiff.compare(FILES / "chat-base.biasdiff", "later.biasdiff", benchmark="replies")
