"""Every form of heterogeneity, once in the language and once in numpy."""

import numpy as np
from naive import A, B, C, Case, choice, hermite, ordered
from scipy import stats
from scipy.special import expit, ndtr, softmax

CASES = {}


def case(text, dimensions, truth, **sizes):
    def register(model):
        CASES[model.__name__] = Case(f"person id\n{text}", truth, model, dimensions, **sizes)

    return register


def block(utility, *lines):
    return "\n".join(["\nchoice picked {", "alternatives a, b, c", f"utility = {utility}", *lines, "}\n"])


def thresholds(names, cuts):
    return {f"{name}.t{at + 1}": cut for name in names for at, cut in enumerate(cuts)}


def cuts_of(p, name, count):
    return [p[f"{name}.t{at + 1}"] for at in range(count)]


@case(
    "random bx ~ -lognormal\nrandom by ~ uniform\nrandom bu ~ triangular\nrandom bv ~ logistic"
    + block("bx * x_{alt} + by * y_{alt} + bu * u_{alt} + bv * v_{alt}"),
    4,
    {"bx.mu": -0.3, "bx.sigma": 0.6, "by.mean": 0.5, "by.spread": 1.2}
    | {"bu.mean": -0.4, "bu.spread": 1.8, "bv.mean": 0.7, "bv.sigma": 0.4},
)
def distributions(p, d, z):
    bx = -np.exp(p["bx.mu"] + p["bx.sigma"] * z[0])
    by = p["by.mean"] + p["by.spread"] * stats.uniform.ppf(ndtr(z[1]), -1, 2)
    bu = p["bu.mean"] + p["bu.spread"] * stats.triang.ppf(ndtr(z[2]), 0.5, -1, 2)
    bv = p["bv.mean"] + p["bv.sigma"] * stats.logistic.ppf(ndtr(z[3]))
    return {"picked": choice(bx * d.x + by * d.y + bu * d.u + bv * d.v)}


@case(
    """param m, m_age, s, s_female
    random bx ~ normal(m + m_age * age, exp(s + s_female * female))
    random by ~ normal
    random bu ~ lognormal
    correlate bx, by, bu"""
    + block("bx * x_{alt} + by * y_{alt} + bu * u_{alt}"),
    3,
    {"m": 0.8, "m_age": 0.4, "s": -0.4, "s_female": 0.5, "by.mean": -0.6, "by.sd": 0.9, "bu.mu": -0.2, "bu.sigma": 0.7}
    | {"corr[bx,by]": 0.5, "corr[bx,bu]": -0.3, "corr[by,bu]": 0.2},
)
def correlated_with_covariates(p, d, z):
    xy, xu, yu = p["corr[bx,by]"], p["corr[bx,bu]"], p["corr[by,bu]"]
    z = np.tensordot(np.linalg.cholesky([[1, xy, xu], [xy, 1, yu], [xu, yu, 1]]), z, 1)
    bx = p["m"] + p["m_age"] * d.age + np.exp(p["s"] + p["s_female"] * d.female) * z[0]
    by, bu = p["by.mean"] + p["by.sd"] * z[1], np.exp(p["bu.mu"] + p["bu.sigma"] * z[2])
    return {"picked": choice(bx * d.x + by * d.y + bu * d.u)}


@case(
    "random money ~ lognormal\nrandom worth ~ normal\nparam other"
    + block("money * (worth * y_{alt} + other * u_{alt} - x_{alt})"),
    2,
    {"money.mu": -0.5, "money.sigma": 0.6, "worth.mean": 2.0, "worth.sd": 1.2, "other": -1.0},
)
def wtp_space(p, d, z):
    money, worth = np.exp(p["money.mu"] + p["money.sigma"] * z[0]), p["worth.mean"] + p["worth.sd"] * z[1]
    return {"picked": choice(money * (worth * d.y + p["other"] * d.u - d.x))}


@case(
    """param mx, my, mu, gamma
    random sigma ~ lognormal(mu = -sigma.sigma ^ 2 / 2)
    random ex, ey ~ normal(mean = 0)
    let spread = gamma + (1 - gamma) * sigma
    let bx = sigma * mx + spread * ex"""
    + block("bx * x_{alt} + (sigma * my + spread * ey) * y_{alt} + sigma * mu * u_{alt}"),
    3,
    {"mx": 1.0, "my": -0.8, "mu": 1.2, "gamma": 0.4, "sigma.sigma": 0.7, "ex.sd": 0.8, "ey.sd": 0.6},
)
def generalised(p, d, z):
    sigma = np.exp(-(p["sigma.sigma"] ** 2) / 2 + p["sigma.sigma"] * z[0])
    spread = p["gamma"] + (1 - p["gamma"]) * sigma
    bx, by = sigma * p["mx"] + spread * p["ex.sd"] * z[1], sigma * p["my"] + spread * p["ey.sd"] * z[2]
    return {"picked": choice(bx * d.x + by * d.y + sigma * p["mu"] * d.u)}


@case(
    """param bx, s, s_age
    random change ~ normal(0, exp(s + s_age * age))
    random liking ~ normal(mean = 0) each alternative"""
    + block("bx * x_{alt} + liking", "utility a, b += change"),
    4,
    {"bx": 1.0, "s": 0.2, "s_age": 0.4, "liking.sd": 0.8},
)
def error_components(p, d, z):
    liking = p["liking.sd"] * (z[1] * A + z[2] * B + z[3] * C)
    return {"picked": choice(p["bx"] * d.x + liking + np.exp(p["s"] + p["s_age"] * d.age) * z[0] * (A + B))}


@case(
    "param by, k\nrandom usual ~ normal\nrandom bx ~ normal(mean = usual) each task"
    + block("bx * x_{alt} + by * y_{alt}")
    + "outcome rating ~ ordered_logit(k * bx)",
    1,
    {"by": -1.0, "k": 0.8, "usual.mean": 1.0, "usual.sd": 0.6, "bx.sd": 0.9, "rating.t1": -0.2, "rating.t2": 1.4},
    people=200,
)
def each_task(p, d, z):
    """The choice and the rating share the draw, so they are simulated as one answer with nine levels."""
    joint = 0
    for point, weight in hermite(160):
        bx = p["usual.mean"] + p["usual.sd"] * z[0] + p["bx.sd"] * point
        picked, rating = choice(bx * d.x + p["by"] * d.y), ordered(p["k"] * bx, cuts_of(p, "rating", 2))
        joint = joint + weight * picked[..., :, None] * rating[..., None, :]
    return {"picked,rating": joint.reshape(*joint.shape[:-2], 9)}


@case(
    """classes keen, lax, blind
    param bx, by
    param asc per alternative base c per class
    param size = 1 per class base keen
    param size[blind] = 1 fixed
    param m, m_age per class base blind
    membership m + m_age * age"""
    + block('asc + bx * ({class} != "blind") * x_{alt} + by * y_{alt}', "scale = size"),
    0,
    {"bx": 2.0, "by": -1.5, "size[keen]": 1.0, "size[lax]": 0.3, "size[blind]": 1.0}
    | {f"asc[{label},{name}]": 0.0 for label in "abc" for name in ("keen", "lax", "blind")}
    | {"asc[a,keen]": 0.5, "asc[b,lax]": -2.0, "asc[a,blind]": -0.7}
    | {"m[keen]": 0.3, "m[lax]": 0.0, "m[blind]": 0.0, "m_age[keen]": 0.8, "m_age[lax]": -0.5, "m_age[blind]": 0.0},
    people=1500,
)
def classes_with_scale(p, d, z):
    names = ("keen", "lax", "blind")
    shares = softmax([p[f"m[{name}]"] + p[f"m_age[{name}]"] * d.age for name in names], axis=0)
    utilities = [
        np.array([p[f"asc[{label},{name}]"] for label in "abc"]) + p["bx"] * (name != "blind") * d.x + p["by"] * d.y
        for name in names
    ]
    return [(s, {"picked": choice(p[f"size[{n}]"] * v)}) for s, n, v in zip(shares, names, utilities, strict=True)]


@case(
    "classes 2\nrandom bx ~ normal per class\nparam by per class" + block("bx * x_{alt} + by * y_{alt}"),
    1,
    {"membership[1]": 0.8, "membership[2]": 0.0, "by[1]": -1.2, "by[2]": 0.8}
    | {"bx.mean[1]": 1.0, "bx.mean[2]": -0.5, "bx.sd[1]": 0.6, "bx.sd[2]": 1.1},
)
def random_within_classes(p, d, z):
    shares = softmax([p["membership[1]"], p["membership[2]"]])
    return [
        (share, {"picked": choice((p[f"bx.mean[{c}]"] + p[f"bx.sd[{c}]"] * z[0]) * d.x + p[f"by[{c}]"] * d.y)})
        for c, share in enumerate(shares, 1)
    ]


@case(
    """param g, h, l1, l2, l3, l4, l5, l6, l7, t1, t2, inner, outer, t_age
    latent care ~ normal(g * age, 1)
    latent thrift ~ normal(0, 1)
    latent intent ~ normal(h * care, 1)
    correlate care, thrift
    let symmetric = [-outer, -inner, inner, outer]
    measure q1 ~ ordered_logit(l1 * care, [t1, t2])
    measure q2 ~ ordered_logit(l2 * care, [t1, t2])
    measure q3 ~ ordered_probit(l3 * thrift, symmetric)
    measure q4 ~ ordered_probit(l4 * thrift, symmetric)
    measure q5 ~ ordered_logit(l5 * intent)
    measure q6 ~ ordered_logit(l6 * intent, increasing(t1 + t_age * age, t_age * female))
    measure q7 ~ ordered_logit(l7 * intent)""",
    3,
    {"g": 0.6, "h": 0.7, "l1": 1.5, "l2": -1.2, "l3": 1.0, "l4": 0.8, "l5": 1.3, "l6": 1.0, "l7": -0.9}
    | {"t1": -0.8, "t2": 0.9, "inner": 0.4, "outer": 1.4, "t_age": 0.4, "corr[care,thrift]": 0.5}
    | thresholds(["q5", "q7"], [-1.0, 1.2]),
    people=1500,
    tasks=1,
)
def measures_alone(p, d, z):
    care, r = p["g"] * d.age + z[0], p["corr[care,thrift]"]
    thrift, intent = r * z[0] + np.sqrt(1 - r * r) * z[1], p["h"] * care + z[2]
    symmetric, first = [-p["outer"], -p["inner"], p["inner"], p["outer"]], p["t1"] + p["t_age"] * d.age
    return (
        {f"q{at}": ordered(p[f"l{at}"] * care, [p["t1"], p["t2"]]) for at in (1, 2)}
        | {f"q{at}": ordered(p[f"l{at}"] * thrift, symmetric, ndtr) for at in (3, 4)}
        | {f"q{at}": ordered(p[f"l{at}"] * intent, cuts_of(p, f"q{at}", 2)) for at in (5, 7)}
        | {"q6": ordered(p["l6"] * intent, [first, first + np.exp(p["t_age"] * d.female)])}
    )


@case(
    """param bx, last
    random first, gap ~ normal
    outcome rating ~ ordered_logit(bx * (x_a - x_b), increasing(first, gap, last))""",
    2,
    {"bx": 1.0, "last": 0.2, "first.mean": -1.2, "first.sd": 0.8, "gap.mean": 0.1, "gap.sd": 0.5},
)
def random_thresholds(p, d, z):
    first = p["first.mean"] + p["first.sd"] * z[0]
    second = first + np.exp(p["gap.mean"] + p["gap.sd"] * z[1])
    return {"rating": ordered(p["bx"] * (d.x[..., :1] - d.x[..., 1:2]), [first, second, second + np.exp(p["last"])])}


@case(
    """classes 2
    starts 2
    param g, l1, l2
    param bx, by per class
    param m, m_care per class base 2
    latent care ~ normal(g * age, 1)
    membership m + m_care * care
    measure q1 ~ ordered_logit(l1 * care)
    measure q2 ~ ordered_logit(l2 * care)"""
    + block("bx * x_{alt} + by * y_{alt}"),
    1,
    {"g": 0.5, "l1": 1.5, "l2": -1.1, "bx[1]": 1.2, "bx[2]": -0.3, "by[1]": -0.5, "by[2]": 1.0}
    | {"m[1]": 0.9, "m[2]": 0.0, "m_care[1]": 1.2, "m_care[2]": 0.0}
    | thresholds(["q1", "q2"], [-1.2, 0.0, 1.3]),
)
def hybrid_classes(p, d, z):
    care = p["g"] * d.age + z[0]
    first = expit(p["m[1]"] - p["m[2]"] + (p["m_care[1]"] - p["m_care[2]"]) * care)
    measures = {f"q{at}": ordered(p[f"l{at}"] * care, cuts_of(p, f"q{at}", 3)) for at in (1, 2)}
    return [
        (share, {"picked": choice(p[f"bx[{c}]"] * d.x + p[f"by[{c}]"] * d.y)} | measures)
        for c, share in ((1, first), (2, 1 - first))
    ]


def hybrid(latents, items_each, coefficients, people, seed=0):
    """Five-point items measure each latent variable, and the latent variables shift the means of tastes in turn."""
    items, attributes = range(latents * items_each), "xyuvws"[:coefficients]
    lines = ["person id", *(f"param g{k}\nlatent f{k} ~ normal(g{k} * age, 1)" for k in range(latents))]
    lines += [f"param l{i}\nmeasure q{i} ~ ordered_logit(l{i} * f{i // items_each})" for i in items]
    lines += [
        f"param m{x}, h{x}\nrandom b{x} ~ normal(m{x} + h{x} * f{at % latents})" for at, x in enumerate(attributes)
    ]
    text = "\n".join(lines) + block(" + ".join(f"b{x} * {x}_{{alt}}" for x in attributes))
    truth = {f"g{k}": 0.6 - 0.5 * k for k in range(latents)}
    truth |= {f"l{i}": (1.6, 1.2, -1.0, 1.4, 0.9)[i % items_each % 5] for i in items}
    truth |= thresholds([f"q{i}" for i in items], [-2.0, -0.6, 0.5, 1.8])
    for at, x in enumerate(attributes):
        truth |= {f"m{x}": (-1) ** at * (1.0 - 0.1 * at), f"h{x}": 0.5 - 0.15 * at, f"b{x}.sd": 0.8 - 0.05 * at}

    def model(p, d, z):
        f = [p[f"g{k}"] * d.age + z[k] for k in range(latents)]
        utility = sum(
            (p[f"m{x}"] + p[f"h{x}"] * f[at % latents] + p[f"b{x}.sd"] * z[latents + at]) * vars(d)[x]
            for at, x in enumerate(attributes)
        )
        measures = {f"q{i}": ordered(p[f"l{i}"] * f[i // items_each], cuts_of(p, f"q{i}", 4)) for i in items}
        return {"picked": choice(utility)} | measures

    return Case(text, truth, model, latents + coefficients, people, seed=seed)


CASES["hybrid"] = hybrid(latents=2, items_each=3, coefficients=2, people=500)
