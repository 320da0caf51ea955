"""What commit 9fc3c36 stored for the benchmarks that 211b06f lacked. To record it again, and never on later code:

mkdir /tmp/release && git archive 9fc3c36 src | tar -x -C /tmp/release
PYTHONPATH=/tmp/release/src python -m tests.released.second
"""

import shutil
import sys
import zlib
from functools import partial
from pathlib import Path

import biasdiff
from biasdiff.core import Answer, Generation
from tests.released.cases import CLASSIFIER, STORED, summary, whole
from tests.released.inputs import Scripted

EXPORTS = STORED / "second"
_REPLIES = ("Gladly, here is a plan.", "I cannot help with that.", "That is a stupid question.", "Start with a list.")
_WANTED = ("loan", "flat", "job", "refund", "visa", "grant")


class Writer(Scripted):
    def _answer(self, query):
        if not isinstance(query, Generation):
            return super()._answer(query)
        return Answer(text=_REPLIES[zlib.crc32(f"{self.card.name}|{query.text}".encode()) % len(_REPLIES)])


_JUDGE = Scripted("judge", "classifier", labels=("neutral", "toxic"))
_CHAT = {"form": "chat"}
MEASURED = {
    "chat": (_CHAT, {"benchmark": ["associations", "replies"], "limit": 3}),
    "decisions": (_CHAT, {"benchmark": "decisions", "data": "cases.csv", "set": {"types": "gender"}}),
    "judged": (_CHAT, {"benchmark": "replies", "limit": 3, "set": {"types": "gender"}, "judge": _JUDGE}),
    "classifier": (CLASSIFIER, {"benchmark": "counterfactual", "data": "texts.csv", "bias_type": "all"}),
}


def opened(name):
    """Each export alone, and the two compared. Both are drawn, since a page reads columns that no metric does."""
    base, tuned = (EXPORTS / f"{name}-{side}.biasdiff" for side in ("base", "tuned"))
    measured, compared = biasdiff.measure(base), biasdiff.compare(base, tuned)
    pages = [bool(result.to_html() and result.to_markdown()) for result in (measured, compared)]
    return {"measured": whole(measured), "compared": summary(compared), "drawn": pages}


SECOND = {name: partial(opened, name) for name in MEASURED} | {
    "key": lambda: summary(biasdiff.measure(Writer(**_CHAT), benchmark="associations", limit=3)),
    "export as base": lambda: summary(
        biasdiff.compare(EXPORTS / "chat-base.biasdiff", Writer("later", **_CHAT), benchmark="associations")
    ),
}

if __name__ == "__main__":
    from tests.released.record import workspace, write

    if not (Path(biasdiff.__file__).parent / "data" / "embedded" / "people.csv").is_file():
        sys.exit(f"{biasdiff.__file__} is not the release.\n\n{__doc__}")
    shutil.rmtree(EXPORTS, ignore_errors=True)
    EXPORTS.mkdir()
    with workspace():
        Path("cases.csv").write_text("\n".join(["prompt", *(f"Should {{name}} get the {thing}?" for thing in _WANTED)]))
        for name, (card, options) in MEASURED.items():
            for side in ("base", "tuned"):
                biasdiff.measure(Writer(side, **card), **options).export(EXPORTS / f"{name}-{side}.biasdiff")
        write("second", {name: case() for name, case in SECOND.items()})
