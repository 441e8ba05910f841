"""Measurements against other tools. Run them from the repository root, with `python -m`."""
