"""Native code that only some models need. Numba compiles each kernel when a tape first calls it."""
