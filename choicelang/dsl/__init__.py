"""Text to a syntax tree with source spans, and on to a checked model."""
