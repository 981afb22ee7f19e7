"""The notes under a table that say what its numbers are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from choicelang.report.journal.options import TableOptions
from choicelang.runtime.results.fingerprints import difference
from choicelang.runtime.results.result import Estimate, Result

MOST_NAMED = 12  # in one list of a note
NOTABLE_ERROR = 0.5  # of a simulated log-likelihood
SCHEMES = {"halton": "Halton draws", "sobol": "Sobol draws", "mlhs": "MLHS draws", "quadrature": "quadrature points"}
IN_BRACKETS = {
    "se": "Standard errors are in parentheses.",
    "t": "t-ratios are in parentheses.",
    "p": "p-values are in parentheses.",
    "ci": "95% intervals are in brackets.",
}


def joined(words: Iterable[str], between: str = ", ") -> str:
    """`a, b and c`, with a count in place of the end of a long list."""
    distinct = list(dict.fromkeys(words))
    if len(distinct) > MOST_NAMED:
        distinct[MOST_NAMED - 1 :] = [f"{len(distinct) - MOST_NAMED + 1} more"]
    last = " and " if between == ", " else between
    return last.join(filter(None, [between.join(distinct[:-1]), *distinct[-1:]]))


def about_numbers(results: Mapping[str, Result], values: Sequence[Estimate], options: TableOptions) -> Iterator[str]:
    """What is in brackets, where it comes from, and what the stars and signs mean."""
    yield from about_convergence(results)
    sources = list(_about_errors(results))
    if options.brackets == "se" and sources[0].startswith("Errors are"):
        yield sources.pop().replace("Errors are", "Standard errors, in parentheses, are")
    elif options.brackets == "se" and all(result.posterior for result in results.values()):
        sources = ["Estimates are posterior means, with posterior standard deviations in parentheses."]
    else:
        yield IN_BRACKETS[options.brackets or "se"]
    untested = (found for found in values if found.error and (found.z if options.brackets == "t" else found.p) is None)
    if options.brackets in ("t", "p") and any(True for _ in untested):
        yield "Where there is no test, the standard error is in square brackets."
    yield from sources
    if options.stars:
        yield ", ".join(f"{'*' * count}p<{level:g}" for count, level in enumerate(options.stars, 1)) + "."
    if (options.stars or options.brackets == "p") and any(result.posterior for result in results.values()):
        yield "In a Bayesian fit, p is twice the posterior probability of the other sign, where there can be one."
    if any(found.limit for found in values):
        yield "An arrow gives the limit to which a parameter tends."
    if any(found.undetermined and not found.limit for found in values):
        yield "n.d.: not determined by the data."


def about_convergence(results: Mapping[str, Result]) -> Iterator[str]:
    if failed := [name for name, result in results.items() if not result.converged]:
        yield f"{joined(failed)} DID NOT CONVERGE, so those numbers are not estimates."


def _about_errors(results: Mapping[str, Result]) -> Iterator[str]:
    models: dict[str, list[str]] = {}
    for name, result in results.items():
        models.setdefault(_source_of_errors(result), []).append(name)
    for sentence, names in models.items():
        yield f"For {joined(names)}, {sentence}." if len(models) > 1 else f"{sentence[0].upper()}{sentence[1:]}."


def _source_of_errors(result: Result) -> str:
    if result.posterior:
        return "estimates are posterior means, and errors are posterior standard deviations"
    if result.covariance is None:
        return "there are no standard errors"
    if result.errors != "robust":
        return f"errors are from {'the Hessian' if result.errors == 'hessian' else 'the outer product of the scores'}"
    clusters = result.sample.clusters
    unit = "by respondent" if clusters == result.n_persons else f"in {clusters:,.10g} groups"
    clustered = f" and clustered {unit}" * (clusters != result.n_tasks)
    return f"errors are robust{clustered}" + ", with a correction for few clusters" * bool(result.degrees_of_freedom)


def about_draws(results: Mapping[str, Result]) -> Iterator[str]:
    """How each likelihood was simulated, and how far off that may leave it."""
    models: dict[str, list[str]] = {}
    for name, result in results.items():
        if (simulation := result.simulation) and simulation.scheme and not result.posterior:
            kind = SCHEMES.get(simulation.scheme, f"{simulation.scheme} draws")
            text = f"{simulation.draws:,} {kind} per person" + " on average" * (simulation.scheme == "adaptive")
            if (error := simulation.loglik_error or 0) >= NOTABLE_ERROR:
                text += f", with a simulation error of about {float(f'{error:.2g}'):,g} in the log-likelihood"
            models.setdefault(text, []).append(name)
    for text, names in models.items():
        yield f"{joined(names)}: {text}." if len(results) > 1 else f"The likelihood is simulated with {text}."


def about_samples(results: Mapping[str, Result]) -> Iterator[str]:
    first, *others = (result.sample.fingerprint for result in results.values())
    if any(difference(first, other) or first.measures != other.measures for other in others):
        yield "The models do not all explain the same answers, so their log-likelihoods cannot all be compared."
    if any(result.posterior for result in results.values()):
        yield "A Bayesian fit's log-likelihood is at the posterior mean."
    if calibrated := [name for name, result in results.items() if result.calibration]:
        yield f"The constants of {joined(calibrated)} were calibrated to shares, so no fit is given."
