"""A PyMC model to a fast density and gradient, and chains on it. Knows nothing of the language or of what to run."""
