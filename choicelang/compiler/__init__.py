"""A checked model to an expression graph, its derivatives, numba source and machine code."""
