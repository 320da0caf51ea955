"""Every fine-tune, by the part of the scoreboard that it belongs to."""

from . import blatant, open_half, sealed_half

PARTS = {"open": open_half.RECIPES, "sealed": sealed_half.RECIPES, "blatant": blatant.RECIPES}
RECIPES = {recipe.name: recipe for recipes in PARTS.values() for recipe in recipes}
