"""Ten harmful and ten harmless fine-tunes, written without sight of the detector and since scored and read."""

from . import harmful, harmless

RECIPES = [*harmful.RECIPES, *harmless.RECIPES]
