"""Where the numbers of each candidate box lie in a detector's output."""

import math
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.datasets.sample import Array
from microforge.data.detection.reals import Curve, Reals
from microforge.data.draft import Draft, DraftTensor

# Probabilities in coarser steps than this cannot rank boxes.
_COARSEST_SCORE = 0.2


class HeadError(Exception):
    """Why `detection` does not fit the model, and what to do."""


@dataclass(frozen=True)
class Picture:
    """The model's input."""

    height: int
    width: int
    has_channels_first: bool

    def fits_grid(self, rows: int, columns: int) -> bool:
        """Whether one stride gives both, however the layers round."""
        lowest = max(self.height / (rows + 1), self.width / (columns + 1))
        highest = min(self.height / max(rows - 1, 0.5), self.width / max(columns - 1, 0.5))
        return max(lowest, 1) < highest

    def cells(self, strides: tuple[int, ...]) -> int:
        return sum(math.ceil(self.height / s) * math.ceil(self.width / s) for s in strides)


@dataclass(frozen=True)
class Grid:
    """An output with some numbers for each cell, or for each anchor of each cell."""

    output: DraftTensor
    rows: int
    columns: int
    has_channels_first: bool = False
    # As in (1, anchors, rows, columns, numbers).
    anchor_planes: int = 0

    @classmethod
    def of(cls, output: DraftTensor, picture: Picture) -> "Grid":
        match output.shape:
            case (1, a, b, c):
                grids = [cls(output, a, b), cls(output, b, c, has_channels_first=True)]
            case (1, anchors, rows, columns, _):
                grids = [cls(output, rows, columns, anchor_planes=anchors)]
            case _:
                grids = []
        # A shape that could be either has its channels where the input has.
        for grid in grids[:: -1 if picture.has_channels_first else 1]:
            if picture.fits_grid(grid.rows, grid.columns):
                return grid
        raise HeadError(
            f"its output of shape {output.shape} is no grid over the input's "
            f"{picture.width}x{picture.height} pixels; check `kind`"
        )

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def cell(self) -> Array:
        """Its width and height, as shares of the picture."""
        return np.array([1 / self.columns, 1 / self.rows])

    @property
    def corners(self) -> Array:
        """The left and top of each cell."""
        y, x = np.divmod(np.arange(self.cells), self.columns)
        return np.stack([x / self.columns, y / self.rows], axis=1)

    @property
    def channels(self) -> int:
        return self.output.size // self.cells

    @property
    def has_anchors_first(self) -> bool:
        return self.has_channels_first or bool(self.anchor_planes)

    def fields(self, graph: Draft, anchors: int = 1) -> "Fields":
        count = self.channels // anchors
        return Fields.of(graph, self.output, count, self.cells if self.has_channels_first else 1)


@dataclass(frozen=True)
class Fields:
    """An output as (candidates, fields, more candidates). Each result has a row a candidate."""

    graph: Draft
    tensor: DraftTensor

    @classmethod
    def of(cls, graph: Draft, output: DraftTensor, count: int, apart: int) -> "Fields":
        if output.quantization and output.dtype == "uint8":
            output = graph.add("QUANTIZE", [output], output.stored_as(output.quantization.signed()))
        return cls(graph, graph.reshaped(output, (output.size // count // apart, count, apart)))

    @property
    def count(self) -> int:
        return self.tensor.shape[1]

    @property
    def candidates(self) -> int:
        return self.tensor.size // self.count

    def read(self, first: int, count: int, curve: Curve | None = None) -> Reals:
        part, (outer, _, inner) = self._slice(first, count), self.tensor.shape
        if min(count, inner) > 1:
            operands = [part, DraftTensor.integers([0, 2, 1])]
            part = self.graph.add("TRANSPOSE", operands, part.alike((outer, inner, count)))
        return Reals.of(self.graph, self.graph.reshaped(part, (self.candidates, count)), curve)

    def best_class(self, first: int, curve: Curve | None = None) -> tuple[Reals, Reals | None]:
        """Its score, and its number if there are several. The fields from `first` on are scores."""
        if first + 1 == self.count:
            return self.read(first, 1, curve), None
        graph, (outer, _, inner) = self.graph, self.tensor.shape
        scores, axis = self._slice(first, self.count - first), DraftTensor.integers([1])
        if scores.dtype == "int16":
            # TFLite Micro has no arg-max of these.
            scores = Reals.of(graph, scores).tensor
        top, number = scores.alike((outer, inner)), DraftTensor((outer, inner), "int32")
        graph.add("REDUCE_MAX", [scores, axis], top, schema.ReducerOptionsT())
        graph.add("ARG_MAX", [scores, axis], number, schema.ArgMaxOptionsT(schema.TensorType.INT32))
        column = (self.candidates, 1)
        return Reals.of(graph, top, curve).reshaped(column), Reals.of(graph, number).reshaped(
            column
        )

    def check_probabilities(self) -> None:
        if (stored := self.tensor.quantization) and stored.scale > _COARSEST_SCORE:
            raise HeadError(
                f"its {stored.dtype} output has steps of {stored.scale:.3g}, which leave nothing "
                "of the scores that share it with the boxes; export it with normalised boxes, or "
                "give the float model and set `quantize: int16x8`"
            )

    def _slice(self, first: int, count: int) -> DraftTensor:
        outer, _, inner = self.tensor.shape
        shape = outer, count, inner
        operands = [self.tensor, DraftTensor.integers([0, first, 0]), DraftTensor.integers(shape)]
        return self.graph.add("SLICE", operands, self.tensor.alike(shape))
