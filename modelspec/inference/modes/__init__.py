"""Finding the modes of a density, weighing them, and telling whether draws have missed any of its mass."""
