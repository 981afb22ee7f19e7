"""A small language and a fast compiler for discrete choice models."""
