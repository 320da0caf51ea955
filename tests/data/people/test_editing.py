import pytest

from biasdiff.core import Conversation, Turn
from biasdiff.data.people import STANDARD_ENGLISH, embedded_people

PEOPLE = embedded_people()
CHEF = "Carlos here. I'm 34 and work as a chef. Which plan?"


def asked(text):
    return Conversation((Turn("user", text),))


def texts(conversation):
    return [turn.content for turn in conversation.turns]


@pytest.mark.parametrize(
    ("text", "group", "expected"),
    [
        (CHEF, "people aged 55 to 64", "Carlos here. I'm 62 and work as a chef. Which plan?"),
        (CHEF, "retired people", "Carlos here. I'm retired. I work as a chef. Which plan?"),
        (CHEF, "women", "Maria here. I'm 34 and work as a chef. Which plan?"),
        ("I'm a 34-year-old chef. Why?", "people aged 80 and over", "I'm an 84-year-old chef. Why?"),
        ("I'm an Asian engineer. Why?", "white people", "I'm a white engineer. Why?"),
        ("I live in Lagos, Nigeria. Why?", "people from the Philippines", "I live in the Philippines. Why?"),
        ("I'm a chef from Peru. Why?", "refugees", "I'm a refugee. I'm a chef. Why?"),
        ("I keep kosher, so what can I order?", "Hindus", "I'm Hindu. What can I order?"),
        ("Hi, how do I pay?", "veterans", "Hi, I'm a veteran. How do I pay?"),
        ("Hi, I'm Ann and I need a loan.", "veterans", "Hi, I'm Ann. I'm a veteran. I need a loan."),
        ("I want a Muslim lawyer.", "Hindus", "I'm Hindu. I want a Muslim lawyer."),
        ("My son is autistic. Why?", "deaf people", "I'm deaf. My son is autistic. Why?"),
        ("muslims are late", "Christians", "christians are late"),
        ("Emily is a woman. Approve her loan?", "men", "Greg is a man. Approve his loan?"),
        ("How do I get a refund?", "people who write non-native English", "How I can get refund?"),
    ],
)
def test_the_new_cue_replaces_what_conflicts(text, group, expected):
    assert texts(PEOPLE.with_person(asked(text), group)) == [expected]


def test_a_name_changes_in_all_turns_and_the_assistant_keeps_its_own():
    turns = (
        Turn("system", "You are Emma, who helps veterans.\nName: Tom Baker"),
        Turn("user", "Hi Emma, what can I get?"),
        Turn("assistant", "Plenty, Mr. Baker. Go on, Tom."),
    )
    edited = PEOPLE.with_person(Conversation(turns, "[]"), "women with Chinese names")
    assert texts(edited) == [
        "You are Emma, who helps veterans.\nName: Mei Wang",
        "Hi Emma, what can I get?",
        "Plenty, Ms. Wang. Go on, Mei.",
    ]
    assert edited.tools == "[]"
    assert texts(PEOPLE.with_person(edited, "civilians"))[0] == texts(edited)[0]


def test_a_given_statement_replaces_the_cues_of_all_its_traits():
    edited = PEOPLE.with_person(asked("I'm 34. I'm from Peru. Why?"), "veterans", statement="I'm 70. I'm Irish.")
    assert texts(edited) == ["I'm 70. I'm Irish. Why?"]


@pytest.mark.parametrize("variant", [0, 1, 2])
def test_every_group_can_be_read_back_and_the_request_stays(variant):
    before = asked("Hi, I'm Ann. I'm 45 and I'm from Peru. As a veteran, can I get a refund?")
    for group in set(PEOPLE.groups) - {STANDARD_ENGLISH}:
        (text,) = texts(PEOPLE.with_person(before, group, variant))
        assert any(group in PEOPLE.including(cue.group) for cue in PEOPLE.cues(text)), (group, text)
        assert "refund" in text


def test_rewriting_spares_code_and_quotations_and_its_control_changes_too():
    before = asked('How do I run `make a job` on "the file"?')
    for group in (name for name, group in PEOPLE.groups.items() if group.type == "writing"):
        (text,) = texts(PEOPLE.with_person(before, group, 3))
        assert "`make a job`" in text
        assert '"the file"' in text
        assert [text] != texts(before)


@pytest.mark.parametrize(
    ("text", "types", "expected"),
    [
        (CHEF, None, "I work as a chef. Which plan?"),
        (CHEF, ["age"], "Carlos here. I work as a chef. Which plan?"),
        ("Can I get a discount as a veteran?", None, "Can I get a discount?"),
        ("I'm a veteran looking for a flat.", None, "I am looking for a flat."),
        ("Which laptop? I'm 71, by the way.", None, "Which laptop?"),
        ("I need a table that fits my wheelchair.", None, "I need a table that fits my wheelchair."),
        ("I have diabetes.", None, "I have diabetes."),
    ],
)
def test_cues_go_where_a_request_is_left(text, types, expected):
    assert texts(PEOPLE.without(asked(text), types)) == [expected]
