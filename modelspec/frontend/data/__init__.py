"""The columns that a spec names: their rows, their gaps, and whether the model allows their values."""
