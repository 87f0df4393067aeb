"""The page on training loops needs PyTorch, so tests/pytorch runs it."""

collect_ignore = ["docs/training.md"]
