"""Write book.csv: 8,000 made-up personal loans, spelt as a loan system would export them.

No row is a real person. Repayment is drawn from the made-up formula in `_odds_of_repaying`.
"""

import csv
import io
import math
import random
from datetime import date, timedelta
from pathlib import Path
from statistics import NormalDist
from typing import Any

LOANS = 8000
PURPOSES = {"debt consolidation": 40, "car": 20, "home repair": 18, "business": 12, "medical": 10}


class Dice(random.Random):
    """Draws built on `random()` alone, whose sequence Python keeps from version to version."""

    def normal(self, mean: float = 0, spread: float = 1) -> float:
        return NormalDist(mean, spread).inv_cdf(self.random())

    def chance(self, share: float) -> bool:
        return self.random() < share

    def pick(self, weights: dict[Any, float]) -> Any:
        left = self.random() * sum(weights.values())
        return next(one for one, weight in weights.items() if (left := left - weight) < 0)


def _borrower(dice: Dice) -> dict[str, Any]:
    standing = dice.normal()
    sex = dice.pick({"Female": 1, "Male": 1})
    age = 17 if dice.chance(0.003) else min(85, 18 + int(abs(dice.normal(22, 13))))
    income = round(
        math.exp(dice.normal(8.45 + 0.12 * standing - 0.12 * (sex == "Female"), 0.4)), -1
    )
    has_file = not dice.chance(0.04)
    was_late = dice.chance(1 / (1 + math.exp(0.8 + 1.2 * standing)))
    return {
        "sex": sex,
        "age": age,
        "income": income,
        "debt": round(income * min(0.65, abs(dice.normal(0.2 - 0.03 * standing, 0.11))), -1),
        "amount": min(40_000, max(1000, round(math.exp(dice.normal(9.2, 0.65)), -2))),
        "term": dice.pick({36: 3, 60: 1}),
        "years": min(10, age - 17, int(abs(dice.normal(3, 4.5)))),
        "score": min(850, max(420, int(dice.normal(690 + 52 * standing, 30))))
        if has_file
        else None,
        "late": -9 if not has_file else 1 + int(dice.random() * 83) if was_late else -7,
        "used": min(120, abs(dice.normal(42 - 14 * standing, 22))),
        "bankrupt": has_file and dice.chance(0.03 if standing < 0 else 0.005),
        "housing": dice.pick({"rent": 5, "mortgage": 4, "own": 1}),
        "purpose": dice.pick(PURPOSES),
    }


def _odds_of_repaying(one: dict[str, Any]) -> float:
    burden = (one["debt"] + 0.03 * one["amount"]) / one["income"]
    return math.exp(
        2.3
        + ((one["score"] or 640) - 690) / 70
        - 5.5 * (burden - 0.28)
        - 0.012 * (one["used"] - 42)
        + 0.09 * (min(one["years"], 6) - 3)
        - 0.9 * (0 < one["late"] < 18)
        - 1.2 * one["bankrupt"]
        - 0.8 * (one["purpose"] == "business")
        - 0.3 * (one["term"] == 60)
    )


def _loan(number: int, size: int, dice: Dice) -> dict[str, Any]:
    one = _borrower(dice)
    odds = _odds_of_repaying(one)
    status = "Fully Paid" if dice.chance(odds / (1 + odds)) else "Charged Off"
    years = {0: "< 1 year", 1: "1 year", 10: "10+ years"}.get(one["years"], f"{one['years']} years")
    return {
        "loan_id": f"{number + 501:05}",
        "applied_on": date(2021, 1, 1) + timedelta(days=number * 730 // size),
        "sex": one["sex"],
        "age": one["age"],
        "zip_code": f"{int(dice.random() * 400):05}",
        "monthly_income": f"${one['income']:,.0f}",
        "monthly_debt": "" if dice.chance(0.02) else f"${one['debt']:,.0f}",
        "loan_amount": f"${one['amount']:,.0f}",
        "term": f"{one['term']} months",
        "time_at_job": "" if dice.chance(0.03) else years,
        "housing": one["housing"],
        "purpose": one["purpose"],
        "credit_score": one["score"],
        "months_since_late": one["late"],
        "credit_used": f"{one['used']:.1f}%",
        "bankruptcies": int(one["bankrupt"]),
        "grade": "EDCBA"[min(4, max(0, int(math.log(odds) + dice.normal(0.3, 0.5))))],
        "status": "Current" if dice.chance(0.05) else status,
    }


def book(size: int = LOANS, seed: int = 2021) -> str:
    dice = Dice(seed)
    loans = [_loan(number, size, dice) for number in range(size)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(loans[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(loans)
    return text.getvalue()


if __name__ == "__main__":
    Path(__file__).with_name("book.csv").write_text(book(), newline="\n")
