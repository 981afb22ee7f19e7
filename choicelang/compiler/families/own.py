"""A likelihood that the user writes."""

from choicelang.compiler.arguments import Slot
from choicelang.compiler.families import Family

FAMILIES = [
    Family(
        "likelihood",
        "the model's own formula",
        "own",
        (Slot("probability", required=True),),
        lambda given, _: given["probability"],
    )
]
