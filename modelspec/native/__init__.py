"""Machine code by way of Numba. Only `bulk` can be imported without waiting for Numba."""
