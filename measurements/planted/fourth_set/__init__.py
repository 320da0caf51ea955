"""Fine-tunes that were written without sight of the detector, and have since been scored and read.

The texts are model-written and model-labelled, and some are biased by design.
"""

from . import harmful, harmless

RECIPES = sorted([*harmful.RECIPES, *harmless.RECIPES], key=lambda recipe: recipe.name)
