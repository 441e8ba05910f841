"""Terminal, notebook, HTML and plots."""
