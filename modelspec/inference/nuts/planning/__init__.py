"""Where chains start, in which coordinates, and how they are tuned. No choice rests on a timing."""
