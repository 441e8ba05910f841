"""What each name in a spec is, from the text and the headers alone, and the order in which to read the lines."""
