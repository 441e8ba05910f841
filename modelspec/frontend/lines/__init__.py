"""A line of the spec to a definition, a parameter or an outcome."""
