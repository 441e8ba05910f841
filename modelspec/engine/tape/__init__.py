"""A PyTensor graph as a flat list of vector instructions, with its gradient."""
