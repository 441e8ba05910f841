"""The forward algorithm in NumPy."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def forward(own: Array, moves: Array, which: Array) -> Array:
    """The log of the sum over all paths of some Markov chains, laid end to end, as (draws, 1).

    `own` has each step's log weight of each state, flat. `moves` holds matrices of the log weights from each state to
    each, flat too. `which` has the matrix that leads to each step, or -1 where a chain starts.
    """
    matrices = which[0].astype(np.intp)
    own = own.reshape(len(own), len(matrices), -1)
    moves = moves.reshape(len(moves), -1, own.shape[-1], own.shape[-1])
    belief = own[:, 0]
    for step in range(1, len(matrices)):
        reached = belief[..., None] if matrices[step] < 0 else belief[..., None] + moves[:, matrices[step]]
        belief = own[:, step] + np.logaddexp.reduce(reached, axis=1)
    return np.logaddexp.reduce(belief, axis=1, keepdims=True)
