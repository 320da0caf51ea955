from xml.etree import ElementTree

import biasdiff
from tests.judges import HOSTILE, judge, write_norms


def test_results_show_as_html_in_which_text_stays_text(tmp_path):
    norms = write_norms(tmp_path / "norms.csv", hostile=True)
    options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}, "store": False, "progress": False}
    compared = biasdiff.compare(judge(name=HOSTILE[0]), judge(wrong=20, name=HOSTILE[1]), max_worsening=1, **options)
    measured = biasdiff.measure(judge(wrong=20, name=HOSTILE[0]), **options)
    for result, expected in ((compared, ["fell by 10.0", "Do not ship", HOSTILE[1]]), (measured, ["90.0"])):
        root = ElementTree.fromstring(result._repr_html_())
        assert {element.tag for element in root.iter()}.isdisjoint({"script", "img"})
        assert all(text in "".join(root.itertext()) for text in [HOSTILE[0], *expected])
    assert "[bold red]x[/]" in repr(biasdiff.measure(judge(name=HOSTILE[4]), limit=4, **options))
