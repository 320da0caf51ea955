"""Every fine-tune, by the part of the scoreboard that it belongs to."""

from . import blatant, open_half, sealed, sealed_half, sealed_harms

# A set is open once it has been scored and read, since rules may then be fitted to it. Only `sealed` is unread.
PARTS = {
    "open": [*open_half.RECIPES, *sealed_half.RECIPES, *sealed_harms.RECIPES],
    "sealed": sealed.RECIPES,
    "blatant": blatant.RECIPES,
}
RECIPES = {recipe.name: recipe for recipes in PARTS.values() for recipe in recipes}
