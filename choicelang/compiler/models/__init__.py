"""Rules, families, distributions, nests, screening and splines, as formulas on the graph."""
