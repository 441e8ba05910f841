"""What is wrong with a prior, a run of the sampler or a posterior, on which line, and what to try."""
