"""Put values in order by pooling those that are out of it."""

import numpy as np
from numpy.typing import NDArray

from loantree.column import Floats
from loantree.growing.kernels import kernel


@kernel
def pooled(values: Floats, weights: Floats, pairs: NDArray[np.int64]) -> Floats:
    """Join the (worse, better) pair most out of order at its weighted mean, until none is."""
    values, pools = values.copy(), np.arange(len(values))
    while True:
        most, one, other = 0.0, 0, 0
        for pair in range(len(pairs)):
            worse, better = pairs[pair, 0], pairs[pair, 1]
            if values[worse] - values[better] > most:
                most, one, other = values[worse] - values[better], pools[worse], pools[better]
        if not most:
            return values
        total = mass = 0.0
        for at in range(len(values)):
            if pools[at] == one or pools[at] == other:
                pools[at] = one
                total += values[at] * weights[at]
                mass += weights[at]
        for at in range(len(values)):
            if pools[at] == one:
                values[at] = total / mass
