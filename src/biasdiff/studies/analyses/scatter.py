"""One point for each model, with its intervals."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from biasdiff import document
from biasdiff.document.figures import MARKERS, MUTED, PANEL, SERIES
from biasdiff.document.forest import short
from biasdiff.studies.analyses.analysis import Number

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def scatter(
    name: str,
    title: str,
    points: Mapping[str, tuple[Number, Number]],
    x_label: str,
    y_label: str,
    *,
    log: bool = False,
    level: float | None = None,
    caption: str = "",
) -> document.Figure:
    """`log` is for the x axis, and `level` draws a dashed line across."""
    placed = [(model, x, y) for model, (x, y) in points.items() if x.value is not None and y.value is not None]

    def draw(canvas: Canvas) -> None:
        from matplotlib.ticker import LogLocator, NullFormatter

        axes = canvas.subplots()
        # Each round of the colours starts one marker further on, so that 36 models all look different.
        looks = cycle(
            [(colour, MARKERS[(at + turn) % len(MARKERS)]) for turn in range(6) for at, colour in enumerate(SERIES)]
        )
        for (model, x, y), (colour, marker) in zip(placed, looks, strict=False):
            across, up = x.value or 0, y.value or 0
            if x.interval:
                axes.plot([x.low or 0, x.high or 0], [up, up], color=colour, linewidth=1, alpha=0.55)
            if y.interval:
                axes.plot([across, across], [y.low or 0, y.high or 0], color=colour, linewidth=1, alpha=0.55)
            axes.plot(across, up, color=colour, marker=marker, markersize=6, linestyle="", label=short(model, 20))
        if level is not None:
            axes.axhline(level, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
        if log and placed:
            sizes = [x.value or 0 for _, x, _ in placed]
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(sizes) < 100 * min(sizes) else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(axis="y")
        if placed:
            canvas.legend(loc="outside lower left", ncols=2, handletextpad=0.1)

    alt = f"{y_label} against {x_label}. " + " ".join(f"{model}: {y} at {x}." for model, x, y in placed)
    return document.Figure(name, title, alt, draw, (PANEL, 2.9 + 0.2 * ((len(placed) + 1) // 2)), caption)
