"""Which training examples and which layers caused a finding or a drift. `tracing` and what it uses import torch."""
