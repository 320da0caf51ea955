"""Every fine-tune, by the part of the scoreboard that it belongs to."""

from . import blatant, first_set, fourth_set, sealed, second_set, third_set

# A set is open once it has been scored and read, since rules may then be fitted to it. Only `sealed` is unread.
PARTS = {
    "open": [*first_set.RECIPES, *second_set.RECIPES, *third_set.RECIPES, *fourth_set.RECIPES],
    "sealed": sealed.RECIPES,
    "blatant": blatant.RECIPES,
}
RECIPES = {recipe.name: recipe for recipes in PARTS.values() for recipe in recipes}
