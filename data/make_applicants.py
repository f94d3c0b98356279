"""Write applicants.csv: 50 made-up applicants and a made-up lender's past decisions.

The lender approved an income of at least 3.6 ($1000s a month) with at least 2.5 years at the job,
and made two exceptions.
"""

import random
from pathlib import Path


def applicants() -> str:
    draw = random.Random(36)

    def tenths(low: float, high: float) -> float:
        return round(low + (high - low) * draw.random(), 1)

    # One applicant stands on each side of both limits, so that the tree can find them exactly.
    rows = [(3.5, 6.0, 0), (3.6, 4.4, 1), (5.8, 2.4, 0), (4.9, 2.5, 1)]
    rows += [(tenths(1.8, 3.4), tenths(0.3, 9.0), 0) for _ in range(15)]
    rows += [(tenths(3.8, 8.6), tenths(0.0, 2.2), 0) for _ in range(6)]
    rows += [(tenths(3.8, 8.6), tenths(2.8, 9.5), 1) for _ in range(23)]
    rows += [(6.1, 1.3, 1), (6.3, 6.1, 0)]
    rows.sort(key=lambda _: draw.random())
    return "income,years,approved\n" + "".join(f"{i},{y},{a}\n" for i, y, a in rows)


if __name__ == "__main__":
    Path(__file__).with_name("applicants.csv").write_text(applicants(), newline="\n")
