"""How well a fit predicts, and whether a fitting procedure is calibrated."""
