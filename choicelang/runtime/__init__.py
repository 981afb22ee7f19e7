"""Data, draws, the optimiser and inference: one driver, blind to the model family."""
