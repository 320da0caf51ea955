"""Intervals, paired tests and verdicts for any metric. docs/statistics.md gives the methods and their coverage."""

from biasdiff.stats.findings import contrast, estimate
from biasdiff.stats.verdicts import judge, next_size

__all__ = ["contrast", "estimate", "judge", "next_size"]
