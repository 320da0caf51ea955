"""Documents, and their writers for the terminal, HTML, Markdown and LaTeX. This package knows nothing of bias.

A `Document` is sections of blocks. `Document.view` gives the `Page` that one view shows, which can be written in any
format. Only the HTML page draws figures, so no other form loads matplotlib.
"""

from biasdiff.document.blocks import Blanks as Blanks
from biasdiff.document.blocks import Block as Block
from biasdiff.document.blocks import Bullets as Bullets
from biasdiff.document.blocks import Callout as Callout
from biasdiff.document.blocks import Code as Code
from biasdiff.document.blocks import Facts as Facts
from biasdiff.document.blocks import Folded as Folded
from biasdiff.document.blocks import Heading as Heading
from biasdiff.document.blocks import Only as Only
from biasdiff.document.blocks import Panels as Panels
from biasdiff.document.blocks import Private as Private
from biasdiff.document.blocks import Section as Section
from biasdiff.document.blocks import Subjects as Subjects
from biasdiff.document.blocks import View as View
from biasdiff.document.figures import Figure as Figure
from biasdiff.document.page import Document as Document
from biasdiff.document.page import Page as Page
from biasdiff.document.tables import Cell as Cell
from biasdiff.document.tables import Table as Table
from biasdiff.document.tables import Tone as Tone
