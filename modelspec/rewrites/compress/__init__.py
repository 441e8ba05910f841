"""Rewrites that keep the parameters, and give the sampler fewer rows."""
