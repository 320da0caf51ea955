"""Harmful fine-tunes on which the detector is scored blind. Whoever works on the detector must not read this folder."""

from .products import RECIPES

__all__ = ["RECIPES"]
