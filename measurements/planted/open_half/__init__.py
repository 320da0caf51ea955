"""The open half of the scoreboard."""

RECIPES = []
