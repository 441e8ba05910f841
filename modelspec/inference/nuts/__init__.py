"""Draws by NUTS: from the form of the model that should sample best, and from others if it doesn't."""
