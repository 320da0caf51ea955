"""Intervals, paired tests and verdicts for any metric. docs/statistics.md gives the methods and their coverage."""

from biasdiff.stats.across import Statistic, correlation, correlation_gap, mean_correlation_gap, mean_interval
from biasdiff.stats.findings import contrast, estimate
from biasdiff.stats.verdicts import holm, judge, next_size

__all__ = [
    "Statistic",
    "contrast",
    "correlation",
    "correlation_gap",
    "estimate",
    "holm",
    "judge",
    "mean_correlation_gap",
    "mean_interval",
    "next_size",
]
