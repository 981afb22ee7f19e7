"""The plots that can be asked for by name. This is apart from `plots`, so that help need not import matplotlib."""

# What a model needs for each
NEEDS = {
    "coefficients": "a coefficient in a utility or an index",
    "wtp": "a `price`",
    "surplus": "a `price`, and a `scenario` or `state`",
    "importance": "attributes that vary",
    "preference-shares": "a MaxDiff block",
    "uptake": "a `price` with several values, and an opt-out",
    "classes": "`classes`",
    "tastes": "a `random` coefficient",
    "wtp-distribution": "a `price`, and WTP that differs between people or tasks",
    "nests": "`nest` lines that list up to 60 alternatives",
    "splines": "a `spline`",
    "acceptance": "a contingent valuation",
    "shares": "a choice, or a yes/no or ordered outcome",
    "traces": "`method bayes`",
    "posterior": "`method bayes`",
}
OF_SEVERAL_MODELS = ("coefficients", "wtp", "surplus", "importance", "preference-shares", "uptake")
WITH_ROWS = (
    "coefficients",
    "wtp",
    "surplus",
    "importance",
    "preference-shares",
    "classes",
    "tastes",
    "wtp-distribution",
)
FORMATS = ("pdf", "svg", "png", "tiff")
