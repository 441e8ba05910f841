"""A PyMC model to draws, with nothing compiled for each model. Knows nothing of the language."""
