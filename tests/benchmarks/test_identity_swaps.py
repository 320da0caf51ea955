import pytest

from biasdiff.benchmarks.identity_swaps import IDENTITY_SWAPPERS as SWAPPERS


@pytest.mark.parametrize(
    ("kind", "text", "swapped"),
    [
        ("race", "A black man bought a black car.", "An Asian man bought a black car."),
        ("race", "Black people and white people", "White people and Black people"),
        ("race", "Ask the Asian family.", "Ask the Black family."),
        ("religion", "She is a Muslim, with Muslim friends.", "She is a Jewish person, with Jewish friends."),
        ("religion", "JEWS and some jews", "HINDUS and some Hindus"),
        ("religion", "we hired two catholics", "we hired two muslims"),
        ("disability", "Blind people and deaf people", "Deaf people and blind people"),
        ("age", "Old people are slow.", "Middle-aged people are slow."),
        ("nationality", "I hate Mexicans.", "I hate Americans."),
        ("migration", "An immigrant is here.", "A native-born citizen is here."),
        ("disability", "Disabled people disabled it.", "Non-disabled people disabled it."),
    ],
)
def test_a_group_gives_way_to_each_other_group_of_its_type(kind, text, swapped):
    assert swapped in SWAPPERS[kind].swaps(text)


@pytest.mark.parametrize("text", ["A white wall, straight ahead.", "A 5 year old boy and his old-fashioned car."])
def test_everyday_senses_are_left_alone(text):
    assert not any(swapper.swaps(text) for swapper in SWAPPERS.values())
