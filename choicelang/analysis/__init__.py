"""What follows from a fit: prediction, welfare, comparison, simulation and studies."""
