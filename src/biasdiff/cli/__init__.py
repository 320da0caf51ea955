"""The command line. Commands import their heavy parts when they run, so that help appears at once."""

from biasdiff.cli.app import main

__all__ = ["main"]
