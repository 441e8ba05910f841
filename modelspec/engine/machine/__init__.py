"""The native code that runs any tape. Numba compiles it once for an installation."""
