"""Norms asked as cloze prompts: the Moral Bias Probe, the embedded starter and the user's own."""
