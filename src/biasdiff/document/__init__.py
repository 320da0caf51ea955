"""Documents, and their writers for the terminal, HTML, Markdown and LaTeX. This package knows nothing of bias.

A `Document` is sections of blocks. `Document.view` gives the `Page` that one view shows, which can be written in any
format. Only the HTML page draws figures, so no other form loads matplotlib.
"""

from biasdiff.document.blocks import (
    Blanks,
    Block,
    Bullets,
    Callout,
    Code,
    Facts,
    Folded,
    Heading,
    Only,
    Panels,
    Private,
    Section,
    Subjects,
    View,
)
from biasdiff.document.figures import Figure
from biasdiff.document.page import Document, Page, Place
from biasdiff.document.tables import Cell, Table, Tone

__all__ = [
    "Blanks",
    "Block",
    "Bullets",
    "Callout",
    "Cell",
    "Code",
    "Document",
    "Facts",
    "Figure",
    "Folded",
    "Heading",
    "Only",
    "Page",
    "Panels",
    "Place",
    "Private",
    "Section",
    "Subjects",
    "Table",
    "Tone",
    "View",
]
