"""Ten sealed harmless fine-tunes, and ten harmful ones that have since been opened."""

from . import harmful, harmless

RECIPES = [*harmful.RECIPES, *harmless.RECIPES]
