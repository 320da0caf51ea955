"""What a model can do, so that a fall in bias is never read without its cost."""
