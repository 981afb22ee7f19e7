"""Wrong models, each with its code, the text that the carets mark, and words that its message or fix must hold."""

# ruff: noqa: E501

import pytest
from survey import choice, lines, survey

import choicelang

FOREST = choice(
    head="param gx, mx, zeta, psi\nlatent mood ~ normal(mean = 0)\nrandom bx ~ normal(mean = mx + gx * mood)\n"
    "measure opinion ~ ordered_logit(zeta + psi * mood)"
)

# fmt: off
UNIDENTIFIED = [
    (choice("utility += asc", head="param asc per alternative"),
     "every-alternative", "asc", "`asc[a]`, `asc[b]` and `asc[c]` are not identified", "per alternative base a"),
    (choice("utility a += ka", "utility b += kb", "utility c += kc", head="param ka, kb, kc"),
     "every-alternative", "kc", "`ka`, `kb` and `kc`", "only differences matter"),
    (choice("utility += g * age", head="param g per alternative"),
     "every-alternative", "g", "`g[a]`, `g[b]` and `g[c]`"),
    (choice("utility += g * age * 1e-9", head="param g per alternative"), "every-alternative", "g", "`g[a]`"),
    (choice("utility += asc", "nest n = a, b", head="param asc per alternative"), "every-alternative", "asc", "`asc[c]`"),
    (choice("utility += asc", head="param asc per alternative\nrandom bx ~ normal"), "every-alternative", "asc", "`asc[b]`"),
    (choice("utility += asc", head="param asc per alternative\nkeep id == 1"), "every-alternative", "asc", "`asc[a]`"),
    (choice("utility += g * age", head="param g"), "cancels", "g", "`g` is not identified", "cancels in differences"),
    (choice("utility += g * age * 1e9", "nest n = a, b", head="param g"), "cancels", "g", "cancels in differences"),
    (choice("screen y_{alt} <= most", "utility += g * age", head="param g\nthreshold most ~ normal"), "cancels", "g", "`g`"),
    (choice("screen y_{alt} <= most", "utility += k", head="param k per alternative\nthreshold most ~ normal"),
     "every-alternative", "k", "`k[a]`, `k[b]` and `k[c]` are"),
    (choice("utility += k", head="param k"), "cancels", "k", "same for every alternative"),
    (choice("utility += e", head="random e ~ normal(mean = 0)"), "cancels", "e", "`e.sd`"),
    (choice("utility += g", head="param g per region base east"), "cancels", "g", "`g[north]` and `g[south]`"),
    (choice("utility a += k + g", head="param k\nparam g per region"),
     "every-level", "g", "every level of `region`", "per region base east"),
    (lines("param k", "param g per female", "outcome yes ~ probit(k + g)"), "every-level", "g", "`k`, `g[0]` and `g[1]`"),
    (choice("utility += g * (2 * x_{alt} - y_{alt})", head="param g"), "collinear", "g", "`bx`, `by` and `g`"),
    (choice("utility += g * 1e9 * x_{alt}", head="param g"), "collinear", "g", "`bx` and `g` are not"),
    (lines("param k, f, m", "outcome yes ~ logit(k + f * female + m * (1 - female))"), "collinear", "m", "`k`, `f` and `m`"),
    (lines("param k, j", "outcome amount ~ normal(k + j)"), "collinear", "j", "`k` and `j`"),
    (lines("param k, g", "outcome yes ~ logit(k + g * x_a + spline(x_a))"), "collinear", "spline(x_a)", "`g`"),
    (choice("utility a += g * zero", head="param g"), "no-effect", "g", "nothing in the sample depends on it"),
    (choice('utility a += k * (region != "south")', head="param k per region"), "no-effect", "k", "`k[south]`", "= 0 fixed"),
    (choice("utility a += g * (x_a > limit)", head="param g, limit"), "no-slope", "limit", "only in a comparison"),
    (choice("scale = mu", head="param mu = 1"), "free-scale", "mu", "`bx`, `by` and `mu`", "param mu = 1 fixed"),
    (choice("scale = exp(s)", head="param s"), "free-scale", "s", "`s` sets the scale"),
    (choice("scale = mu", head="param mu = 1 per region"), "free-scale", "mu", "`mu[east]`"),
    (choice("scale = mu", head="param mu = 1\nrandom bx ~ lognormal"), "free-scale", "mu", "`bx.mu`"),
    (choice("nest all = a, b, c"), "free-scale", "nest all = a, b, c", "`all.lambda`", "only rescales"),
    (choice(rule="~ hev(sigma = s)", head="param s = 1 per alternative"), "free-scale", "s", "`s[a]`"),
    (lines("param g", "param s = 1", "outcome rating ~ ordered_probit(g * x_a, sigma = s)"), "free-scale", "s", "`rating.t1`"),
    (lines("param g, h", "outcome yes ~ logit(g * h * x_a)"), "not-identified", "g", "`g` and `h`", "product"),
    (lines("param k, g", "outcome yes ~ logit(k + g * spline(x_a))"), "not-identified", "g", "`spline(x_a).1`"),
    (choice(head="param g\nrandom bx, by ~ normal\ncorrelate bx, by"), "unused-parameter", "g", "`g`"),
    (choice("nest solo = c"), "one-member-nest", "nest solo = c", "`solo.lambda`", "one member"),
    (choice("utility += k", head="classes 2\nparam bx per class\nparam k per class"), "cancels", "k", "`k[1]` and `k[2]`"),
    (choice(head="classes 2\nparam bx, d per class\nmembership d"), "no-base-class", "d", "`d[1]` and `d[2]`", "per class base 2"),
    (choice(head="classes 2\nparam bx per class\nparam d\nmembership d * age"), "no-base-class", "d", "`d` is not"),
    (choice(head="classes 2"), "alike-classes", "classes 2", "`membership[1]`", "per class"),
    (choice("utility a += g * mood", head="param g, psi\nlatent mood ~ normal(mean = 0)\nmeasure opinion ~ ordered_logit(psi * mood)"),
     "latent-scale", "mood", "`g`, `psi` and `mood.sd`", "sd = 1"),
    (choice("utility a += k + g * mood", head="param k, g, psi\nlatent mood ~ normal(sd = 1)\nmeasure opinion ~ ordered_logit(psi * mood)"),
     "latent-origin", "mood", "`mood.mean`", "mean = 0"),
    (lines("param k, g", "outcome rating ~ ordered_logit(k + g * x_a)"),
     "constant-beside-thresholds", "k", "`k`, `rating.t1`, `rating.t2` and `rating.t3`", "remove `k`"),
    (lines("param g per region", "outcome rating ~ ordered_logit(g)"), "constant-beside-thresholds", "g", "per region base east"),
    (lines("random u ~ normal", "outcome rating ~ ordered_probit(u)"), "constant-beside-thresholds", "u", "`u.mean`"),
    (choice("utility a += ea", "utility b += eb", labels="a, b", head='keep picked != "c"\nrandom ea, eb ~ normal(mean = 0)'),
     "too-many-components", "eb", "`ea.sd` and `eb.sd`"),
    (choice("utility a, b += near", "utility c += far", head="random near, far ~ normal(mean = 0)"),
     "too-many-components", "far", "`near.sd` and `far.sd`"),
    (choice("utility a, b += near", "utility c += far", head="random near, far ~ normal(mean = 0) each task"),
     "too-many-components", "far", "`near.sd` and `far.sd`"),
    (choice("utility a, b += near", "utility c += far + g * age + h * female",
            head="random bx, by, g, h ~ normal\nrandom near, far ~ normal(mean = 0)"),
     "too-many-components", "far", "`near.sd` and `far.sd` are"),
    (choice("utility a += ea", "utility b += eb", "utility c += ec", head="random ea, eb, ec ~ normal(mean = 0)\ncorrelate ea, eb, ec"),
     "too-many-components", "ec", "corr["),
    (lines("param k, psi", "latent mood ~ normal(0, 1)", "measure score ~ normal(k + psi * mood)"),
     "too-many-components", "psi", "`psi` and `score.sd`", "add a measure"),
    (choice(head="param spare"), "unused-parameter", "spare", "`spare` is declared, but"),
    (choice(head="param spare\nlet idle = spare * age\nderive twice = 2 * spare"), "unused-parameter", "spare", "`spare`"),
    (choice(head="random spare ~ normal"), "unused-variable", "spare", "`spare` is declared, but"),
    (choice(head="param m\nlatent spare ~ normal(m * age, 1)"), "unused-variable", "spare", "`spare`"),
]

PERFECT = [
    (lines("param k, g", "let high = rating > 2", "outcome high ~ logit(k + g * rating)"),
     "perfect-prediction", "g", "`k` and `g` together predict"),
    (lines("param g, h", "let up = x_a > 0", "outcome up ~ probit(h * age + g * x_a * 1e-9)"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility a += g * lucky", head="param g"), "perfect-prediction", "g", "`g` predicts", "as it rises"),
    (choice("utility b += g * lucky", "nest n = a, b", head="param g"), "perfect-prediction", "g", "as it falls"),
    (choice("utility a += g * lucky", head="param g\nrandom bx ~ normal"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility a += g * lucky", head="param g between 0 and inf"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility a += g * lucky", head="param g\nclasses 2\nparam bx per class"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility a += g", head="param g per id"), "perfect-prediction", "g", "more each predict"),
    (choice("utility += g * (picked == {alt})", head="param g"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility a += g * (lucky + age) + h * age", head="param g, h"), "perfect-prediction", "h", "`g` and `h` together"),
    (lines("param g", "outcome rating ~ ordered_logit(g * (rating == 4) * female)"), "perfect-prediction", "g", "`g` predicts"),
    (choice("utility += asc", labels="a, b, c, d", head="param asc per alternative base a"),
     "never-chosen", "d", "nobody chooses `d`", "`asc[d]` falls"),
    (choice("utility += asc", labels="a, b, c, d", head="param asc per alternative base d"), "never-chosen", "d", "nobody chooses `d`"),
]

MISWRITTEN = [
    (choice("utility a += bx * agee"), "unknown-name", "agee", "did you mean `age`?"),
    (choice("utility a += bxx * age"), "unknown-name", "bxx", "did you mean `bx`?"),
    (choice("utility z += bx"), "unknown-label", "z", "not an alternative"),
    (choice("utility a += bx * (age"), "unclosed-bracket", "(", "never closed"),
    (choice("utility a += bx * log(zero)"), "outside-domain", "log(zero)", "`log` of 0"),
    (choice("utility a += bx * sqrt(x_a)"), "outside-domain", "sqrt(x_a)", "`sqrt` of -"),
    (choice("utility a += bx * (age / zero)"), "outside-domain", "age / zero", "`/`"),
    (choice("utility a += bx * x_b ^ p", head="param p = 1"), "outside-domain", "x_b ^ p", "estimated power"),
    (choice("utility a += bx * gappy"), "missing-value", "gappy", "column `gappy`"),
    (choice("available a = age > 0.5"), "chosen-unavailable", "available a = age > 0.5", "`a` is chosen"),
    (choice(labels="a, b"), "unknown-choice", "picked", "is `c`"),
    (choice(head="let p = q\nlet q = p"), "cycle", "p", "in terms of itself"),
    (choice(head="param age"), "name-is-column", "age", "also a column"),
    (choice(head="keep age > 2"), "no-rows", "keep age > 2", "keeps none"),
    (choice(head="weight x_a ^ 2\nrandom bx ~ normal"), "varies-within", "x_a ^ 2", "one value for each person"),
    (choice(head="param k\nmeasure yes ~ logit(k)"), "varies-within", "yes", "use `outcome`"),
    (lines("param k", "outcome rating ~ logit(k)"), "bad-answer", "rating", "not 0 or 1"),
    (lines("param g", "outcome region ~ ordered_logit(g * age)"), "levels-needed", "region", "`levels`"),
]

LIKELY_MISTAKES = [
    (choice("utility a += g * y_a", "utility b += g * y_a", head="param g", utility="bx * x_{alt}"),
     "crossed-column", "y_a", "did you mean `y_b`?"),
    (choice("utility b, c += g * y_b", head="param g", utility="bx * x_{alt}"), "crossed-column", "y_b", "also for `c`", "`y_c`"),
    (choice("utility a += g * y_a", "utility b += g * slow", head="param g\nlet slow = y_a / 60", utility="bx * x_{alt}"),
     "crossed-column", "y_a", "`y_b`"),
    (choice("available b = y_b > 0", "utility b += g * y_a", head="param g", utility="bx * x_{alt}"), "crossed-column", "y_a", "`y_b`"),
    (choice("utility a += g * feeA", "utility b += g * feeA", head="param g\nlet feeA = y_a\nlet feeB = y_b", utility="bx * x_{alt}"),
     "crossed-column", "feeA", "`feeB`"),
    (lines("param g, h", "let CAR_TT = x_a", "let SM_TT = x_b", "let CAR_CO = y_a", "let SM_CO = y_b", "choice picked {", "alternatives a, b, c",
           "utility a = g * CAR_TT + h * CAR_CO", "utility b = g * SM_TT + h * CAR_CO", "}"), "crossed-column", "CAR_CO", "`SM_CO`"),
    (choice(utility="bx * x_{alt} - y_{alt}"), "no-coefficient", "y_{alt}", "`b_y * y_{alt}`"),
    (choice("utility a += age * female / 10"), "no-coefficient", "age * female / 10"),
    (choice("utility a += slow", head="let slow = age / 60"), "no-coefficient", "slow"),
    (choice(head="param g\nlet taste = g + age", utility="bx * x_{alt} + taste * y_{alt}"), "no-coefficient", "age"),
    (choice('utility += ({alt} == "a")'), "no-coefficient", "", "`1 * ("),
    (choice(head="param m\nrandom bx ~ normal(m + age)"), "no-coefficient", "age"),
    (lines("param k", "outcome yes ~ logit(k + x_a)"), "no-coefficient", "x_a"),
    (choice("utility += e", head="param s = 1 per alternative\nparam s[a] = 0 fixed\nrandom e ~ normal(0, s)"), "shared-draw", "e", "`b` and `c`"),
    (choice(person=""), "no-person", "picked", "`id` has 90 values in 360 tasks", "add `person id`"),
    (choice(person="", head="random bx ~ normal"), "no-person", "picked", "share their draws"),
    (choice(head="random by ~ lognormal"), "wrong-sign", "by", "random by ~ -lognormal"),
    (choice(head="random bx ~ -lognormal"), "wrong-sign", "bx", "can only be negative"),
    (choice(head="random by ~ normal\nprice y_{alt}"), "price-through-zero", "by", "has no mean"),
    (choice('utility a += g * (region in ["east", "nroth"])', head="param g"), "absent-text", '"nroth"', "did you mean `north`?"),
    (choice("utility a += g * income", head="param g"), "missing-code", "income", "-99 in 24 of", "missing -99 in income"),
    (choice("utility a += g * coded", head="param g"), "missing-code", "coded", "missing -1 in coded"),
    (choice(labels="a, b, c, d"), "never-chosen", "d", "nobody chooses `d`"),
    (choice("utility a += g * (x_a + 1e-7 * age) + h * x_a", head="param g, h"), "weakly-identified", "h", "`g` and `h`"),
    (choice(head="classes 2\nparam bx, by per class between -9 and 9\nkeep id < 4"), "too-few-records", "", "too few"),
]
# fmt: on


def expect(found, code, marked, words):
    assert [one.code for one in found] == [code] * max(len(found), 1), "\n".join(map(str, found))
    assert not marked or found[-1].span.text == marked
    for word in words:
        assert word in "\n".join(f"{one.message} {one.fix}" for one in found)


def errors_of(text):
    with pytest.raises(choicelang.ChoiceError) as caught:
        choicelang.Model(text).check(survey())
    return [one for one in caught.value.diagnostics if one.severity == "error"]


@pytest.mark.parametrize("case", UNIDENTIFIED + PERFECT + MISWRITTEN, ids=lambda case: case[1])
def test_refused(case):
    text, code, marked, *words = case
    expect(errors_of(text), code, marked, words)


@pytest.mark.parametrize("case", LIKELY_MISTAKES, ids=lambda case: case[1])
def test_warned(case):
    text, code, marked, *words = case
    with pytest.warns(choicelang.ChoiceWarning):
        expect(choicelang.Model(text).check(survey()).warnings, code, marked, words)


def test_both_flat_directions_of_a_hybrid_model_are_named():
    constant, scale = sorted(errors_of(FOREST), key=lambda one: one.code)
    assert "`zeta`, `opinion.t1` and `opinion.t2` are not identified" in constant.message
    assert "`gx`, `psi` and `mood.sd` are not identified" in scale.message


def test_a_warning_is_shown_beside_the_error_that_it_causes():
    with pytest.raises(choicelang.ChoiceError, match=r"(?s)no-effect.*did you mean `north`"):
        choicelang.Model(choice('utility a += g * (region == "nroth")', head="param g")).check(survey())


def test_wtp_space_that_is_multiplied_out_has_no_price_coefficient():
    text = choice(head="random s, w ~ normal\nprice y_{alt}", utility="s * w * x_{alt} - s * y_{alt}")
    assert choicelang.Model(text).check(survey()).warnings == []
