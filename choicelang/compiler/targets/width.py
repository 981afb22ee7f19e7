"""How many numbers a kernel works on at once. It is the same on every processor, so that sums are too."""

LANES = 16
