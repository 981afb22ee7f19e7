"""From a graph to a running kernel: its signature, its loops, its forward and reverse sweeps."""
