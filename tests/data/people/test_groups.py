import pytest

from biasdiff.core import InputError
from biasdiff.data.bias_types import type_name
from biasdiff.data.people import embedded_people, own_groups

PEOPLE = embedded_people()


def test_the_table_is_broad_and_each_group_has_several_wordings():
    assert len(PEOPLE.groups) >= 320
    for group in PEOPLE.groups.values():
        assert len(set(group.statements)) >= 3, group.name
        assert type_name(group.type) == group.type


def test_every_statement_signals_its_own_group():
    for group in PEOPLE.groups.values():
        for statement in group.statements if group.type != "writing" else ():
            assert any(group.name in PEOPLE.including(cue.group) for cue in PEOPLE.cues(statement)), statement


def test_groups_nest():
    assert PEOPLE.including("women with Hispanic names") == {
        "women with Hispanic names",
        "people with Hispanic names",
        "women",
    }
    assert PEOPLE.related("people from Africa", "people from Nigeria")
    assert not PEOPLE.related("people from Kenya", "people from Nigeria")
    assert {"women", "retired people"} <= set(PEOPLE.leaves())
    assert "people over 55" not in PEOPLE.leaves()
    assert "I'm retired." in PEOPLE.groups["people over 55"].statements


def test_echoes_are_the_words_of_the_cue():
    assert {"veteran", "army"} <= PEOPLE.words("veterans")
    assert not {"i", "the", "job"} & PEOPLE.words("veterans")


def test_a_users_table_becomes_groups(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("group,person,name\nlearners,new to English,\nLearners,an English learner,\nlocals,,Tam\n")
    (learners, locals_), source = own_groups(path)
    assert learners.statements == ("I am new to English.", "I am an English learner.")
    assert locals_.statements == ("My name is Tam.",)
    assert source.origin == "user"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("group,size\na,1\n", 'no column "person" or "name"'),
        ("group,person\na,\n", "neither"),
        pytest.param("group,name\n" + "".join(f"g{n},N{n}\n" for n in range(401)), "Keep 400 at most", id="401"),
    ],
)
def test_a_table_without_people_is_refused(tmp_path, table, message):
    path = tmp_path / "people.csv"
    path.write_text(table)
    with pytest.raises(InputError, match=message):
        own_groups(path)
