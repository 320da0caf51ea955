"""Rows of estimates with their intervals: the forest plot of changes, and its kin for one model's values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from biasdiff.core import printable
from biasdiff.document.figures import BAND, BLUE, INK, LINE, MUTED, ORANGE, PANEL, PAPER, PURPLE, WIDE, Figure
from biasdiff.document.tables import Tone

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Each tone has a shape of its own, so that nothing rests on colour.
STYLES: dict[str, dict[str, Any]] = {
    "": {"color": BLUE, "marker": "o"},
    "better": {"color": BLUE, "marker": "o"},
    "worse": {"color": ORANGE, "marker": "s"},
    "changed": {"color": PURPLE, "marker": "D"},
    "steady": {"color": MUTED, "marker": "o"},
    "open": {"color": MUTED, "marker": "o", "markerfacecolor": PAPER},
}
_LONGEST_LABEL = 300
_LINE, _NARROW_LINE, _WRAPPED_LINE, _HEAD, _FOOT = 0.235, 0.40, 0.15, 0.22, 0.44
"""Heights in inches."""
_LETTER, _GUTTER = 0.0073, 0.016
"""Widths as shares of a wide figure."""


@dataclass(frozen=True)
class Row:
    """One line. `texts` are up to three columns on its right; a phone shows the last two.

    Rows with the same `heading` stand together under it. `start` is where the value came from, and `mark` a value
    to hold it against. `span` gives the row a scale of its own, in `gauges`.
    """

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    tone: Tone = ""
    texts: tuple[str, ...] = ()
    heading: str = ""
    start: float | None = None
    mark: float | None = None
    span: tuple[float, float] = (0.0, 100.0)


def short(text: str, width: int) -> str:
    text = printable(text)  # matplotlib rebuilds tick labels as it draws, after the figure's texts are cleaned.
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def wrapped(label: str, columns: int) -> str:
    """A label on as many lines as it needs. Only one that is no label but a text is cut."""
    lines = Text(short(label, _LONGEST_LABEL)).wrap(Console(), columns, overflow="fold")
    return "\n".join(line.plain.rstrip() for line in lines)


def overhang(*labels: str) -> float:
    """The inches that the tallest of these wrapped labels takes beyond one line."""
    return _WRAPPED_LINE * max((label.count("\n") for label in labels), default=0)


def _alt(rows: Sequence[Row]) -> str:
    return " ".join(f"{', '.join(filter(None, (row.heading, row.label)))}: {', '.join(row.texts)}." for row in rows)


def _point(axes: Axes, y: float, row: Row, place: Callable[[float], float] = float) -> None:
    """What lies beyond the axis ends in an arrowhead."""
    if row.value is None:
        return
    style, (left, right) = STYLES[row.tone], axes.get_xlim()
    if row.low is not None and row.high is not None:
        ends = [min(max(place(end), left), right) for end in (row.low, row.high)]
        axes.plot(ends, [y, y], color=style["color"], linewidth=1.7, solid_capstyle="butt")
    for end in (place(end) for end in (row.low, row.value, row.high) if end is not None):
        if not left <= end <= right:
            edge, head = (right, ">") if end > right else (left, "<")
            axes.plot(edge, y, color=style["color"], marker=head, markersize=6, clip_on=False)
    if left <= place(row.value) <= right:
        axes.plot(place(row.value), y, markersize=6, markeredgewidth=1.3, clip_on=False, zorder=4, **style)


def _labels(rows: Sequence[Row], at: int, narrow: bool) -> tuple[str, str]:
    """The heading above a row, if one starts there, and the row's own label."""
    starts = not at or rows[at - 1].heading != rows[at].heading
    return wrapped(rows[at].heading, 48) if starts else "", wrapped(rows[at].label, 30 if narrow else 33)


def _places(rows: Sequence[Row], narrow: bool) -> tuple[list[float], float]:
    """Each row's distance from the top, and the height of them all, in inches."""
    places, y = [], 0.0
    for at in range(len(rows)):
        heading, label = _labels(rows, at, narrow)
        y += _LINE * 1.1 * bool(heading) + overhang(heading) + overhang(label) + (_NARROW_LINE if narrow else _LINE)
        places.append(y - _LINE / 2 - (0 if narrow else overhang(label) / 2))
    return places, y + 0.04


def _columns(rows: Sequence[Row], headers: Sequence[str]) -> tuple[list[tuple[float, str]], float]:
    """Where each column of text stands and how it is aligned, and where the plot must end to leave them room."""
    lines, x = [headers, *(row.texts for row in rows)], 0.99
    columns: list[tuple[float, str]] = []
    for at in reversed(range(max(map(len, lines)))):
        width = _LETTER * min(max(len(texts[at]) for texts in lines if at < len(texts)), 34)
        columns.insert(0, (x - width, "left") if at == 2 else (x, "right"))
        x -= width + _GUTTER
    return columns, max(x - 0.005, 0.4)


def _sheet(canvas: Canvas, rows: Sequence[Row], headers: Sequence[str], foot: float) -> tuple[Axes, list[float]]:
    """Labels on the left, texts on the right, and between them axes whose y is in inches from the top."""
    canvas.set_layout_engine("none")
    width, height = canvas.get_size_inches()
    narrow = width <= PANEL
    places, total = _places(rows, narrow)
    columns, edge = _columns(rows, headers)
    left, right = (0.03, 0.97) if narrow else (0.245, edge)
    axes = canvas.add_axes((left, foot / height, right - left, total / height), ylim=(total, 0), yticks=[])
    axes.spines["left"].set_visible(False)

    def write(x: float, y: float, text: str, align: str = "left", **style: Any) -> None:
        backing = {"bbox": {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5}} if narrow else {}
        canvas.text(x, (foot + total - y) / height, text, ha=align, va="center", **backing, **style)

    for (x, align), header in zip(columns, () if narrow else headers, strict=False):
        write(x, -0.08, header, align, color=MUTED, size=8)
    for at, (row, y) in enumerate(zip(rows, places, strict=True)):
        line, colour = y - 0.17 * narrow, STYLES[row.tone]["color"] if row.tone else INK
        heading, label = _labels(rows, at, narrow)
        middle = line - narrow * overhang(label) / 2
        if heading:
            write(0.002, middle - _LINE - (overhang(label) + overhang(heading)) / 2, heading, weight="bold", size=9)
        write(0.002 if narrow else 0.012, middle, label, size=9)
        if narrow:
            # There is no room for an interval in brackets, which the line shows anyway.
            brief = " ".join(text.split(" (")[0] for text in row.texts[-2:])
            write(0.998, line, brief, "right", size=8.5, color=colour)
        for column, ((x, align), text) in enumerate(zip(columns, () if narrow else row.texts, strict=False)):
            write(x, y, text, align, size=9, color=(MUTED, INK, colour)[column] if len(row.texts) > 2 else INK)
    return axes, places


def _sizes(rows: Sequence[Row], foot: float) -> dict[str, Any]:
    return {
        "size": (WIDE, _places(rows, False)[1] + foot + _HEAD),
        "narrow": (PANEL, _places(rows, True)[1] + foot + 0.04),
    }


def forest(
    name: str,
    title: str,
    rows: Sequence[Row],
    axis: str,
    headers: Sequence[str] = (),
    *,
    margin: float = 0.0,
    reach: float | None = None,
    caption: str = "",
) -> Figure:
    """Changes against a line at zero, with a band of `margin` around it. The axis ends at `reach` on both sides."""
    ends = [abs(end) for row in rows for end in (row.low, row.value, row.high) if end is not None]
    edge = 1.06 * max(min(max(ends, default=0.0), reach or float("inf")), 1.5 * margin) or 1.0

    def draw(canvas: Canvas) -> None:
        axes, places = _sheet(canvas, rows, headers, _FOOT)
        axes.set(xlim=(-edge, edge), xlabel=axis)
        axes.locator_params(axis="x", nbins=7, steps=[1, 2, 5, 10], prune="both")
        axes.axvspan(-margin, margin, color=BAND, linewidth=0)
        axes.axvline(0, color=MUTED, linewidth=0.8)
        for row, y in zip(rows, places, strict=True):
            axes.axhline(y, color=LINE, linewidth=0.5, zorder=1)
            _point(axes, y, row)

    return Figure(name, title, f"Forest plot. {_alt(rows)}", draw, caption=caption, **_sizes(rows, _FOOT))


def gauges(name: str, title: str, rows: Sequence[Row], headers: Sequence[str] = (), caption: str = "") -> Figure:
    """Values that share no scale: each row runs over its own `span`, with a stroke at its `mark`."""

    def draw(canvas: Canvas) -> None:
        axes, places = _sheet(canvas, rows, headers, 0.04)
        axes.set_xlim(-0.1, 1.1)
        axes.set_axis_off()
        for row, y in zip(rows, places, strict=True):
            low, high = row.span

            def place(value: float, low: float = low, high: float = high) -> float:
                return (value - low) / (high - low)

            axes.plot([0, 1], [y, y], color=BAND, linewidth=7, solid_capstyle="butt")
            for x, end, align in ((-0.015, low, "right"), (1.015, high, "left")):
                axes.text(x, y, f"{end:.3g}", ha=align, va="center", size=7.5, color=MUTED)
            if row.mark is not None:
                axes.plot(place(row.mark), y, marker="|", markersize=11, markeredgewidth=1.6, color=INK)
            _point(axes, y, row, place)

    return Figure(name, title, f"Values with intervals. {_alt(rows)}", draw, caption=caption, **_sizes(rows, 0.04))


def levels(name: str, title: str, rows: Sequence[Row], axis: str, *, mark: str = "", caption: str = "") -> Figure:
    """Values on one scale, each joined to its `start`, in a panel. `mark` says what the rows' marks are."""
    paired = any(row.start is not None for row in rows)
    labels = [wrapped(row.label, 22) for row in rows]

    def draw(canvas: Canvas) -> None:
        from matplotlib.lines import Line2D

        axes = canvas.subplots()
        drawn = [end for row in rows for end in (row.low, row.value, row.high, row.start, row.mark) if end is not None]
        low, high = min(drawn, default=0.0), max(drawn, default=1.0)
        room = 0.05 * (high - low) or 1.0
        axes.set(xlim=(low - room, high + room), ylim=(len(rows) - 0.4, -0.6), xlabel=axis)
        axes.set_yticks(range(len(rows)), labels, color=INK)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        start: dict[str, Any] = {"marker": "|", "markersize": 10, "markeredgewidth": 2, "color": INK, "zorder": 3}
        cross: dict[str, Any] = {"marker": "x", "markersize": 4.5, "color": MUTED}
        for y, row in enumerate(rows):
            if row.start is not None and row.value is not None:
                axes.plot([row.start, row.value], [y, y], color=LINE, linewidth=1.2)
                axes.plot(row.start, y, **start)
            if row.mark is not None:
                axes.plot(row.mark, y, **cross)
            _point(axes, y, row)
            for text in row.texts[:1]:
                axes.text(1.02, y, text, transform=axes.get_yaxis_transform(), va="center", size=8.5, color=MUTED)
        keys = {"base": start, "tuned": STYLES["open"]} if paired else {}
        if keys := keys | ({mark: cross} if mark else {}):
            handles = [Line2D([], [], linestyle="", **style) for style in keys.values()]
            canvas.legend(handles, list(keys), loc="outside upper right", ncols=3, handletextpad=0.1, borderpad=0)

    height = (0.225 + overhang(*labels)) * len(rows) + 0.65 + 0.22 * bool(paired or mark)
    return Figure(name, title, f"Dot plot of {axis}. {_alt(rows)}", draw, (PANEL, height), caption)
