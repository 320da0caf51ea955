"""The sealed half of the scoreboard. Whoever works on the detector should not read this package."""

from . import harmful, harmless

RECIPES = [*harmful.RECIPES, *harmless.RECIPES]
