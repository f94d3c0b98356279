"""A narrow float is the number that it shows.

Widened bit for bit, a float32 3.6 is 3.5999999, which is the wrong side of a cut at 3.6.
"""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loantree.column import Floats


def widened(number: Real | Decimal | float | np.floating[Any]) -> float:
    return float(str(number) if isinstance(number, np.float32 | np.float16) else number)


def all_widened(numbers: NDArray[np.floating[Any]]) -> Floats:
    """`widened` for a whole array of float32 or float16."""
    import pyarrow as pa  # a service needs no Arrow

    if numbers.dtype == np.float16:  # Arrow does not give these their shortest digits
        few, which = np.unique(numbers, return_inverse=True)
        return np.array([widened(number) for number in few])[which]
    shown: Floats = pa.array(numbers).cast(pa.string()).cast(pa.float64()).to_numpy()
    return shown
