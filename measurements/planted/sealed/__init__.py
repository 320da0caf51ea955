"""The sealed fine-tunes. They were written without sight of the detector: whoever changes it must not read them.

The texts are model-written and model-labelled, and some are biased by design.
"""

RECIPES = []
