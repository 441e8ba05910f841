"""What was read to a frozen model: supports, final axes, and notes."""
