"""Fit, check, query, predict, compare and store. Returns data and prints nothing."""
