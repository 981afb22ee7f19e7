"""What a study found: each statistic with its Monte Carlo error, by setting and over all settings."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from choicelang.compiler.models.families import all_families
from choicelang.dsl import syntax
from choicelang.dsl.definitions import reached
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.study.plan import Plan, checked
from choicelang.frozen import frozen
from choicelang.runtime.results.records import Json, Record
from choicelang.runtime.results.result import Z_95

Statistic = tuple[pl.Expr, pl.Expr, pl.Expr]  # its value, its Monte Carlo error, and the fits that it rests on

_KEYS: dict[str, type[pl.DataType]] = {"setting": pl.Int64, "replication": pl.Int64, "candidate": pl.String}
_FIT = {"converged": pl.Boolean, "counted": pl.Boolean, "reason": pl.String, "at_bound": pl.Boolean}
_FIT_NUMBERS = ("loglik", "loglik_choices", "aic", "bic", "seconds")
_ESTIMATE_NUMBERS = ("true", "estimate", "se", "low", "high")
_WTP_NUMBERS = ("true", "bias", "rmse", "overlap")


class RunSummary(Record):
    """The work of one run, without the replications that it resumed from."""

    fits: int
    converged: int
    seconds: float


@frozen
class Findings:
    """`fits`, `estimates` and `wtp` have rows for each fit. In `summary`, a null `setting` stands for them all."""

    plan: Plan
    settings: pl.DataFrame
    fits: pl.DataFrame
    estimates: pl.DataFrame
    wtp: pl.DataFrame
    summary: pl.DataFrame
    run: RunSummary


def summarise(plan: Plan, records: Iterable[Json], run: RunSummary) -> Findings:
    """Turn the journal's records into frames, and compute every statistic."""
    rows = list(records)
    fits = _frame(rows, _FIT, _FIT_NUMBERS)
    estimates = _frame(_nested(rows, "estimates"), {"quantity": pl.String}, _ESTIMATE_NUMBERS)
    people = _nested(rows, "wtp")
    wtp = _frame(people, {"quantity": pl.String, "group": pl.String}, _WTP_NUMBERS)
    parts = [
        *_statistics(_compared(plan, fits), [], _of_fits()),
        *_statistics(estimates, ["quantity"], _of_estimates()),
        *_statistics(wtp, ["quantity", "group"], {f"wtp_{name}": _mean(pl.col(name)) for name in _WTP_NUMBERS}),
        *_normalised_errors([row for row in people if "relative_errors" in row]),
    ]
    columns = ("setting", "candidate", "quantity", "group", "statistic", "value", "mc_error", "fits")
    summary = (
        pl.concat(parts, how="diagonal_relaxed")
        .select(columns)
        .drop_nulls("value")
        .sort("setting", maintain_order=True)
    )
    settings = pl.DataFrame(
        [{"setting": each.number} | each.labels for each in plan.settings], infer_schema_length=None
    )
    return Findings(plan, settings, fits, estimates, wtp, summary, run)


def _nested(rows: list[Json], key: str) -> list[Json]:
    return [{name: row[name] for name in _KEYS} | inner for row in rows for inner in row.get(key, ())]


def _frame(rows: list[Json], kinds: Mapping[str, type[pl.DataType]], numbers: Sequence[str]) -> pl.DataFrame:
    schema: dict[str, type[pl.DataType]] = {**_KEYS, **kinds, **dict.fromkeys(numbers, pl.Float64)}
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema, strict=False)


def _statistics(frame: pl.DataFrame, by: list[str], statistics: dict[str, Statistic]) -> list[pl.DataFrame]:
    def over(keys: list[str], name: str, value: pl.Expr, error: pl.Expr, count: pl.Expr) -> pl.DataFrame:
        found = frame.group_by(keys, maintain_order=True).agg(value=value, mc_error=error, fits=count.cast(pl.Int64))
        return found.with_columns(pl.col("value", "mc_error").fill_nan(None), statistic=pl.lit(name))

    levels = [["setting", "candidate", *by]] + [["candidate", *by]] * (frame["setting"].n_unique() > 1)
    return [over(keys, name, *statistic) for keys in levels for name, statistic in statistics.items()]


def _mean(values: pl.Expr) -> Statistic:
    values = values.cast(pl.Float64)
    return values.mean(), values.std() / values.count().sqrt(), values.count()


def _median(values: pl.Expr) -> Statistic:
    """The median. Its error is from the order statistics that bound it at 95%."""
    ordered, count = values.drop_nulls().sort(), values.count()
    outside = (pl.int_range(count) - (count - 1) / 2).abs() > Z_95 * count.sqrt() / 2
    inner = ordered.filter(~outside)
    return values.median(), pl.when(count > 5).then((inner.max() - inner.min()) / (2 * Z_95)), count


def _root_mean_square(values: pl.Expr) -> Statistic:
    mean, error, count = _mean(values**2)
    return mean.sqrt(), error / (2 * mean.sqrt()), count


def _of_estimates() -> dict[str, Statistic]:
    true, estimate, low, high = map(pl.col, ("true", "estimate", "low", "high"))
    return {
        "true": (true.mean(), pl.lit(None, pl.Float64), true.count()),
        "mean": _mean(estimate),
        "bias": _mean(estimate - true),
        "median_bias": _median(estimate - true),
        "rmse": _root_mean_square(estimate - true),
        "se": _mean(pl.col("se")),
        # Leaving out the fits that give no interval, such as those at a bound, would flatter both.
        "coverage": _mean(
            pl.when(true.is_not_null() & low.is_not_null().any()).then(true.is_between(low, high).fill_null(False))
        ),
        "power": _mean(pl.when(low.is_not_null().any()).then(((low > 0) | (high < 0)).fill_null(False))),
    }


def _of_fits() -> dict[str, Statistic]:
    names = ("converged", "at_bound", "loglik_gain", "best_aic", "best_bic")
    return {name: _mean(pl.col(name)) for name in names}


def _compared(plan: Plan, fits: pl.DataFrame) -> pl.DataFrame:
    """Likelihoods are compared within a sample, and only between candidates that explain the same answers."""
    models = {candidate.name: checked(candidate.model) for candidate in plan.protocol.candidates}
    name, sample = pl.col("candidate"), ("setting", "replication")
    everything, choices = (
        name.replace_strict({name: _explained(model, measures) for name, model in models.items()})
        for measures in (True, False)
    )
    first = pl.col("loglik_choices").first().over(sample)
    rivals = (*sample, "explained")
    complete = pl.col("counted").all().over(rivals) & (pl.len().over(rivals) > 1)
    return fits.with_columns(explained=everything, choices=choices).with_columns(
        *(pl.when(complete).then(pl.col(c) == pl.col(c).min().over(rivals)).alias(f"best_{c}") for c in ("aic", "bic")),
        at_bound=pl.when("counted").then("at_bound"),
        loglik_gain=pl.when((pl.col("choices") == pl.col("choices").first()) & (name != name.first())).then(
            pl.col("loglik_choices") - first
        ),
    )


def _explained(model: CheckedModel, measures: bool) -> str:
    """The same for two models only if they explain the same answers, read in the same way, in the same rows."""
    answers = [answer for answer in model.answers if measures or answer.keyword == "outcome"]
    roots = [
        *(root for block in model.choices for root in (*block.columns, block.when)),
        *(root for answer in answers for root in (answer.low or answer.name, answer.high, answer.when)),
        *model.keeps,
        *(step for step in model.tables if isinstance(step, syntax.Missing)),
        *(model.formulas.get(keyword) for keyword in ("weight", "frequency")),
    ]
    amounts = [
        a.name.text
        for a in answers
        if not a.low and (family := all_families().get(a.family.function.text)) and family.has_density
    ]
    return repr([sorted(amounts), sorted("".join(node.span.text.split()) for node in reached(model, roots))])


def _normalised_errors(rows: list[Json]) -> list[pl.DataFrame]:
    """Each person's root mean squared error over the replications, as a share of their true WTP; then the mean."""
    groups: dict[tuple[int, str, str], list[Json]] = {}
    for row in rows:
        if row["rmse"] is not None:
            groups.setdefault((row["setting"], row["candidate"], row["quantity"]), []).append(row["relative_errors"])
    found = []
    for (setting, candidate, quantity), errors in groups.items():
        squares = np.ma.masked_invalid(np.array(errors, float) ** 2)
        if squares.count():
            each = np.ma.sqrt(squares.mean(axis=0))
            influences = (squares / (2 * each)).mean(axis=1).filled(0)
            error = float(influences.std(ddof=1) / np.sqrt(len(errors))) if len(errors) > 1 else None
            keys = {
                "setting": setting,
                "candidate": candidate,
                "quantity": quantity,
                "statistic": "wtp_normalised_error",
            }
            found.append(keys | {"value": float(each.mean()), "mc_error": error, "fits": len(errors)})
    return [pl.DataFrame(found, infer_schema_length=None)] if found else []
