"""Statistics of draws: arrays in, arrays out."""
