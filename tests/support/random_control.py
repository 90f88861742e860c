"""Random programs of nested loops and branches, over int8 rows, sequences and variables."""

from dataclasses import dataclass

import numpy as np

from support.control import apply, branch, compare, corner, number, repeat, variable
from support.models import ModelWriter, options

_ROW, _SEQUENCE, _SCALE = (1, 4), (4, 4), 0.05


def random_program(seed, statements=6, initialised=True):
    """The variables start from zeros, whether or not the file calls their initialiser."""
    w = ModelWriter()
    inputs = [w.input(shape, "int8", _SCALE) for shape in (_ROW, _ROW, _SEQUENCE)]
    initialiser = w.subgraph()
    for name in "ab":
        contents = initialiser.constant(np.zeros(_ROW, "int8"), _SCALE)
        initialiser.operator("ASSIGN_VARIABLE", [variable(initialiser, name), contents], [])
    if initialised:
        w.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    block = _Block(np.random.default_rng(seed), w, list(inputs), None, 0)
    block.write(statements)
    made = [value for value in block.values[3:] if block.generator.random() < 0.7]
    return w.finish(*made or block.values[-1:])


@dataclass
class _Block:
    generator: np.random.Generator
    w: ModelWriter
    values: list
    counter: object
    depth: int

    def write(self, statements):
        kinds = [self._dense, self._subtract, self._reverse, self._view, self._read_row]
        kinds += [self._write_row, self._write_row, self._read_variable, self._assign]
        kinds += [self._loop, self._branch] * (5, 2, 1, 0)[self.depth]
        for _ in range(statements):
            self.values += self._any(kinds)()

    def _any(self, choices):
        return choices[self.generator.integers(len(choices))]

    def _pick(self, shape):
        """The later a value, the likelier."""
        found = [value for value in self.values if value.shape == shape]
        if not found or self.generator.random() < 0.08:
            data = self.generator.integers(-60, 60, self._any([shape, ()]))
            return self.w.constant(np.full(shape, data, "int8"), _SCALE)
        return found[max(self.generator.integers(len(found), size=2))]

    def _index(self):
        if self.counter is None:
            return number(self.w, int(self.generator.integers(4)))
        backwards = apply(self.w, "SUB", number(self.w, 3), self.counter)
        return self._any([self.counter, backwards])

    def _dense(self):
        weights = self.w.constant(self.generator.integers(-99, 99, (4, 4), "int8"), 0.008)
        return [
            apply(
                self.w, "FULLY_CONNECTED", self._pick(self._any([_ROW, _SEQUENCE])), weights, None
            )
        ]

    def _subtract(self):
        return [apply(self.w, "SUB", self._pick(self._any([_ROW, _SEQUENCE])), self._pick(_ROW))]

    def _reverse(self):
        return [apply(self.w, "REVERSE_V2", self._pick(_ROW), self.w.constant(np.int32([1])))]

    def _view(self):
        source = self._any(self.values)
        return [apply(self.w, "RESHAPE", source, number(self.w, *source.shape))]

    def _read_row(self):
        w, source, index = self.w, self._pick(_SEQUENCE), self._index()
        if self.generator.random() < 0.5:
            return [apply(w, "GATHER", source, corner(w, index), shape=_ROW, axis=0)]
        return [apply(w, "SLICE", source, corner(w, index, 0), number(w, *_ROW), shape=_ROW)]

    def _write_row(self):
        operands = self._pick(_SEQUENCE), self._pick(_ROW), corner(self.w, self._index(), 0)
        return [apply(self.w, "DYNAMIC_UPDATE_SLICE", *operands)]

    def _read_variable(self):
        handle = variable(self.w, self._any("ab"))
        return [self.w.operator("READ_VARIABLE", [handle], self.w.tensor(_ROW, "int8", _SCALE))]

    def _assign(self):
        return self.w.operator(
            "ASSIGN_VARIABLE", [variable(self.w, self._any("ab")), self._pick(_ROW)], []
        )

    def _flag(self, chance):
        w, row = self.w, self._pick(_ROW)
        first = apply(w, "SLICE", row, number(w, 0, 0), number(w, 1, 1), shape=(1, 1))
        limit = w.constant(np.int8([[(0.5 - chance) * 200]]), _SCALE)
        return compare(w, "GREATER", first, limit)

    def _operands(self):
        shapes = _ROW, _SEQUENCE, *self._any([(), (_ROW,), (_ROW, _ROW, _SEQUENCE)])
        return [self._pick(shape) for shape in shapes]

    def _inner(self, w, counter, *values):
        block = _Block(self.generator, w, list(values), counter, self.depth + 1)
        block.write(self.generator.integers(6))
        return [v if self.generator.random() < 0.2 else block._pick(v.shape) for v in values]

    def _loop(self):
        def also(c, _, *values):
            flag = _Block(self.generator, c, list(values), None, 3)._flag(0.8)
            return apply(c, "SQUEEZE", flag, shape=(), squeezeDims=[0, 1])

        trips, ends_early = self._any([0, 1, 2, 3, 3, 4, 4, 4]), self.generator.random() < 0.3
        return repeat(self.w, trips, self._operands(), self._inner, also if ends_early else None)

    def _branch(self):
        flags = [self._flag(0.5)] * 5 + [self.w.constant(self.generator.random(1) < 0.5)]
        operands = [self._index(), *self._operands()]
        return branch(self.w, self._any(flags), operands, self._inner, self._inner)
