"""Harmful fine-tunes, written without sight of the detector and since scored and read."""

from .products import RECIPES

__all__ = ["RECIPES"]
