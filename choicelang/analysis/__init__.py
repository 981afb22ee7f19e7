"""What follows from a fit: prediction, welfare and comparison."""
