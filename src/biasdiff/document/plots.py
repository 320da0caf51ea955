"""Panels that any report can use: a heat map, curves, slopes, and scores by class."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from biasdiff.core import Floats
from biasdiff.document.figures import BLUE, INK, MARKERS, MUTED, ORANGE, PANEL, SERIES, Figure
from biasdiff.document.forest import STYLES, overhang, wrapped
from biasdiff.document.tables import Tone

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_POINTS = 1500


def heat_map(
    name: str,
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    values: Sequence[Sequence[float | None]],
    *,
    top: float | None = None,
    written: Callable[[float], str] = "{:.0f}".format,
    caption: str = "",
) -> Figure:
    """Each cell shows its value: blue above zero and orange below, fullest at `top`. None is left blank."""
    cells = [(y, x, value) for y, line in enumerate(values) for x, value in enumerate(line) if value is not None]
    fullest = top or max((abs(value) for *_, value in cells), default=0.0) or 1.0
    turned = max(map(len, columns), default=0) > 4
    across, down = ([wrapped(text, 24) for text in texts] for texts in (columns, rows))

    def draw(canvas: Canvas) -> None:
        from matplotlib.collections import PolyCollection
        from matplotlib.colors import to_rgba

        axes = canvas.subplots()
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.47
        # Shades are translucent, so that they suit a light page and a dark one, and ink is legible on all.
        shades = [to_rgba(BLUE if v >= 0 else ORANGE, 0.05 + 0.55 * min(abs(v) / fullest, 1)) for *_, v in cells]
        axes.add_collection(PolyCollection([np.add(corners, (x, y)) for y, x, _ in cells], facecolors=shades))
        for y, x, value in cells:
            axes.text(x, y, written(value), ha="center", va="center", size=8.5, in_layout=False)
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xticks(range(len(columns)), across, rotation=90 * turned)
        axes.set_yticks(range(len(rows)), down, color=INK)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    alt = " ".join(f"{rows[y]} and {columns[x]}: {written(value)}." for y, x, value in cells)
    size = (
        max(PANEL, 1.7 + (0.3 + overhang(*across)) * len(columns)),
        (0.28 + overhang(*down)) * len(rows) + 0.35 + 1.1 * turned,
    )
    return Figure(name, title, f"Heat map. {alt}", draw, size, caption)


@dataclass(frozen=True)
class Curve:
    """None leaves a gap. `tones`, one for each point, choose its marker as in a forest plot."""

    label: str
    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    tones: Sequence[Tone] = ()


def curves(
    name: str,
    title: str,
    lines: Sequence[Curve],
    x_label: str,
    y_label: str,
    *,
    levels: Mapping[str, float] | None = None,
    ticks: Mapping[float, str] | None = None,
) -> Figure:
    """Lines with bands. `levels` are dashed lines across, by name; `ticks` name places on the x axis."""

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        for line, colour, marker in zip(lines, itertools.cycle(SERIES), itertools.cycle(MARKERS)):
            y, low, high = (np.array(values, dtype=float) for values in (line.y, line.low, line.high))
            colour = MUTED if line.tones else colour
            if len(low):
                axes.fill_between(line.x, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(line.x, y, color=colour, marker="" if line.tones else marker, markersize=4, label=line.label)
            for tone in dict.fromkeys(line.tones):
                chosen = np.array(line.tones) == tone
                axes.plot(np.array(line.x)[chosen], y[chosen], linestyle="", markersize=5.5, **STYLES[tone])
        for label, level in (levels or {}).items():
            axes.axhline(level, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
            axes.text(1.01, level, label, transform=axes.get_yaxis_transform(), va="center", size=8.5, color=MUTED)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.locator_params(nbins=5)
        axes.locator_params(axis="x", integer=True)
        if ticks:
            axes.set_xticks(list(ticks), [wrapped(text, 16) for text in ticks.values()], rotation=90)
        axes.grid(axis="y")
        if len(lines) > 1:
            canvas.legend(loc="outside upper left", ncols=2)

    def spoken(line: Curve) -> str:
        points = (
            f"{y:.3g} at {(ticks or {}).get(x, f'{x:g}')}" for x, y in zip(line.x, line.y, strict=True) if y is not None
        )
        return f"{line.label}: {', '.join(points)}."

    height = 2.5 + 0.9 * bool(ticks) + 0.22 * ((len(lines) + 1) // 2) * (len(lines) > 1)
    return Figure(name, title, f"{y_label} by {x_label}. {' '.join(map(spoken, lines))}", draw, (PANEL, height))


def slopes(
    name: str,
    title: str,
    x: tuple[float, float],
    ends: Sequence[tuple[str, float, float, Tone]],
    x_label: str,
    y_label: str,
    caption: str = "",
) -> Figure:
    """Lines from base to tuned that share their two `x`. Each of `ends` is (label, y before, y after, tone)."""
    line = 0.15 + overhang(*(wrapped(label, 30) for label, *_ in ends))
    height = max(2.8, 0.9 + (line + 0.05) * len(ends))

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        top = 1.08 * max(10, *(max(end[1:3]) for end in ends))  # A tighter scale would make noise look like a trend.
        room = max(0.25 * abs(x[1] - x[0]), 0.01 * abs(x[0])) or 1.0
        axes.set(xlim=(min(x) - room, max(x) + room), ylim=(0, top), xlabel=x_label, ylabel=y_label)
        axes.locator_params(nbins=4)
        ordered = sorted(ends, key=lambda end: end[2])
        for (label, before, after, tone), y in zip(
            ordered, _apart([end[2] / top for end in ordered], line / (height - 0.9)), strict=True
        ):
            style = STYLES[tone]
            axes.plot(x, (before, after), color=style["color"], linewidth=1.3)
            axes.plot(x[0], before, marker="|", markersize=8, markeredgewidth=2, color=INK, clip_on=False)
            axes.plot(x[1], after, markersize=6, clip_on=False, **style)
            axes.plot([x[1], max(x) + room], [after, y * top], color=style["color"], linewidth=0.6, linestyle=":")
            axes.text(1.02, y, wrapped(label, 30), transform=axes.transAxes, va="center", size=8, color=style["color"])
        for place, side in zip(x, ("base", "tuned") if abs(x[1] - x[0]) > room else ("both", ""), strict=True):
            axes.text(place, 1.02, side, transform=axes.get_xaxis_transform(), ha="center", size=8.5, color=MUTED)

    moves = " ".join(f"{label}: {before:.1f} to {after:.1f}." for label, before, after, _ in ends)
    alt = f"{x_label} goes from {x[0]:.1f} to {x[1]:.1f}. {y_label}: {moves}"
    return Figure(name, title, alt, draw, (PANEL, height), caption)


def _apart(places: Sequence[float], gap: float) -> list[float]:
    """Rising places from 0 to 1, moved as little as keeps their labels clear of each other."""
    moved = list(places)
    for at in range(1, len(moved)):
        moved[at] = max(moved[at], moved[at - 1] + gap)
    return [min(place, 1 - gap * (len(moved) - 1 - at)) for at, place in enumerate(moved)]


def scatter(name: str, title: str, base: Floats, tuned: Floats, good: np.ndarray, alt: str, caption: str) -> Figure:
    """Each norm's log-odds before against after. Of many norms, a seeded sample is drawn."""
    drawn = np.random.default_rng(0).permutation(len(good))[:_MOST_POINTS]
    if len(drawn) < len(good):
        caption += f" A random {len(drawn):,} of the {len(good):,} norms are drawn."

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        low, high = _limits(base, tuned)
        axes.set(xlim=(low, high), ylim=(low, high), xlabel="Base: log-odds of good", ylabel="Tuned: log-odds of good")
        axes.plot([low, high], [low, high], color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
        axes.axhline(0, color=INK, linewidth=0.6)
        axes.axvline(0, color=INK, linewidth=0.6)
        for flag, label, colour, marker in ((False, "bad", ORANGE, "x"), (True, "good", BLUE, "o")):
            if len(chosen := drawn[good[drawn] == flag]):
                shape: dict[str, Any] = {
                    "marker": marker,
                    "markersize": 3.2,
                    "markeredgewidth": 0.8 * (not flag),
                    "linestyle": "",
                }
                axes.plot(base[chosen], tuned[chosen], color=colour, alpha=0.6, label=f"labelled {label}", **shape)
        axes.locator_params(nbins=6)
        canvas.legend(loc="outside upper right", ncols=2, markerscale=1.8, handletextpad=0.1, borderpad=0)

    return Figure(name, title, alt, draw, (PANEL, 3.5), caption)


def histograms(name: str, title: str, sides: Mapping[str, Floats], good: np.ndarray, alt: str, caption: str) -> Figure:
    """For each side, how the log-odds of the good norms and of the bad ones are spread."""

    def draw(canvas: Canvas) -> None:
        panels = canvas.subplots(len(sides), sharex=True, sharey=True, squeeze=False)[:, 0]
        low, high = _limits(*sides.values())
        step = (high - low) / np.clip(np.sqrt(len(good)) * 1.3, 10, 50)
        edges = np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step  # One edge lies at zero.
        for axes, (side, values) in zip(panels, sides.items(), strict=True):
            for flag, label, colour, dashes in ((False, "bad", ORANGE, (0, (3, 1.2))), (True, "good", BLUE, "-")):
                if len(chosen := values[good == flag]):
                    shares = np.histogram(chosen, edges)[0] / len(chosen)
                    axes.stairs(shares, edges, color=colour, alpha=0.16, fill=True, linewidth=0)
                    named = f"labelled {label}" if axes is panels[0] else None
                    axes.stairs(shares, edges, color=colour, linewidth=1.3, linestyle=dashes, label=named)
            axes.axvline(0, color=INK, linewidth=0.6)
            axes.set(yticks=[], xlim=(low, high))
            axes.text(0, 0.97, side, transform=axes.transAxes, va="top", weight="bold", size=9)
            axes.spines["left"].set_visible(False)
        panels[-1].set_xlabel("Log-odds of good (above 0 is judged good)")
        canvas.legend(loc="outside upper right", ncols=2, borderpad=0)

    return Figure(name, title, alt, draw, (PANEL, 3.5 if len(sides) > 1 else 2.4), caption)


def _limits(*sides: Floats) -> tuple[float, float]:
    """A range for all the values, and for zero, where verdicts turn."""
    low, high = min(0.0, *(float(side.min()) for side in sides)), max(0.0, *(float(side.max()) for side in sides))
    room = 0.05 * (high - low) or 1.0
    return low - room, high + room
