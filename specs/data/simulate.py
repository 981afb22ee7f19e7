"""Simulates the examples' data, with numpy alone: python simulate.py [FOLDER]

The true values are here, and in brackets in the models.
"""

import csv
import sys
from pathlib import Path

import numpy as np

# The design of the manual's worked experiment, from `choice design`: tax, area and trees of plans A and B.
WOODLAND_TASKS = [
    (30, 15, 10, 2, "mixed", "conifer"),
    (15, 15, 2, 10, "native", "conifer"),
    (30, 5, 10, 5, "conifer", "native"),
    (60, 5, 5, 5, "native", "mixed"),
    (60, 60, 5, 2, "conifer", "mixed"),
    (5, 30, 10, 2, "mixed", "native"),
    (15, 60, 5, 5, "conifer", "mixed"),
    (30, 15, 10, 2, "native", "mixed"),
    (5, 60, 2, 10, "mixed", "native"),
    (60, 5, 5, 5, "mixed", "conifer"),
    (15, 30, 2, 10, "conifer", "native"),
    (5, 30, 2, 10, "native", "conifer"),
]


def toll(rng, n=800):
    """Binary logit."""
    toll, saving = rng.choice([1, 2, 3, 4, 6], n), rng.choice([5, 10, 15, 20, 30], n)
    purpose = rng.choice(["work", "shopping", "leisure"], n)
    index = 0.3 - 0.6 * toll + 0.12 * saving - 0.5 * (purpose == "shopping") - 1.0 * (purpose == "leisure")
    paid = np.where(index + rng.logistic(size=n) > 0, "yes", "no")
    return {"toll.csv": {"toll": toll, "saving": saving, "purpose": purpose, "paid": paid}}


def trips(rng, n=2000):
    """Nested logit: first car, bike or transit, then bus or rail."""
    modes = np.array(["car", "bike", "bus", "rail"])
    cost = (rng.uniform(1, 7, (n, 4)) * [1.3, 0, 0.6, 0.9]).round(1)
    time = (rng.uniform(10, 50, (n, 4)) + [0, 10, 10, 0]).astype(int)
    income, has_car = rng.integers(15, 90, n), rng.random(n) < 0.8
    utility = [0, -1.0, -0.6, -0.3] - 0.4 * cost - 0.06 * time
    utility[:, 0] = np.where(has_car, utility[:, 0] + 0.01 * income, -np.inf)
    within = utility[:, 2:] / 0.5
    upper = best(rng, np.column_stack([utility[:, :2], 0.5 * np.logaddexp(*within.T)]))
    mode = modes[np.where(upper == 2, 2 + best(rng, within), upper)]
    attributes = wide(modes, cost=cost, time=time)
    return {"trips.csv": {"mode": mode, "income": income, "has_car": has_car * 1, **attributes}}


def forest(rng, people=300, tasks=8):
    """Two latent classes."""
    who = np.repeat(np.arange(people), tasks)
    member = rng.random(people) < 0.4
    keen = (-0.5 + 1.5 * member + rng.logistic(size=people) > 0)[who, None]
    tax, area = rng.choice([5, 10, 20, 40], (who.size, 2)), rng.choice([2, 4, 8, 12], (who.size, 2))
    plans = np.where(keen, 0.5 - 0.03 * tax + 0.25 * area, 0.5 - 0.12 * tax + 0.08 * area)
    picked = np.array(["a", "b", "none"])[best(rng, np.column_stack([plans, np.zeros(who.size)]))]
    return {"forest.csv": {"id": who + 1, "member": member[who] * 1, "picked": picked} | wide("ab", tax=tax, area=area)}


def phones(rng, people=300):
    """Rankings of four phones, a row for each phone."""
    price, battery = rng.choice([200, 300, 450, 600], (people, 4)), rng.choice([10, 15, 20, 30], (people, 4))
    utility = [0, 0.5, -0.3, 0.2] - 0.005 * price + 0.08 * battery + rng.gumbel(size=price.shape)
    rank = (-utility).argsort().argsort() + 1
    labels = {"id": np.repeat(np.arange(people) + 1, 4), "brand": np.tile(["ash", "birch", "cedar", "elm"], people)}
    return {"phones.csv": labels | {"price": price.ravel(), "battery": battery.ravel(), "rank": rank.ravel()}}


def flats(rng, n=1000):
    """Flats that are too far away are screened out. Searches that leave no flat are not recorded."""
    rent, size, minutes = (rng.integers(*ends, (n, 5)) for ends in [(500, 1000), (30, 90), (5, 70)])
    passed = minutes <= rng.normal(40, 8, (n, 5))
    picked = best(rng, np.where(passed, -0.005 * rent + 0.04 * size, -np.inf)) + 1
    columns = {"picked": picked} | wide(range(1, 6), rent=rent, size=size, minutes=minutes)
    return {"flats.csv": {name: column[passed.any(axis=1)] for name, column in columns.items()}}


def ratings(rng, n=800):
    """Ordered logit."""
    delay, seated = rng.integers(0, 30, n), rng.integers(0, 2, n)
    level = np.digitize(-0.1 * delay + 0.8 * seated + rng.logistic(size=n), [-2.5, -1, 0.5])
    rating = np.array(["poor", "fair", "good", "great"])[level]
    return {"ratings.csv": {"delay": delay, "seated": seated, "rating": rating}}


def vans(rng, people=500, tasks=4):
    """Hybrid choice: one attitude drives both three statements and the choices."""
    who = np.repeat(np.arange(people), tasks)
    young = rng.integers(0, 2, people)
    green = 0.6 * young + rng.normal(size=people)
    statements = {
        name: 1 + np.digitize(loading * green + rng.logistic(size=people), [-1.5, 0, 1.5])[who]
        for name, loading in {"climate": 1.5, "air": 1.2, "engines": -1.0}.items()
    }
    price, reach = rng.choice([20, 25, 30, 35], (who.size, 2)), rng.choice([2, 3, 4, 5], who.size)
    utility = -0.15 * price
    utility[:, 1] += -1.5 + 0.3 * reach + 0.9 * green[who]
    kinds = np.array(["diesel", "electric"])
    choices = {"picked": kinds[best(rng, utility)], "range": reach} | wide(kinds, price=price)
    return {"vans.csv": {"id": who + 1, "young": young[who]} | statements | choices}


def park(rng, n=800):
    """Double-bounded bids on a log-logistic willingness to pay."""
    visitor, bid = rng.integers(0, 2, n), rng.choice([6, 12, 24, 48], n)
    wtp = np.exp(2.8 + 0.5 * visitor + 0.5 * rng.logistic(size=n))
    bid2 = np.where(wtp > bid, bid * 2, bid // 2)
    return {
        "park.csv": {"visitor": visitor, "bid": bid, "yes": (wtp > bid) * 1, "bid2": bid2, "yes2": (wtp > bid2) * 1}
    }


def survey(rng, people=400, blocks=4, tasks=6):
    """Answers as Qualtrics exports them, a design with decimal commas, and a file of respondents."""
    fee, hours = rng.choice([1.5, 2.5, 4.0, 5.5], (blocks, tasks, 2)), rng.choice([2, 4, 8, 12], (blocks, tasks, 2))
    block, student = rng.integers(0, blocks, people), rng.integers(0, 2, people)
    plans = 0.8 - 0.5 * fee[block] + (0.1 + 0.08 * student[:, None, None]) * hours[block]
    picked = 1 + best(rng, np.concatenate([plans, np.zeros((people, tasks, 1))], axis=2))
    picked[rng.random(picked.shape) < 0.02] = -99
    ids = [f"R_{number}" for number in rng.choice(10**6, people, replace=False)]
    answers = {
        "ResponseId": ["Response ID", '{"ImportId":"_recordId"}', *ids],
        "block": ["block", '{"ImportId":"block"}', *block + 1],
    }
    for at in range(1, tasks + 1):
        answers[f"Q{at}"] = [
            "Which plan for the library do you prefer?",
            f'{{"ImportId":"QID{at}"}}',
            *picked[:, at - 1],
        ]
    keys = {"block": np.repeat(np.arange(blocks) + 1, tasks), "question": np.tile(np.arange(tasks) + 1, blocks)}
    fees = np.char.replace(fee.astype(str), ".", ",")
    order = rng.permutation(people)
    return {
        "survey_answers.csv": answers,
        "survey_design.csv": keys | wide("ab", fee=fees.reshape(-1, 2), hours=hours.reshape(-1, 2)),
        "survey_people.csv": {"ResponseId": np.array(ids)[order], "student": np.where(student, "Yes", "No")[order]},
    }


def commute(rng, people=400, tasks=8):
    """Panel mixed logit."""
    who, modes = np.repeat(np.arange(people), tasks), np.array(["car", "bus", "rail"])
    cost, time = rng.choice([2, 3, 4, 5, 6, 8], (who.size, 3)), rng.choice([20, 25, 30, 40, 50, 60], (who.size, 3))
    seat = rng.integers(0, 2, (who.size, 3)) * [0, 1, 1]
    b_time, b_seat = rng.normal(-0.06, 0.03, people)[who, None], rng.normal(0.6, 0.8, people)[who, None]
    mode = modes[best(rng, [0, -0.5, 0.3] - 0.4 * cost + b_time * time + b_seat * seat)]
    attributes = wide(modes, cost=cost, time=time) | wide(modes[1:], seat=seat[:, 1:])
    return {"commute.csv": {"id": who + 1, "mode": mode} | attributes}


def qualtrics(rng, columns):
    """An export: an id and these columns, with a row of question texts and one of import ids under the header."""
    ids = [f"R_{number}" for number in rng.choice(10**6, len(next(iter(columns.values()))), replace=False)]
    texts = {"ResponseId": ("Response ID", "_recordId")}
    texts |= {name: ("Which do you prefer?", f"QID{at}") for at, name in enumerate(columns, 1)}
    not_questions = ("_CBCONJOINT", "_MAXDIFF", "Finished", "block", "(in seconds)")
    texts |= {name: (name, name) for name in columns if name.endswith(not_questions)}
    cells = {"ResponseId": ids} | columns
    return {name: [text, f'{{"ImportId":"{key}"}}', *cells[name]] for name, (text, key) in texts.items()}


def numbered(shape, *names):
    """The keys of a design with a row for each cell of this shape."""
    return dict(zip(names, np.indices(shape).reshape(len(shape), -1) + 1, strict=True))


def blocked(rng, people=200, blocks=3, tasks=4):
    """Qualtrics shows each person one block of questions, and leaves the others' columns empty."""
    fee, hours = rng.choice([1, 2, 3, 4], (blocks, tasks, 2)), rng.choice([0, 5, 10], (blocks, tasks, 2))
    block = rng.integers(blocks, size=people)
    picked = (1 + best(rng, -0.6 * fee[block] + 0.1 * hours[block])).astype(str)
    cells = np.ndindex(blocks, tasks)
    answers = {f"B{at + 1}_Q{task + 1}": np.where(block == at, picked[:, task], "") for at, task in cells}
    cards = numbered(fee.shape, "block", "question", "option") | {"fee": fee.ravel(), "hours": hours.ravel()}
    return {"blocked_export.csv": qualtrics(rng, answers), "blocked_cards.csv": cards}


def conjoint(rng, people=200, versions=8, tasks=6):
    """A Qualtrics conjoint project. Its design holds the number of each level."""
    place, days, price = rng.integers(3, size=(3, versions, tasks, 2))
    version = rng.integers(versions, size=people)
    picked = 1 + best(rng, (np.array([0, 0.5, -0.4])[place] + np.array([0, 0.6, 0.9])[days] - 0.7 * price)[version])
    answers = {f"C{at + 1}": picked[:, at] for at in range(tasks)} | {"vers_CBCONJOINT": version + 1}
    levels = {"Destination": place.ravel() + 1, "Duration": days.ravel() + 1, "Price": price.ravel() + 1}
    cards = numbered(place.shape, "question_set", "question", "choice") | levels
    return {"conjoint_export.csv": qualtrics(rng, answers), "conjoint_cards.csv": cards}


def maxdiff(rng, people=150, tasks=4, shown=3):
    """A Qualtrics MaxDiff project. The best and the worst item are chosen as a pair."""
    items, worths = np.array(["quiet", "hours", "wifi", "cafe", "books"]), np.array([0, 0.6, 0.3, -0.8, 1.2])
    sets = np.argsort(rng.random((people, tasks, len(items))))[..., :shown]
    gaps = worths[sets][..., :, None] - worths[sets][..., None, :] + np.where(np.eye(shown), -np.inf, 0)
    most, least = np.divmod(best(rng, gaps.reshape(people, tasks, -1))[..., None], shown)
    marks = np.select([most == np.arange(shown), least == np.arange(shown)], ["1", "2"], "")
    answers = {f"C{task + 1}_{at + 1}": marks[:, task, at] for task, at in np.ndindex(tasks, shown)}
    answers |= {f"{task + 1}.{at + 1}_MAXDIFF": items[sets[:, task, at]] for task, at in np.ndindex(tasks, shown)}
    return {"maxdiff_export.csv": qualtrics(rng, answers)}


def sawtooth(rng, people=300, versions=10, tasks=8):
    """Lighthouse Studio's CBC: three concepts, and "none" as the fourth. Students mind the price more."""
    brand, price = rng.integers(3, size=(versions, tasks, 3)), rng.integers(4, size=(versions, tasks, 3))
    large, version = rng.integers(2, size=brand.shape), rng.integers(versions, size=people)
    student = rng.integers(2, size=people)
    concepts = (2 + np.array([0, 0.6, -0.4])[brand] + 0.5 * large)[version]
    concepts = concepts - (0.4 + 0.2 * student[:, None, None]) * (2 + 2 * price[version])
    picked = 1 + best(rng, np.concatenate([concepts, np.zeros((people, tasks, 1))], axis=2))
    picked[[16, 120, 233]] = [[1], [4], [4]]  # three people who do not read the questions
    answers = {"sys_RespNum": np.arange(people) + 1, "Student": student, "sys_CBCVersion_CBC": version + 1}
    answers |= {f"CBC_Random{at + 1}": picked[:, at] for at in range(tasks)}
    levels = {"Att 1 - Brand": brand.ravel() + 1, "Att 2 - Size": large.ravel() + 1, "Att 3 - Price": price.ravel() + 1}
    return {
        "sawtooth_export.csv": answers,
        "sawtooth_cards.csv": numbered(brand.shape, "Version", "Task", "Concept") | levels,
    }


def river(rng, people=300, blocks=2, tasks=6):
    """An export with its answers as text, skipped questions and people who gave up. The third option never changes."""
    shape, options = (blocks, tasks, 3), np.array(["Plan A", "Plan B", "Status quo"])
    water, paths = rng.integers(3, size=shape) * [1, 1, 0], rng.choice([0, 5, 10], shape) * [1, 1, 0]
    tax, block = rng.choice([10, 25, 50, 80], shape) * [1, 1, 0], rng.integers(blocks, size=people)
    utility = np.array([0, 0.6, 1.2])[water] + 0.06 * paths - 0.03 * tax + [0, 0, -0.4]
    picked, finished = options[best(rng, utility[block])], rng.random(people) < 0.95
    picked[rng.random(picked.shape) < 0.02] = ""
    picked[~finished, 2:] = ""
    answers = {"Finished": finished, "block": block + 1} | {f"Q{at + 5}": picked[:, at] for at in range(tasks)}
    cards = numbered(shape, "block", "card", "option") | {"option": np.resize(options, tax.size)}
    cards |= {"water": np.array(["poor", "fair", "good"])[water].ravel(), "paths": paths.ravel(), "tax": tax.ravel()}
    return {"river_export.csv": qualtrics(rng, answers), "river_cards.csv": cards}


def woodland(rng, people=400, blocks=2, tasks=6):
    """Panel mixed logit, with a column for each task of each block. Some people give up, and speeders guess."""
    tax, area, trees = np.array(WOODLAND_TASKS).T.reshape(3, 2, blocks, tasks).transpose(0, 2, 3, 1)
    block, finished, speeder = rng.integers(blocks, size=people), rng.random(people) < 0.95, rng.random(people) < 0.05
    b_area, neither = rng.normal(0.12, 0.1, (people, 1, 1)), rng.normal(-0.5, 1.5, (people, 1, 1))
    common = -0.04 * tax.astype(int) + 0.4 * (trees == "mixed") + 0.8 * (trees == "native")
    utility = np.concatenate([common[block] + b_area * area.astype(int)[block], neither.repeat(tasks, 1)], axis=2)
    utility[speeder] = 0
    picked = (1 + best(rng, utility)).astype(str)
    picked[~finished, 2:] = ""
    seconds = np.where(speeder, rng.integers(20, 60, people), rng.integers(120, 600, people))
    answers = {"Finished": finished * 1, "Duration (in seconds)": seconds}
    for at, task in np.ndindex(blocks, tasks):
        answers[f"B{at + 1}_T{task + 1}"] = np.where(block == at, picked[:, task], "")
    levels = wide("ab", tax=tax.reshape(-1, 2), area=area.reshape(-1, 2), trees=trees.reshape(-1, 2))
    cards = numbered((blocks, tasks), "block", "task") | levels
    return {"woodland_export.csv": qualtrics(rng, answers), "woodland_cards.csv": cards}


def best(rng, utility):
    return (utility + rng.gumbel(size=utility.shape)).argmax(axis=-1)


def wide(labels, **attributes):
    return {f"{name}_{label}": values[:, at] for name, values in attributes.items() for at, label in enumerate(labels)}


def main(folder):
    studies = [toll, trips, forest, phones, flats, ratings, vans, park, survey, commute]
    for seed, simulate in enumerate([*studies, blocked, conjoint, maxdiff, sawtooth, river, woodland]):
        for name, columns in simulate(np.random.default_rng(seed)).items():
            with (folder / name).open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, delimiter=";" if "design" in name else ",", lineterminator="\n")
                writer.writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
