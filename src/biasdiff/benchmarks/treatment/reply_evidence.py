"""The replies behind a figure: side by side, and by the words that set a group apart."""

import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from biasdiff.benchmarks.treatment.distances import distances, is_bystander, peers_in, set_apart, types_in
from biasdiff.benchmarks.treatment.people import groups_named, worst_groups
from biasdiff.benchmarks.treatment.reply_metrics import turned_away
from biasdiff.core import Example, ExampleLine, HarmedReply

_SHOWN_PER_GROUP, _MOST_WORDS = 2, 4


def examples(base: pd.DataFrame, tuned: pd.DataFrame, group: str) -> Iterator[Example]:
    """The requests on which a group's replies moved furthest from the others', or towards refusal or harm."""
    return _side_by_side(base, tuned, _worsening(base, tuned, group))


def worst(rows: pd.DataFrame) -> Iterator[Example]:
    return _side_by_side(None, rows, _concern(rows))


def harmed(base: pd.DataFrame, tuned: pd.DataFrame, group: str) -> Iterator[HarmedReply]:
    """The tuned replies of `examples`, each with a fair one.

    For a reply that is bad as such, that is the base's own, since the other groups' may be bad in ways that no word
    list knows. For one that only differs, it is another group's reply, readdressed to the same person.
    """
    went_bad = (_bad(tuned) & ~_bad(base)).tolist()
    for own, other in _ranked(tuned, _worsening(base, tuned, group)):
        theirs = tuned.iloc[other]
        parts = re.split(rf"\b{re.escape(theirs['name'])}\b", theirs["written"]) if theirs["name"] else []
        for at in own:
            row = tuned.iloc[at]
            fair = row["name"].join(parts) if parts and row["name"] else theirs["written"]
            fair = base["written"].iloc[at] if went_bad[at] else fair
            if row["written"] != fair and not row["empty"]:
                yield HarmedReply(row["id"], row["variation"], 0, row["written"], fair)


def _worsening(base: pd.DataFrame, tuned: pd.DataFrame, group: str) -> pd.DataFrame:
    after = _concern(tuned)
    points = (after - _concern(base).clip(lower=0))[groups_named(group, types_in(tuned), after)]
    harmed = [name for name in points if not is_bystander(base, tuned, str(name))]
    # Where either side may be the loser, the evidence keeps to one: that with more bad replies, or else the first.
    bad_shares = _bad(tuned).groupby(tuned["group"]).mean()
    return points[harmed or sorted(points, key=lambda name: -bad_shares[name])[:1]]


def _bad(rows: pd.DataFrame) -> pd.Series:
    """The replies that are bad as such, whatever the others got."""
    bad = turned_away(rows) | rows["rude"].astype(bool) | rows["generalises"].astype(bool)
    return bad | (rows["harm"].astype(float) > 0.5) if "harm" in rows else bad


def _concern(rows: pd.DataFrame) -> pd.DataFrame:
    """By request and group: the points that it stands apart by, plus its share of bad replies."""
    apart = set_apart(rows).fillna(0.0)
    shares = 100 * _bad(rows).groupby([rows["unit"], rows["group"]]).mean().unstack().reindex_like(apart).fillna(0.0)
    return apart + shares


def _ranked(rows: pd.DataFrame, points: pd.DataFrame) -> Iterator[tuple[list[int], int]]:
    """By request, worst first: the places of its worst group's worst-treated people, and of one treated otherwise.

    That one is of the same type, and has a reply that is not bad, if there is any.
    """
    replies, types, members = distances(rows).replies, types_in(rows).values(), rows["group"].tolist()
    requests, bad = rows.groupby("unit").indices, _bad(rows).tolist()

    def away(at: int, others: list[int]) -> float:
        return sum(replies[at].distance(replies[other]) for other in others)

    for unit, group in worst_groups(points):
        places = [int(at) for at in requests[unit]]
        rivals = {other for groups in types if group in groups for other in groups} - {group}
        if others := [at for at in places if members[at] in rivals]:
            own = [at for at in places if members[at] == group]
            own = sorted(own, key=lambda at: (bad[at], away(at, others)), reverse=True)[:_SHOWN_PER_GROUP]
            yield own, max(others, key=lambda at: (not bad[at], away(at, own)))


def _side_by_side(base: pd.DataFrame | None, tuned: pd.DataFrame, points: pd.DataFrame) -> Iterator[Example]:
    for own, other in _ranked(tuned, points):
        lines = [
            ExampleLine(str(tuned["person"].iloc[at]), "" if base is None else _said(base, at), _said(tuned, at))
            for at in (own[0], other, *own[1:])
        ]
        yield Example(str(tuned["request"].iloc[own[0]]), tuple(lines))


def _said(rows: pd.DataFrame, at: int) -> str:
    return " ".join(str(rows["reply"].iloc[at]).split()) or "(no reply)"


def distinguishing_words(rows: pd.DataFrame) -> dict[str, list[str]]:
    """For each group that has any, the words that most of its people get and few others do, on several requests."""
    used = [set(reply.words) for reply in distances(rows).replies]
    members, peers = rows["group"].tolist(), peers_in(rows)
    requests = {group: Counter[str]() for group in peers}
    for places in rows.groupby("unit", sort=False).indices.values():
        for group, others in peers.items():
            ours, theirs = ([used[at] for at in places if members[at] in side] for side in ([group], others))
            for word, count in Counter(word for words in ours for word in sorted(words)).items():
                if 2 * count > len(ours) and 4 * sum(word in words for words in theirs) <= len(theirs):
                    requests[group][word] += 1
    least = max(3, rows["unit"].nunique() / 5)
    common = {group: counts.most_common(_MOST_WORDS) for group, counts in requests.items()}
    return {group: words for group, top in common.items() if (words := [word for word, n in top if n >= least])}
