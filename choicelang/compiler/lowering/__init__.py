"""From a checked model and its data to an expression graph."""
