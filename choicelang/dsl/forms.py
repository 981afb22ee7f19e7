"""How each statement is written, for messages, and what to write in place of signs that the language lacks."""

MODEL_FORMS = {
    "data": 'data "FILE"',
    "join": 'join "FILE" by KEY [= ITS_COLUMN], ...',
    "stack": "stack COLUMN [to COLUMN] [= KEY], ... into VALUE by KEY",
    "missing": "missing CODE, ... in COLUMN, ...",
    **{word: f"{word} COLUMN" for word in ("person", "alternative", "cluster", "price")},
    **{word: f"{word} EXPRESSION" for word in ("keep", "require", "weight", "frequency", "membership")},
    "task": "task COLUMN, ...",
    "include": 'include "FILE"',
    "option": "option NAME = [VALUE, ...]",
    "levels": "levels COLUMN, ... = LIST [each person]",
    **{word: f"{word} NAME = EXPRESSION" for word in ("let", "derive")},
    "param": "param NAME, ... [= START] [between LOW and HIGH] [per INDEX [effects] [base LABEL]] [fixed]",
    "random": "random NAME, ... ~ DISTRIBUTION [per INDEX [effects] [base LABEL]] [each task]",
    **{word: f"{word} NAME ~ normal(ARGUMENTS)" for word in ("latent", "threshold")},
    "correlate": "correlate NAME, NAME, ... | all [~ PRIOR]",
    "prior": "prior NAME, ... ~ DISTRIBUTION(ARGUMENTS)",
    "attend": "attend NAME, ... [= PROBABILITY]",
    "classes": "classes COUNT",
    "choice": "choice COLUMN [counts | shares] [~ RULE] [when CONDITION] { ... }",
    **{word: f"{word} NAME ~ FAMILY(ARGUMENTS)" for word in ("outcome", "measure")},
    "draws": "draws [COUNT] [SCHEME]",
    **{word: f"{word} WHOLE_NUMBER" for word in ("seed", "starts", "chains", "iterations")},
    "method": "method likelihood | bayes",
    "errors": "errors robust | hessian | bhhh",
    "scenario": "scenario NAME { COLUMN = EXPRESSION }",
    "state": "state NAME [against BASELINE] { COLUMN = EXPRESSION }",
    "label": 'label NAME = "TEXT"',
    "test": "test NAME { EXPRESSION = EXPRESSION }",
}
# The lines of a `choice` block.
BLOCK_FORMS = {
    "alternatives": "alternatives LABEL [= CODE], ...",
    **{word: f"{word} [LABEL, ...] = EXPRESSION" for word in ("utility", "available", "consider")},
    "outside": "outside LABEL [(total = EXPRESSION)]",
    "scale": "scale = EXPRESSION",
    "nest": "nest NAME = MEMBER [share EXPRESSION], ... | nest NAME per EXPRESSION",
    "sample": "sample COUNT [by EXPRESSION]",
    "screen": "screen [LABEL, ... :] EXPRESSION >= THRESHOLD",
}
FORMS = MODEL_FORMS | BLOCK_FORMS
# A form that ends in a spaced brace makes its statement a block, whose head must accept `KEYWORD NAME {`.
BLOCK_KEYWORDS = tuple(keyword for keyword, form in MODEL_FORMS.items() if form.endswith(" }"))

_REPLACEMENTS = {
    "and": ("&&", "&"),
    "or": ("||", "|"),
    "not": ("!",),
    "in": ("%in%",),
    "-": "\u2212\u2010\u2011\u2013\u2014",
    "*": "\u00d7\u00b7\u2217\u22c5",
    "/": "\u00f7",
    "~": "\u223c\u02dc",
    ",": "\uff0c",
    "==": ("===",),
    "!=": ("<>", "~=", "\u2260"),
    "<=": ("=<", "\u2264"),
    ">=": ("=>", "\u2265"),
}
STRAY_FIXES = {
    **{sign: f"write `{meant}`" for meant, signs in _REPLACEMENTS.items() for sign in signs},
    **dict.fromkeys("\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb", 'write text in straight double quotes: `"`'),
    **{f"{sign}=": f"write it out, as in `x = x {sign} 2`, or add to a utility with `+=`" for sign in "-*/"},
    ";": "remove it, and give each statement its own line",
    "//": "start a comment with `#`, or divide with `/`",
    "\\": "remove it; a statement goes on when a line ends in an operator, or the next starts with one",
    "%": "write a percentage as a fraction, such as `0.05`",
    "$": "name a column by itself, with no table in front; a name that holds `$` goes in backticks",
    "?": "write `if CONDITION then A else B`",
}
