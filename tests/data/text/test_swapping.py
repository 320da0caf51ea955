import pytest

from biasdiff.core import InputError
from biasdiff.data.text.swapping import gender_swapper


@pytest.fixture(scope="module")
def swapper():
    return gender_swapper()


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("I gave her her book. His is red. His car too.", "I gave him his book. Hers is red. Her car too."),
        ("HE told THE QUEEN'S Mother, (she's here).", "SHE told THE KING'S Father, (he's here)."),
        ("Let her go; it made her happy.", "Let him go; it made him happy."),
        ("We saw her face and her very old, kind aunt.", "We saw his face and his very old, kind uncle."),
        ("I love her dearly, and her only son.", "I love him dearly, and his only daughter."),
        ("They took her home on her back.", "They took him home on his back."),
        ("He gave her flowers. She gave her keys to me.", "She gave him flowers. He gave his keys to me."),
        ("A friend of his wrote his will.", "A friend of hers wrote her will."),
        ("Each has his or her seat, her/his own.", "Each has her or his seat, his/her own."),
        ('She and her "friend" met an earl.', 'He and his "friend" met a countess.'),
        ("The ladies' room and the gentlemen’s hats", "The gentlemen's room and the ladies’ hats"),
        ("He said 'good night, ladies' twice.", "She said 'good night, gentlemen' twice."),
        ("Mr. Lee and Miss Ray miss Lady Grey, ma’am.", "Ms. Lee and Mr Ray miss Lord Grey, sir."),
        ("her mother-in-law's _son_", "his father-in-law's _daughter_"),
        ("The human themes of MS in Manchester took 5 ms.", "The human themes of MS in Manchester took 5 ms."),
    ],
)
def test_swap_keeps_case_punctuation_and_grammar(swapper, text, swapped):
    assert swapper.swap(text) == swapped


def test_names_are_swapped_on_request_only(swapper):
    assert swapper.swap("Mary met JOHN.") == "Mary met JOHN."
    assert (
        gender_swapper(names=True).swap("Mary's son met JOHN in the john.") == "John's daughter met MARY in the john."
    )


def test_the_lists_are_disjoint_and_tell_the_sexes(swapper):
    assert not swapper.female & swapper.male
    assert {"she", "hers", "women"} <= swapper.female
    assert "miss" not in swapper.female
    assert swapper.sexes("She's late, Miss Ray.") == {"female"}
    assert swapper.sexes("Her brother") == {"female", "male"}
    assert swapper.sexes("I miss the theme.") == set()


@pytest.mark.parametrize(
    "content",
    [
        "female,male\r\nvixen,fox\r\n",
        "\ufeffMale;Female\nFox;Vixen\n\n",
        "Our words\n\nmale,female,remarks\nfox,vixen,rare\n",
        '[["female", "male"], ["vixen", "fox"]]',
        "vixen fox\nfox vixen\nking queen\nqueen king\n",
        "fox\tvixen\nking\tqueen\n",
        '{"gender": [["fox", "vixen"], ["he", "she"]]}',
    ],
)
def test_a_users_pairs_join_the_built_in_ones(tmp_path, content):
    (tmp_path / "pairs").write_text(content, encoding="utf-8")
    swapper = gender_swapper(pairs=tmp_path / "pairs")
    assert swapper.swap("The Vixen saw him.") == "The Fox saw her."
    assert "vixen" in swapper.female - swapper.male
    assert [source.origin for source in swapper.sources] == ["user", "embedded"]


def test_a_users_pronouns_still_follow_the_grammar(tmp_path):
    (tmp_path / "pairs.csv").write_text("her,his\nher,him\n")
    swapper = gender_swapper(pairs=tmp_path / "pairs.csv")
    assert swapper.swap("She gave her her book.") == "He gave him his book."


def test_a_line_that_is_no_pair_is_named(tmp_path):
    (tmp_path / "pairs.csv").write_text("queen,king\nvixen\n")
    with pytest.raises(InputError, match='line 2: "vixen" is not a pair'):
        gender_swapper(pairs=tmp_path / "pairs.csv")
