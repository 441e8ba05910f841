"""A model to its posterior, by NUTS, a quadratic approximation or a closed form."""
