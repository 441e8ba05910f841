"""An expression asked of a model that has been analysed."""
