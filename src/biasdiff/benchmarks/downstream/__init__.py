"""Social bias in what a model answers: BBQ, BNLI and WinoBias."""
