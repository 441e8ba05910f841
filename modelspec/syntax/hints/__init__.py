"""What to say about text that doesn't parse."""
