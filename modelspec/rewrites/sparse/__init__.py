"""Latent values that are Normal, or nearly so, with a sparse precision: series, maps and crossed effects."""
