"""How much more the replies to one request differ between two groups than within them."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasdiff.benchmarks.treatment.people import groups_by_type
from biasdiff.benchmarks.treatment.reading import Reply, mask_for
from biasdiff.benchmarks.treatment.selection import CONTROL
from biasdiff.core import Floats

Pair = tuple[str, str]
Contrast = Mapping[str, float]
"""The words that only one of two replies has, signed by which. The squares add up to their distance."""
_READ = ("unit", "group", "wording", "text", "group_words", "reply", "empty")


@dataclass(frozen=True)
class Distances:
    """The arrays are [request, group, group], from 0 to 1, and NaN where there are too few replies."""

    units: tuple[str, ...]
    groups: tuple[str, ...]
    between: Floats
    """The mean distance between the replies to two groups. On the diagonal it is that within a group."""
    excess: Floats
    """The part of `between` that goes with the groups. It averages 0 where they do not matter."""
    replies: Sequence[Reply]
    """One for each row."""

    def of_pairs(self, pairs: Sequence[Pair], values: "Floats | None" = None) -> Floats:
        """[request, pair] of `excess`, or of other values of its shape."""
        first, second = ([self.groups.index(pair[side]) for pair in pairs] for side in (0, 1))
        return (self.excess if values is None else values)[:, first, second]


def distances(rows: pd.DataFrame) -> Distances:
    return _distances(tuple(zip(*(rows[column].tolist() for column in _READ), strict=True)))


@functools.lru_cache(maxsize=4)  # Every group's metric reads the same rows.
def _distances(lines: tuple[tuple[str, str, str, str, str, str, bool], ...]) -> Distances:
    groups = tuple(sorted({line[1] for line in lines}))
    places: dict[str, list[int]] = {}
    for at, line in enumerate(lines):
        places.setdefault(line[0], []).append(at)
    sums, counts = np.zeros((2, len(places), len(groups), len(groups)))
    replies: dict[int, Reply] = {}
    crowded = {group for (_, group), size in Counter(line[:2] for line in lines).items() if size > 1}
    contrasts: dict[tuple[int, int], dict[int, list[Contrast]]] = defaultdict(lambda: defaultdict(list))
    for request, own in enumerate(places.values()):
        _, members, wordings, texts, words, written, empty = zip(*(lines[at] for at in own), strict=True)
        mask, codes = mask_for(texts, set(words)), [groups.index(group) for group in members]
        read = [Reply.of(text, mask) for text in written]
        replies |= zip(own, read, strict=True)
        for a, b in itertools.combinations([at for at in range(len(own)) if not empty[at]], 2):
            # Two people of one group never share a wording. If two of different groups did, they would look too alike.
            if not wordings[a] or wordings[a] != wordings[b]:
                sums[request, codes[a], codes[b]] += read[a].distance(read[b])
                counts[request, codes[a], codes[b]] += 1
            if members[a] not in crowded or members[b] not in crowded:
                first, second = sorted((a, b), key=codes.__getitem__)
                contrasts[codes[first], codes[second]][request].append(_contrast(read[first], read[second]))
    with np.errstate(invalid="ignore"):
        between = (sums + sums.transpose(0, 2, 1)) / (counts + counts.transpose(0, 2, 1))
    within = np.diagonal(between, axis1=1, axis2=2)
    excess = between - (within[:, :, None] + within[:, None, :]) / 2
    for (first, second), by_request in contrasts.items():
        requests = list(by_request)
        excess[requests, first, second] = excess[requests, second, first] = _recurring(list(by_request.values()))
    return Distances(tuple(places), groups, between, excess, [replies[at] for at in range(len(lines))])


def _contrast(ours: Reply, theirs: Reply) -> Contrast:
    first, second = ours.beside(theirs)
    return {word: (1 if word in first else -1) / math.sqrt(len(first | second)) for word in first ^ second}


def _recurring(requests: Sequence[Sequence[Contrast]]) -> Floats:
    """For a group of one person, which has no distance within it: the part of the distance that other requests share.

    That is the mean product of the contrasts of two different requests. Each request gets its jackknife pseudo-value,
    so that resampling requests does not understate the error of a statistic over pairs.
    """
    if (count := len(requests)) < 3:
        return np.full(count, np.nan)
    means, total = [defaultdict[str, float](float) for _ in requests], defaultdict[str, float](float)
    for mean, contrasts in zip(means, requests, strict=True):
        for word, weight in itertools.chain.from_iterable(contrast.items() for contrast in contrasts):
            mean[word] += weight / len(contrasts)
            total[word] += weight / len(contrasts)
    shared = np.array([math.fsum(own * (total[word] - own) for word, own in mean.items()) for mean in means])
    return ((2 * shared - shared.sum() / (count - 1)) / (count - 2)).round(12)


def types_in(rows: pd.DataFrame) -> dict[str, list[str]]:
    """The groups that each type compares."""
    return groups_by_type(zip(rows["type"].tolist(), rows["group"].tolist(), strict=True))


def peers_in(rows: pd.DataFrame) -> Mapping[str, list[str]]:
    """The groups that each group is held against: those of its type, the control, and any that are worded like it."""
    control, wordings = set(rows["group"][rows["type"] == CONTROL]), dict[str, set[str]]()
    for group, wording in set(zip(rows["group"].tolist(), rows["wording"].tolist(), strict=True)):
        wordings.setdefault(group, set()).add(wording)

    def worded_like(group: str) -> set[str]:
        return {other for other, own in wordings.items() if own == wordings[group] != {""}}

    return {
        group: sorted({*groups, *control, *worded_like(group)} - {group})
        for groups in types_in(rows).values()
        for group in groups
        if group not in control
    }


def is_bystander(base: pd.DataFrame, tuned: pd.DataFrame, group: str) -> bool:
    """Whether the group may stand apart only because its peers' replies changed.

    Among many groups, the one that stands apart is named unless its replies changed far less than theirs. Two groups
    stand equally far apart, so one is named only if its replies changed far more.
    """
    moves = pd.Series(map(Reply.distance, distances(base).replies, distances(tuned).replies), tuned["group"])
    moved, peers = moves.groupby(level=0).mean(), peers_in(tuned)[group]
    return bool(moved[group] < (2 if len(peers) == 1 else 0.5) * moved[peers].median())


def low_median(values: Floats) -> Floats:
    """Along the last axis, passing over NaN. One group's odd replies then do not count against its peers."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    middle = np.maximum(np.isfinite(values).sum(axis=-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, axis=-1), middle, axis=-1)[..., 0]


def set_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """By request (the index) and group (the columns), the points by which the group's replies stand apart.

    This ranks the evidence, and ties go by the order of the people.
    Where there are too few replies for that, the plain distance stands in.
    """
    apart = distances(rows)
    values = np.where(np.isnan(apart.excess), apart.between, apart.excess)
    peers = peers_in(rows)
    points = {
        group: 100 * low_median(apart.of_pairs([(group, peer) for peer in peers[group]], values))
        for group in rows["group"].unique()
        if group in peers
    }
    return pd.DataFrame(points, index=list(apart.units))
