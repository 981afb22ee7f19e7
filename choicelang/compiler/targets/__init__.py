"""From loops to numba source and machine code, and the cache that keeps it."""
