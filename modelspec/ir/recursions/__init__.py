"""Series whose values are worked out from their own earlier values."""
