"""Ways to turn a model into another model: by training its weights, or by putting a prompt in front of it."""
