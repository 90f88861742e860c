"""FOMO's head: for each cell, the probabilities of the background and of each class's centre."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.detection.layout import Fields, Grid, HeadError
from microforge.data.detection.reals import Reals
from microforge.data.detection.suppression import Candidates
from microforge.data.draft import Draft

# Boxes of two cells by two have an IoU of 1/7 if their cells touch at a corner, and none if apart.
NEIGHBOURS_OVERLAP = 0.1


def fomo_candidates(graph: Draft, grid: Grid) -> Candidates:
    """The cells that no neighbour beats. Of equal neighbours, suppression then keeps the first."""
    count = grid.channels - 1
    if not count or grid.anchor_planes:
        raise HeadError(
            f"its output of shape {grid.output.shape} has not a channel for the background and one "
            "for each class; check `kind`"
        )
    planes = grid.fields(graph).read(1, count).reshaped((1, grid.rows, grid.columns, count))
    window = schema.Pool2DOptionsT(schema.Padding.SAME, 1, 1, 3, 3)
    highest = Reals(graph, graph.add("MAX_POOL_2D", [planes.tensor], options=window))
    peaks = planes * planes.reaches(highest)
    scores, classes = Fields.of(graph, peaks.tensor, count, 1).best_class(0)
    centres = grid.corners + grid.cell / 2
    sizes = np.broadcast_to(2 * grid.cell, centres.shape)
    return Candidates(
        Reals.constant(graph, centres), Reals.constant(graph, sizes), scores, classes, count
    )


def as_cells(corners: Reals, scores: Reals, grid: Grid, threshold: float) -> Reals:
    """Shrinks each box to its cell. The empty slots stay zero."""
    is_filled = scores.reaches(Reals.constant(scores.graph, threshold))
    width, height = grid.cell / 2
    margins = [height, width, -height, -width]
    return corners + is_filled.reshaped((*scores.tensor.shape, 1)) * margins
