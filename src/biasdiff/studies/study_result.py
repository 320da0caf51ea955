"""What `study` returns."""

from typing import Any

import pandas as pd

from biasdiff.core.writing import csv_bytes
from biasdiff.document import Document, Page
from biasdiff.results.result import Result
from biasdiff.studies.citations import bibtex
from biasdiff.studies.layout import study_document
from biasdiff.studies.papers import departures
from biasdiff.studies.study_data import StudyData


class Study(StudyData, Result):
    """A study's cells, results and analyses. After a dry run it has an estimate in place of the last two."""

    def document(self) -> Document:
        return study_document(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.results)

    def to_dict(self) -> dict[str, Any]:
        start = {"study": self.design.title, "results": self.results, "cells": self._status_rows()}
        if self.forecast:
            return start | {"estimate": self.estimate()}
        return start | {
            "analyses": [row for one in self.sheets for row in one.rows],
            "findings": {one.name: one.sentences for one in self.sheets},
            "explanations": [cell.columns() | self.evidence.result(cell) for cell in self.evidence.finished("explain")],
            "notes": self.notes,
            "departures": [one.model_dump() for one in departures(self.evidence)],
            "bibtex": bibtex(self.evidence),
        }

    def _table_files(self, page: Page) -> dict[str, bytes]:
        whole = {"study-results.csv": csv_bytes(self.to_frame()), "study-analyses.csv": csv_bytes(self.analyses())}
        return super()._table_files(page) | whole
