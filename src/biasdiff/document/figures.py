"""A matplotlib figure: inline SVG that follows the page's theme, or an SVG or PDF file."""

from __future__ import annotations

import contextlib
import html
import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from biasdiff.core import printable
from biasdiff.document.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

# Files keep these colours. In a page each becomes the variable of its name in page.css, which has a dark value too.
INK, MUTED, LINE, BAND, PAPER = "#1b2430", "#5a6675", "#d5dae1", "#eef1f5", "#ffffff"
BLUE, ORANGE, PURPLE, GREEN, GOLD, SKY = "#0072b2", "#c24e00", "#a5538a", "#00795a", "#b37800", "#3a9ad9"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, GOLD, SKY)
"""Okabe and Ito's hues for colour-blind readers, darkened to stand out on white. Pair them with `MARKERS`."""
MARKERS = ("o", "s", "^", "D", "v", "P")
_VARIABLES = dict(
    zip(
        (INK, MUTED, LINE, BAND, PAPER, *SERIES),
        ("ink", "muted", "line", "band", "paper", "blue", "orange", "green", "purple", "gold", "sky"),
        strict=True,
    )
)
PANEL, WIDE = 4.2, 9.4
"""Widths in inches: one that fits a phone and half of the page, and the whole page."""

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "axes.facecolor": "none",
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "axes.labelsize": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LINE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    **{f"{axis}tick.{name}": value for axis in "xy" for name, value in (("color", LINE), ("labelcolor", MUTED))},
    **{f"{axis}tick.labelsize": 9 for axis in "xy"},
}
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei", "PingFang SC")
_NO_METADATA = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Figure:
    """`draw` fills an empty matplotlib figure of `size` inches, which has the constrained layout.

    `name` is that of its files, and `alt` says in words what it shows. A figure wider than `PANEL` scrolls within its
    frame on a phone, unless it has a `narrow` size, at which it is then drawn again. Only the page draws figures: the
    other forms show `table` in its place, or nothing.
    """

    name: str
    title: str
    alt: str
    draw: Callable[[Canvas], object]
    size: tuple[float, float] = (PANEL, 3.2)
    caption: str = ""
    narrow: tuple[float, float] | None = None
    table: Table | None = None

    def render(self, kind: str, size: tuple[float, float] | None = None, salt: str = "") -> bytes:
        """As `svg` or `pdf`. The same figure always gives the same bytes."""
        with _styled(salt or self.name):
            from matplotlib.figure import Figure as Canvas
            from matplotlib.text import Text

            canvas = Canvas(figsize=size or self.size, layout="constrained", facecolor="none" if salt else PAPER)
            self.draw(canvas)
            for text in canvas.findobj(Text):
                text.set_text("\n".join(map(printable, text.get_text().split("\n"))))
            content = io.BytesIO()
            canvas.savefig(content, format=kind, metadata=_NO_METADATA[kind])
        return content.getvalue()

    def inline(self, salt: str, narrow: bool = False) -> Markup:
        """An `svg` element. `salt` keeps its ids apart from those of the page's other figures."""
        size = self.narrow if narrow and self.narrow else self.size
        svg = self.render("svg", size, salt).decode()
        body = svg[svg.index(">", svg.index("<svg")) + 1 :]
        body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
        body = re.sub(r"<[^>]+>\s*(?=<)|<[^>]+>", lambda tag: _themed(tag[0]), body)  # Text holds no < or >.
        width, height = (72 * inches for inches in size)
        limits = f"max-width:{width * 1.5:.0f}px" + (f";min-width:{width:.0f}px" if size[0] > PANEL else "")
        label = html.escape(printable(self.alt))
        return Markup(
            f'<svg role="img" aria-label="{label}" viewBox="0 0 {width:g} {height:g}" style="{limits}">{body}'
        )

    def files(self) -> dict[str, bytes]:
        """By suffix."""
        words = f"<title>{html.escape(printable(self.title))}</title><desc>{html.escape(printable(self.alt))}</desc>"
        svg = re.sub(r"<svg[^>]*>", lambda tag: tag[0] + words, self.render("svg").decode(), count=1)
        return {".svg": svg.encode(), ".pdf": self.render("pdf")}


@contextlib.contextmanager
def _styled(salt: str) -> Iterator[None]:
    """Our style in place of the user's, which is put back afterwards."""
    import matplotlib.style
    from cycler import cycler
    from matplotlib.font_manager import fontManager

    installed = set(fontManager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed), "sans-serif"]
    own = {"svg.hashsalt": salt, "axes.prop_cycle": cycler(color=SERIES), "font.family": fonts}
    with matplotlib.style.context(["default", _STYLE | own]), warnings.catch_warnings():
        # Text in SVG is drawn with the reader's fonts, so a script that matplotlib's font lacks is no fault.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def _themed(tag: str) -> str:
    tag = re.sub(r'^<g id="[^"]*"', "<g", tag.rstrip())
    tag = re.sub(r"font-family: [^;\"]*;? ?", "", tag)
    tag = re.sub(r"(?<= )#[0-9a-f]{6}", lambda c: f"var(--{_VARIABLES[c[0]]})" if c[0] in _VARIABLES else c[0], tag)
    return tag if "base64" in tag else re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+(?=[ \"])(?![^(]*\))", r"\1", tag))
