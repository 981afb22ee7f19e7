"""Effects coding, random levels, counts, outside options, MaxDiff, ties and attendance, against naive likelihoods."""

from itertools import permutations, product

import numpy as np
import polars as pl
import pytest
from naive_rules import nested, regret
from scipy.special import expit, logsumexp, softmax
from simulated import central_differences, likelihood_of, normals_of, points_of

PEOPLE, TASKS, LABELS, BRANDS = 7, 3, "abcd", ["acme", "bolt", "core"]
ROWS = PEOPLE * TASKS
RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(ROWS, 4))
BRAND = RANDOM.integers(3, size=(ROWS, 4))
OFFERED = np.column_stack([np.ones((ROWS, 3), bool), RANDOM.random(ROWS) < 0.7])
AGE = RANDOM.random(PEOPLE)
ORDER = np.argsort(np.where(OFFERED, RANDOM.random((ROWS, 4)), 2), axis=1)
SOLD = RANDOM.integers(0, 4, (ROWS, 4)) * OFFERED + np.eye(4, dtype=int)[ORDER[:, 0]]
BUYS = RANDOM.random(ROWS) < 0.7
SCORES = np.where(OFFERED, RANDOM.integers(3, size=(ROWS, 4)), 9)
SCORES[0] = np.where(OFFERED[0], 0, 9)  # all are tied
RANKS = np.where(OFFERED, 1 + (SCORES[:, None, :] < SCORES[:, :, None]).sum(axis=2), np.nan)
RANKS[1::2] = np.where(RANKS[1::2] > 2, np.nan, RANKS[1::2])  # some rankings end early
CELLS = {
    "x": X,
    "brand": np.array(BRANDS)[BRAND],
    "av": OFFERED * 1,
    "best": np.eye(4)[ORDER[:, 0]],
    "worst": np.eye(4)[ORDER[:, 1]],
    "bought": np.eye(4)[ORDER[:, 0]] * BUYS[:, None],
    "sold": SOLD,
    "rank": RANKS,
}
KEYS = {"id": np.repeat(np.arange(PEOPLE), TASKS), "task": np.arange(ROWS), "age": np.repeat(AGE, TASKS)}
WIDE = pl.DataFrame(
    KEYS | {f"{name}_{label}": cells[:, at] for name, cells in CELLS.items() for at, label in enumerate(LABELS)},
    nan_to_null=True,
)
LONG = pl.DataFrame(
    {name: np.repeat(values, 4) for name, values in KEYS.items()}
    | {"alt": list(LABELS) * ROWS}
    | {name: cells.ravel() for name, cells in CELLS.items()},
    nan_to_null=True,
).filter(av=1)
FRAMES = {"wide": WIDE, "long": LONG}
FRAMES["unlabelled"] = LONG.with_columns(round=pl.col("task") % 2, place=pl.col("task") % 3).drop("alt")
MIXED = "person id\nrandom b ~ normal\nclasses 2\nparam k per class\ndraws 20 sobol\nweight 1 + age"


def model(layout, head, *lines, top=MIXED, utility="(b + k) * x@"):
    """`@` is the suffix of a column that varies by alternative."""
    roles, suffix = ("task task\nalternative alt", "") if layout == "long" else ("", "_{alt}")
    offered = ["available = av@"] * (layout == "wide")
    body = "\n".join(["alternatives a, b, c, d", *offered, f"utility = {utility}", *lines])
    return f"{roles}\n{top}\nchoice {head} {{\n{body}\n}}\n".replace("@", suffix)


def compare(text, layout, naive):
    """`naive(values, z, class, person)` is the log-probability of a person's answers. The scores are checked too."""
    likelihood = likelihood_of(text, FRAMES[layout])
    items, points = likelihood.parameters.items, points_of(likelihood)
    theta = np.random.default_rng(1).uniform(0.3, 0.6, len(items))
    theta = np.array([item.value if item.fixed else value for item, value in zip(items, theta, strict=True)])
    values = dict(zip(likelihood.parameters.names, theta, strict=True))
    shares = softmax([values["membership[1]"], 0])
    expected = [
        logsumexp([np.log(shares[c] / 20) + naive(values, z, c + 1, person) for c in (0, 1) for z in normals.T])
        for person, normals in enumerate(normals_of(points))
    ]
    loglik, scores = likelihood.evaluate(theta, points)
    np.testing.assert_allclose(loglik, expected, rtol=1e-9)
    np.testing.assert_allclose(likelihood.weights, (1 + AGE) / (1 + AGE).mean())
    slopes = central_differences(lambda at: likelihood.evaluate(at, points)[0].sum(), theta)
    np.testing.assert_allclose(scores.sum(axis=0), slopes, rtol=1e-5, atol=1e-6)
    return values


def tasks_of(person):
    return range(person * TASKS, (person + 1) * TASKS)


def by_task(probability, extra=lambda values, z, c: np.zeros(3)):
    """A naive likelihood from each task's probability given its utilities. `extra` gives the brands' part-worths."""

    def naive(values, z, c, person):
        slope = values["b.mean"] + values["b.sd"] * z[0] + values[f"k[{c}]"]
        utilities = {t: slope * X[t] + extra(values, z, c)[BRAND[t]] for t in tasks_of(person)}
        return sum(np.log(probability(np.where(OFFERED[t], v, -np.inf), t, values)) for t, v in utilities.items())

    return naive


def best(v, t, values):
    return softmax(v)[ORDER[t, 0]]


def in_nests(v, values):
    return nested(v, [(([(0, 1), (1, 1)], values["n.lambda"], 0), 1), (2, 1), (3, 1)])[0]


def max_difference(v, t, values):
    pairs = {(i, j): np.exp(v[i] - v[j]) for i, j in permutations(np.flatnonzero(OFFERED[t]), 2)}
    return pairs[tuple(ORDER[t, :2])] / sum(pairs.values())


def ranking(first_pick):
    """Add up every whole order that agrees with the ranks."""

    def probability(v, t, values):
        ranks, found = np.nan_to_num(RANKS[t], nan=9), 0
        for order in permutations(np.flatnonzero(OFFERED[t])):
            if (np.diff(ranks[list(order)]) >= 0).all():
                lefts = (np.where(np.isin(range(4), order[step:]), v, -np.inf) for step in range(len(order) - 1))
                found += np.prod([first_pick(left, values)[pick] for left, pick in zip(lefts, order, strict=False)])
        return found

    return probability


def market(v, t, values):
    return softmax([*v, values["none"] * AGE[t // TASKS]])


def with_outside(v, t, values):
    return market(v, t, values)[ORDER[t, 0] if BUYS[t] else 4]


def with_rest(t):
    return np.append(SOLD[t], 20 + t - SOLD[t].sum())


MARKET = ["outside nothing (total = 20 + task)", "utility nothing = none * age"]

BLOCKS = {
    "counts": (["sold@ counts"], lambda v, t, values: (softmax(v) ** SOLD[t]).prod()),
    "shares": (["sold@ shares"], lambda v, t, values: (softmax(v) ** (SOLD[t] / SOLD[t].sum())).prod()),
    "nested counts": (["sold@ counts", "nest n = a, b"], lambda v, t, values: (in_nests(v, values) ** SOLD[t]).prod()),
    "outside counts": (["sold@ counts", *MARKET], lambda v, t, values: np.prod(market(v, t, values) ** with_rest(t))),
    "outside shares": (
        ["sold@ shares", *MARKET],
        lambda v, t, values: np.prod(market(v, t, values) ** (with_rest(t) / with_rest(t).sum())),
    ),
    "maxdiff": (["best@, worst@ ~ maxdiff"], max_difference),
    "ties": (["rank@ ~ ranked"], ranking(lambda v, values: softmax(v))),
    "nested ties": (["rank@ ~ ranked", "nest n = a, b"], ranking(in_nests)),
    "outside": (["bought@", "outside nothing", "utility nothing = none * age"], with_outside),
}
layouts = pytest.mark.parametrize("layout", ["wide", "long"])


@layouts
@pytest.mark.parametrize("name", BLOCKS)
def test_choice_blocks(name, layout):
    lines, probability = BLOCKS[name]
    compare(model(layout, *lines, top=MIXED + "\nparam none" * ("outside" in name)), layout, by_task(probability))


@pytest.mark.parametrize("name", ["counts", "maxdiff", "ties", "outside", "outside shares"])
def test_unlabelled_alternatives_in_tasks_of_two_columns(name):
    lines, probability = BLOCKS[name]
    text = model("long", *lines, top=MIXED + "\nparam none" * ("outside" in name))
    text = text.replace("task task\nalternative alt", "task round, place").replace("alternatives a, b, c, d", "")
    compare(text, "unlabelled", by_task(probability))


def test_regret_with_terms_of_unlike_shapes():
    def probability(v, t, values):
        slope = np.nanmax(np.where(OFFERED[t], v / X[t], np.nan))
        terms = [values["first"] * np.array([1, 1, 0, 0]), slope * X[t]]
        return regret(np.array(terms), OFFERED[t])[ORDER[t, 0]]

    text = model("wide", "best@ ~ regret", "utility a, b += first", top=MIXED + "\nparam first")
    compare(text, "wide", by_task(probability))


@layouts
def test_effects_coding_in_each_class(layout):
    def worths(values, z, c):
        others = [values[f"u[{brand},{c}]"] for brand in ("acme", "core")]
        return np.array([others[0], -sum(others), others[1]])

    top = MIXED + "\nparam u per brand@ effects base bolt per class"
    compare(model(layout, "best@", "utility += u", top=top), layout, by_task(best, worths))


@layouts
@pytest.mark.parametrize("coding", ["base core", "effects"])
def test_a_correlated_variable_for_each_level(coding, layout):
    def worths(values, z, c):
        pairs = ("b,u[acme]", "b,u[bolt]", "u[acme],u[bolt]")
        first, second, third = (values[f"corr[{pair}]"] for pair in pairs)
        normals = np.linalg.cholesky([[1, first, second], [first, 1, third], [second, third, 1]]) @ z
        own = [
            values[f"u.mean[{one},{c}]"] + values[f"u.sd[{one},{c}]"] * normals[at + 1]
            for at, one in enumerate(BRANDS[:2])
        ]
        return np.array([*own, -sum(own) if coding == "effects" else 0])

    top = MIXED + f"\nrandom u ~ normal per brand@ {coding} per class\ncorrelate all"
    compare(model(layout, "best@", "utility += u", top=top), layout, by_task(best, worths))


@layouts
def test_attendance(layout):
    def naive(values, z, c, person):
        chances = np.array([values["b.attendance"], expit(values["g"] * AGE[person])])
        worths = np.array([0, values["u[bolt]"], values["u[core]"]])
        terms = []
        for heeds in product([0, 1], repeat=2):
            heeded = values | {name: heeds[0] * values[name] for name in ("b.mean", "b.sd")}
            answers = by_task(best, lambda *_, heeds=heeds: heeds[1] * worths)(heeded, z, c, person)
            terms.append(answers + np.log(np.where(heeds, chances, 1 - chances)).sum())
        return logsumexp(terms)

    top = MIXED + "\nparam g\nparam u per brand@ base acme\nattend b\nattend u = logistic(g * age)"
    compare(model(layout, "best@", "utility += u", top=top), layout, naive)
