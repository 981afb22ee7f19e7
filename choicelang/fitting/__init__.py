"""The one pipeline behind every fit, with the checks before and after it."""
