"""Everything that uses numba's private `numba.core`. No module outside this package imports numba."""
