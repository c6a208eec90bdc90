"""Learning curves from `episodes.csv`, put on one grid so that seeds can be averaged."""

from collections.abc import Sequence

import numpy as np

from agents.experience.spaces import Array
from pglab.runs.logs import Table

POINTS = 200


def curves(tables: Sequence[Table], x: str) -> tuple[Array, Array]:
    """(grid, mean returns shaped [runs, grid]) against the column `x`, as far as all runs go."""
    end = min(table[x][-1] for table in tables)
    fewest = min(np.searchsorted(table[x], end, side="right") for table in tables)
    if x == "episode" and end <= POINTS:
        grid = np.arange(1, end + 1)
        return grid, np.array([table["return"][: len(grid)] for table in tables])
    edges = np.linspace(0, end, int(np.clip(fewest // 3, 2, POINTS)) + 1)
    grid = (edges[:-1] + edges[1:]) / 2
    rows = []
    for table in tables:
        bounds = np.searchsorted(table[x], edges, side="right")
        bounds[0] = 0
        if bounds[-1] == 0:  # its first episode ended after the shortest run's last
            bounds[-1] = 1
        counts, sums = np.diff(bounds), np.diff(np.cumsum(np.append(0, table["return"]))[bounds])
        # A stretch in which no episode ended takes its value from its neighbours.
        seen = counts > 0
        rows.append(np.interp(grid, grid[seen], sums[seen] / counts[seen]))
    return grid, np.array(rows)
