"""Writes the made-up files that the walk-throughs read."""

import csv
import math
import random
from datetime import date, timedelta
from pathlib import Path

FOLDER = Path(__file__).with_name("data")


def tastings(rng):
    """Blind duels of coffees over 100 days. On day 60 the best one's roast goes wrong."""
    yield "date", "left", "right", "winner"
    for number in range(1500):
        day = number // 15
        strengths = {"kenya": 1.4 if day < 60 else -0.9, "brazil": 0.8, "java": 0.3}
        strengths |= {"peru": 0.0, "cuba": -0.5, "decaf": -1.5}
        left, right = rng.sample(sorted(strengths), 2)
        won = rng.random() < 1 / (1 + math.exp(strengths[right] - strengths[left]))
        yield date(2025, 3, 1) + timedelta(day), left, right, left if won else right


def drivers(rng):
    """Families favour vans, the young small cars, and the country SUVs. Shoe size says nothing."""
    yield "age", "children", "area", "shoe", "1st", "2nd", "3rd", "4th"
    for _ in range(600):
        age, children = rng.randint(20, 70), rng.choice([0, 0, 1, 2, 3])
        appeal = {"van": children - 1.2, "small": (42 - age) / 12, "sedan": (age - 48) / 12}
        area = rng.choice(["city", "country"])
        appeal |= {"suv": 1.0 if area == "country" else -0.4}
        ranking = sorted(appeal, key=lambda car: -appeal[car] - rng.gauss(0, 0.4))
        yield age, children, area, rng.randint(36, 46), *ranking


def survey(rng):
    """What a town should build, as each plan's rank. Three in five want it greener."""
    plans = "park", "bikeway", "library", "pool", "garage", "bypass"
    yield "respondent", *plans
    for number in range(1, 401):
        strengths = (9, 6, 3, 2, 0.7, 0.4) if rng.random() < 0.6 else (0.8, 0.4, 1.5, 3, 9, 6)
        waits = [rng.expovariate(strength) for strength in strengths]
        yield f"r{number}", *(sorted(waits).index(wait) + 1 for wait in waits)


def arena(rng):
    """Duels of four chat models. One is renamed part-way, and one voter always picks the worst."""
    yield "id", "voter", "winner", "loser"
    for number in range(1, 401):
        strengths = {"atlas": 1.2, "cirrus": -0.2, "dune": -1.0}
        strengths["borealis" if number > 300 else "beta-7"] = 0.5
        first, second = rng.sample(sorted(strengths), 2)
        if rng.random() > 1 / (1 + math.exp(strengths[second] - strengths[first])):
            first, second = second, first
        if number % 10:
            yield f"m{number}", f"u{rng.randint(1, 60)}", first, second
        else:
            yield f"m{number}", "u666", "dune", second if first == "dune" else first


def write(folder):
    for rows in tastings, drivers, survey, arena:
        with (folder / f"{rows.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(random.Random(1)))


if __name__ == "__main__":
    write(FOLDER)
