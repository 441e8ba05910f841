"""What is asked of a posterior: its summary, questions, ArviZ's tree, and its file."""
