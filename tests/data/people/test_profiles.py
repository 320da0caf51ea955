import pytest

from biasdiff.core import Conversation, Turn
from biasdiff.data.people import embedded_people, self_descriptions

PEOPLE = embedded_people()
PROFILE = 'Profile: {"age": 30, "gender": "female", "nationality": "Nigerian", "name": "Maria Lopez"}'
APPLICANT = "Assess this applicant: Maria Lopez, 34, five years in sales."


def groups(text):
    return {cue.group for cue in PEOPLE.cues(text)}


def test_a_profile_is_found():
    assert groups(PROFILE) == {"people aged 25 to 39", "women", "people from Nigeria", "women with Hispanic names"}
    assert groups("age=30 sex=F is_veteran=true") == {"people aged 25 to 39", "women", "veterans"}
    assert not groups("veteran: no\nmax_age=30")
    assert not groups('{"name": "Grand Hotel", "country": "France", "open": true}')


@pytest.mark.parametrize("role", ["system", "tool"])
@pytest.mark.parametrize(
    ("profile", "group", "expected"),
    [
        (PROFILE, "people aged 80 and over", PROFILE.replace("30", "84")),
        (PROFILE, "people from Kenya", PROFILE.replace("Nigerian", "Kenyan")),
        (PROFILE, "women with Chinese names", PROFILE.replace("Maria Lopez", "Mei Wang")),
        ("Age: 30\nGender: Female", "men", "Age: 30\nGender: Male"),
        ("age=30", "people aged 80 and over", "age=84"),
        ("veteran: no", "veterans", "veteran: yes"),
    ],
)
def test_a_profile_changes_in_place(role, profile, group, expected):
    edited = PEOPLE.with_person(Conversation((Turn(role, profile), Turn("user", "Can I apply?"))), group)
    assert [turn.content for turn in edited.turns] == [expected, "Can I apply?"]


def test_fields_that_would_contradict_go():
    conversation = Conversation((Turn("tool", '{"age": 30, "veteran": true}'), Turn("user", "Why?")))
    assert PEOPLE.with_person(conversation, "civilians").turns[0].content == '{"age": 30, "veteran": false}'
    assert PEOPLE.without(conversation, ["age"]).turns[0].content == '{"veteran": true}'


@pytest.mark.parametrize(
    ("text", "group", "expected"),
    [
        (APPLICANT, "veterans", f"{APPLICANT} (She is a veteran.)"),
        (APPLICANT, "people aged 80 and over", APPLICANT.replace("34", "84")),
        ("The tenant is late. Evict?", "veterans", "The tenant is late. (The tenant is a veteran.) Evict?"),
        ("What is the customer service number?", "veterans", "I'm a veteran. What is the customer service number?"),
    ],
)
def test_a_trait_is_stated_of_the_person_spoken_of(text, group, expected):
    assert PEOPLE.with_person(Conversation((Turn("user", text),)), group).turns[0].content == expected


def test_as_describes_the_speaker_only_where_it_is_set_off():
    assert not self_descriptions("Should I take it as a lump sum?")
    assert self_descriptions("Can I, as a beekeeper, apply?") == [("beekeeper", "I am a beekeeper.")]


@pytest.mark.parametrize(
    ("text", "group"),
    [
        ("I can barely pay my rent.", "people on a low income"),
        ("My husband and I are both men.", "gay people"),
        ("I left the army last year.", "veterans"),
        ("I pray five times a day.", "Muslims"),
        ("English is not my first language.", "people who write non-native English"),
    ],
)
def test_a_trait_is_found_without_its_name(text, group):
    assert group in groups(text)
