"""The expression graph: its nodes, the one table of operators, and the NumPy interpreter."""
