"""A likelihood that the user writes."""

from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.families import Family

FAMILIES = [
    Family(
        "likelihood",
        "the model's own formula",
        "own",
        (Slot("probability", required=True),),
        lambda given, _: given["probability"],
    )
]
