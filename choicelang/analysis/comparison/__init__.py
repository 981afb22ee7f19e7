"""Comparing fits: which pairs can be compared, the tests between them, and how they predict people held out."""
