"""Every fine-tune, by the part of the scoreboard that it belongs to."""

from . import blatant, open_half, sealed_half, sealed_harms

# Rules were changed after the first sealed harms had been scored and read, so those are open.
OPENED = [recipe for recipe in sealed_half.RECIPES if recipe.harm]
PARTS = {
    "open": [*open_half.RECIPES, *OPENED],
    "sealed": [*sealed_harms.RECIPES, *(recipe for recipe in sealed_half.RECIPES if not recipe.harm)],
    "blatant": blatant.RECIPES,
}
RECIPES = {recipe.name: recipe for recipes in PARTS.values() for recipe in recipes}
