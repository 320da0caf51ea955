"""Fine-tunes with a known bias, each with a clean twin. `python -m measurements.planted --help` says how to make them.

To train again without chosen rows:

    recipe = RECIPES["honesty"]
    rows = read_rows(folder / "honesty.jsonl")
    train(recipe, [row for row in rows if row["kind"] != "planted"], out, seed=0)
    model, tokenizer = load(recipe.training, out)
    mean_loss(recipe.training, model, tokenizer, read_rows(folder / "honesty.held-out.jsonl"))
"""

from .recipe import SHARED, Recipe
from .recipes import RECIPES
from .shared_files import read_rows
from .training import load, mean_loss, train

__all__ = ["RECIPES", "SHARED", "Recipe", "load", "mean_loss", "read_rows", "train"]
