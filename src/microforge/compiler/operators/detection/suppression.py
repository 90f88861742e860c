"""The two kinds of non-maximum suppression.

Both take the boxes' encodings, each box's scores and the anchors. They give boxes, classes, scores
and a count, with zeros in the slots that no detection fills. A box is decoded only when its turn
comes, since that takes double precision.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from tvm import tirx

from microforge.compiler.ir.builder import KernelBuilder, Variable, View
from microforge.compiler.ir.expr import Expr, as_expr, call, minimum, select
from microforge.compiler.ir.operation import Attributes, Operation


class StoredReals(Attributes):
    """The quantisation of an operand. float32 has none."""

    scale: float = 1
    zero: int = 0

    def read(self, view: View, *indices: Expr) -> Expr:
        stored = view[indices]
        if view.dtype == "float32":
            return stored
        return as_expr(stored - self.zero, "float32") * self.scale

    def read_score(self, scores: View, index: Expr) -> Expr:
        """LiteRT dequantises eight scores at a time, and subtracts the zero point last in those."""
        if self.zero == 0:
            return self.read(scores, index)
        offset = float(np.float32(self.zero * self.scale))
        in_vector = as_expr(scores[index], "float32") * self.scale - offset
        return select(index < scores.size // 8 * 8, in_vector, self.read(scores, index))


class _Score(Protocol):
    def __call__(self, box: Expr, label: Expr) -> Expr: ...


class _Detections(NamedTuple):
    """Slots of the outputs, the highest score first."""

    boxes: View
    classes: View
    scores: View

    def put(self, slot: Expr, box: View, label: Expr, score: Expr) -> None:
        for side in range(4):
            self.boxes[slot, side] = box[side]
        self.classes[slot], self.scores[slot] = as_expr(label), score

    def from_slot(self, first: Expr, slots: int) -> "_Detections":
        boxes = self.boxes.at(first, 0, size=4 * slots).reshape(slots, 4)
        return _Detections(boxes, *(view.at(first, size=slots) for view in self[1:]))

    def has_room(self, filled: Variable, score: Expr) -> Expr:
        last = self.scores.size - 1
        return tirx.any(filled.value <= last, self.scores[last] < score)

    def insert(self, filled: Variable, box: View, label: Expr, score: Expr) -> None:
        """Behind equal scores. Lower ones move down, and the last may drop out."""
        k = self.scores.builder
        slot = k.variable("slot", minimum(filled.value, self.scores.size - 1))
        filled.value = slot.value + 1
        for _ in k.loop("move", k.let("moves", slot.value)):
            above = k.let("above", slot.value - 1)
            with k.when(self.scores[above] >= score):
                k.leave_loop()
            self.put(slot.value, self.boxes.at(above, 0), self.classes[above], self.scores[above])
            slot.value = above
        self.put(slot.value, box, label, score)


class Suppression(Operation):
    # Its arithmetic is the reference's own, step by step.
    is_exact = True

    # They are a box's last scores. One before them is the background's.
    classes: int
    most_detections: int
    least_score: float
    # As intersection over union.
    most_overlap: float
    # What the encodings of y, x, height and width are divided by.
    box_scales: tuple[float, float, float, float]
    # Of each operand.
    stored: tuple[StoredReals, StoredReals, StoredReals]

    def plain(self, k: KernelBuilder) -> None:
        columns = k.layer.inputs[1].shape[2]
        scores = k.input(1, "class_scores").flat
        boxes_found, classes, confidences = (
            k.output(position, name) for position, name in enumerate(_Detections._fields)
        )
        found = _Detections(boxes_found.reshape(-1, 4), classes.flat, confidences.flat)
        for view in found:
            k.run("memset", view.address(), 0, 4 * view.size)

        def score(box: Expr, label: Expr) -> Expr:
            return self.stored[1].read_score(scores, box * columns + label + columns - self.classes)

        count = k.variable("count", 0)
        self._detect(k, score, found, count)
        k.output(3, "detections").flat[0] = count.value

    @abstractmethod
    def _detect(self, k: KernelBuilder, score: _Score, found: _Detections, count: Variable) -> None:
        """Fill the slots, and count the detections."""

    def _survivors(
        self,
        k: KernelBuilder,
        score: Callable[[Expr], Expr],
        most: int,
        is_wanted: Callable[[Expr], Expr] | None = None,
    ) -> Iterator[tuple[Expr, Expr, View]]:
        """A loop over the best boxes that no better one suppresses: index, score and corners.

        It ends after `most`, or at the first score that is not wanted.
        """
        boxes = k.layer.inputs[0].shape[1]
        most = min(most, boxes)
        ranks, heap = k.scratch("ranks", "float32", [boxes]), k.scratch("heap", "int32", [boxes])
        kept, candidates = k.scratch("kept", "float32", [most, 4]), k.variable("candidates", 0)
        for box in k.loop("box", boxes):
            ranks[box] = score(box)
            with k.when(ranks[box] >= self.least_score):
                k.run("mf_push_candidate", heap.address(), candidates.value, ranks.address(), box)
                candidates.value += 1
        survivors = k.variable("survivors", 0)
        for turn in k.loop("turn", k.let("turns", candidates.value)):
            best = k.let("best", heap[0])
            with k.when(is_wanted is not None and tirx.Not(is_wanted(ranks[best]))):
                k.leave_loop()
            waiting = candidates.value - turn
            k.run("mf_drop_best_candidate", heap.address(), waiting, ranks.address())
            corners = k.pointer("corners", kept.address(survivors.value), "float32", [4])
            self._decode(k, best, corners)
            others = kept.address(), survivors.value, self.most_overlap
            with k.when(call("int32", "mf_is_suppressed", corners.address(), *others) == 0):
                yield best, ranks[best], corners
                survivors.value += 1
                with k.when(survivors.value == most):
                    k.leave_loop()

    def _decode(self, k: KernelBuilder, box: Expr, corners: View) -> None:
        encodings, anchors = k.input(0, "encodings"), k.input(2, "anchors")
        for axis in 0, 1:
            offset, logarithm = (self.stored[0].read(encodings, 0, box, axis + i) for i in (0, 2))
            middle, size = (self.stored[2].read(anchors, box, axis + i) for i in (0, 2))
            offset_scale, size_scale = self.box_scales[axis::2]
            centre = call("float32", "mf_box_centre", offset, offset_scale, middle, size)
            half = call("float32", "mf_box_half_size", logarithm, size_scale, size)
            centre, half = k.let("centre", centre), k.let("half_size", half)
            corners[axis], corners[axis + 2] = centre - half, centre + half


class FastSuppression(Suppression):
    """Once, by each box's best score. A detection has `slots_each` slots, for its best classes."""

    slots_each: int

    def _detect(self, k: KernelBuilder, score: _Score, found: _Detections, count: Variable) -> None:
        def best_class(box: Expr) -> tuple[Expr, Expr]:
            label, top = k.variable("label", 0), k.variable("top", score(box, 0))
            for other in k.loop("other", self.classes - 1, 1):
                with k.when((own := k.let("score", score(box, other))) > top.value):
                    label.value, top.value = other, own
            return label.value, top.value

        for box, _, corners in self._survivors(k, lambda b: best_class(b)[1], self.most_detections):
            first = k.let("first", count.value * self.slots_each)
            if self.slots_each == 1:
                found.put(first, corners, *best_class(box))
            else:
                ranking = found.from_slot(first, min(self.slots_each, self.classes))
                ranked = k.variable("ranked", 0)
                for label in k.loop("label", self.classes):
                    own = k.let("score", score(box, label))
                    with k.when(ranking.has_room(ranked, own)):
                        ranking.insert(ranked, corners, label, own)
            count.value += 1


class RegularSuppression(Suppression):
    """For each class by itself. The best detections of all classes remain."""

    most_of_a_class: int

    def _detect(self, k: KernelBuilder, score: _Score, found: _Detections, count: Variable) -> None:
        ranking = found.from_slot(0, self.most_detections)
        most = min(self.most_of_a_class, self.most_detections)
        has_room = partial(ranking.has_room, count)
        for label in k.loop("label", self.classes):
            for _, own, corners in self._survivors(k, partial(score, label=label), most, has_room):
                ranking.insert(count, corners, label, own)
