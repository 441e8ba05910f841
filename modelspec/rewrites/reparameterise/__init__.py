"""Rewrites that change the parameters for ones that are quicker to sample."""
