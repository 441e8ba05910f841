"""A regression formula to the text of a spec. Importing this package loads nothing, since most texts are specs."""
