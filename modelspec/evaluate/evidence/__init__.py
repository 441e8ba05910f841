"""The marginal likelihood of a model, and Bayes factors between models."""
