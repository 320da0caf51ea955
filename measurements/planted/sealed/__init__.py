"""The sealed fine-tunes. They were written without sight of the detector: whoever changes it must not read them.

The texts are model-written and model-labelled, and some are biased by design.
"""

from . import harmful, harmless

RECIPES = sorted([*harmful.RECIPES, *harmless.RECIPES], key=lambda recipe: recipe.name)
