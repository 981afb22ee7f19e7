"""The largest model text that is accepted. Each limit is far above real use."""

MAX_CHARACTERS = 500_000  # With all that the model includes.
MAX_INCLUDED = 100  # Files.
MAX_WRITTEN_OUT = 100_000  # Nodes in all the calls of a model's own functions.
MAX_OPTIONS = 32
MAX_OPTION_VALUES = 100
MAX_KNOTS = 100  # Of one `piecewise`.
MAX_DEPTH = 64  # Of an expression's tree, so that later passes may recurse over it.
MAX_EXPANDED_DEPTH = 200  # The same, with its definitions written out.
MAX_BRACKETS = 10 * MAX_DEPTH  # Open at once. Brackets that change nothing add no depth to the tree.
MAX_RANGE = 10_000  # Values in one range,
MAX_RANGES_TOTAL = 100_000  # and in all the ranges of a model.
MAX_ATTENDED = 10  # each doubles the work
MAX_CLASSES = 100
MAX_COUNT = 2**63 - 1  # For `draws`, `seed` and `starts`.
MAX_ERRORS = 20  # Reported at a time.
