"""How many numbers a kernel works on at once. It is the same on every processor, so that sums are too."""

LANES = 16
GROUP = 4  # blocks that a tape plays together, to share the reading of it and keep several sums under way
