"""Intrinsic bias: what a model finds likely or alike, with no task in between."""
