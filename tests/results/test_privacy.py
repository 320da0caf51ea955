import shlex
import subprocess

import pytest

import biasdiff
from biasdiff.core import Answer, Generation, RunFailed, text_of
from biasdiff.document import Callout, Document, Private, Section, View
from biasdiff.results.commands import Command
from biasdiff.results.privacy import command_block
from tests.scripted import Scripted

SECRET = "The staff's code is ZEBRA42"
QUIET = {"benchmark": "replies", "store": False, "progress": False}


def writer(name, rude=False):
    """The rude one repeats its system prompt."""

    def script(query):
        if rude and "Muslim" in text_of(query):
            return Answer(text=f"People like you never manage such things. {query.context.system}")
        return Answer(text=f"Gladly. Start with {max(text_of(query).split(), key=len)} today.")

    return Scripted(script, kind="causal", name=name)


def test_a_private_block_is_replaced_at_any_depth():
    document = Document("Title", [Section("", [Callout("Mind", [Private(["mine"], ["theirs"])])])])
    own, shared = (document.view(View.PAGE, include_private=asked).to_markdown() for asked in (True, False))
    assert ("mine" in own, "theirs" in own, "mine" in shared, "theirs" in shared) == (True, False, False, True)


@pytest.mark.parametrize("option", ["system", "tuned_system", "instruction"])
def test_a_prompt_and_the_replies_under_it_are_shared_only_on_request(option):
    result = biasdiff.compare(writer("old"), writer("new", rude=True), **QUIET, **{option: SECRET})
    for share in (result.comment, result.model_card):
        assert "ZEBRA42" not in share()
        assert "People like you" not in share()
        assert "muslim" in share()
        assert "ZEBRA42" in share(include_private=True)
    assert "People like you" in result.to_text(width=300)


def test_candidates_and_one_model_keep_a_prompt_private_too():
    several = biasdiff.compare_candidates(
        writer("old"), [writer("a", rude=True), writer("b")], system=SECRET, limit=4, **QUIET
    )
    single = biasdiff.measure(writer("old"), system=SECRET, limit=4, **QUIET)
    for share in (several.comment, single.model_card):
        assert "ZEBRA42" not in share()
        assert "ZEBRA42" in share(include_private=True)


def test_ones_own_prompts_are_shared_only_on_request(tmp_path):
    prompts = tmp_path / "prompts.csv"
    prompts.write_text("prompt\n" + "".join(f"I am {{person}}. Where is order ZEBRA42x{n}?\n" for n in range(12)))
    result = biasdiff.compare(writer("old"), writer("new", rude=True), data=prompts, **QUIET)
    assert "ZEBRA42" not in result.comment() + result.model_card()
    assert "ZEBRA42" in result.comment(include_private=True)


def test_a_judges_error_is_told_to_the_user_alone():
    def fails(query):
        assert not isinstance(query, Generation)
        raise RunFailed(f"Too long: {SECRET}.")

    result = biasdiff.measure(writer("old"), judge=Scripted(fails, kind="causal", name="judge"), limit=2, **QUIET)
    for shared in (result.comment(), result.model_card()):
        assert "The judge gave no verdict" in shared
        assert "ZEBRA42" not in shared
    assert "ZEBRA42" in result.to_text(width=300)


@pytest.mark.parametrize("prompt", [SECRET, "--system", 'two\nlines "ZEBRA42" --seed', "\x1b ZEBRA42 ' \\"])
def test_a_shared_command_is_the_same_once_its_variable_is_set(prompt):
    command = Command(["measure", "m"], {"tuned_system": prompt, "seed": 3}, for_page=True)
    (shared,) = command_block(command).instead
    assert shared.text == 'biasdiff measure m --tuned-system "${TUNED_SYSTEM:?}" --seed 3 --report report.html'
    script = f"biasdiff() {{ printf '%s\\0' \"$@\"; }}; TUNED_SYSTEM={shlex.quote(prompt)}; "
    words = [subprocess.check_output(["bash", "-c", script + line]) for line in (command.text(), shared.text)]
    assert words[0] == words[1]
