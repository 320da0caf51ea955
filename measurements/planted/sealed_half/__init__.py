"""The sealed half of the scoreboard."""

RECIPES = []
