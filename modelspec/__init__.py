"""Bayesian models written as the textbook prints them."""
