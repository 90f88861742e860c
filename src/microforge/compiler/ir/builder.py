"""Write a TIR function as if it were Python: `for y in k.loop("y", 8): out[y] = ...`.

The body of such a loop runs once, at compile time, and records statements. A Python `range` or
`if` is decided at compile time, so it unrolls or specialises the kernel.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import tirx

from microforge.compiler.ir.expr import Expr, as_expr, dtype_of, is_static
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.kernel import Argument, Kernel, Overlap

_PROMOTED_TO_INT32 = ("int8", "uint8", "int16", "uint16")


class FunctionBuilder:
    """Statements and parameters of one TIR function."""

    def __init__(self) -> None:
        self.parameters: list[tirx.Var] = []
        self._blocks: list[list[tirx.Stmt]] = [[]]
        self._prologue: list[tirx.Stmt] = []
        self._names: Counter[str] = Counter()
        self._last_condition: Expr = True

    def parameter(self, name: str, dtype: str = "int32") -> tirx.Var:
        self.parameters.append(tirx.Var(self._unique(name), dtype))
        return self.parameters[-1]

    def pointer_parameter(self, name: str, dtype: str, shape: Sequence[int] = ()) -> "View":
        pointer = tirx.Var(self._unique(name), _pointer_to(dtype))
        self.parameters.append(pointer)
        return self._view(pointer, dtype, shape, self._prologue)

    def emit(self, statement: tirx.Stmt) -> None:
        self._blocks[-1].append(statement)

    def run(self, function: str, *arguments: Expr) -> None:
        """Call a C function for its side effects."""
        self.emit(tirx.Evaluate(tirx.call_extern("void", function, *map(as_expr, arguments))))

    def let(self, name: str, value: Expr) -> Expr:
        """Name a value, which is then computed once, here."""
        if is_static(value):
            return value
        variable = tirx.Var(self._unique(name), dtype_of(value))
        self.emit(tirx.Bind(variable, as_expr(value)))
        return variable

    def variable(self, name: str, initial: Expr, dtype: str | None = None) -> "Variable":
        dtype = dtype or dtype_of(initial)
        buffer = tirx.decl_buffer((1,), dtype, self._unique(name), layout=None)
        self.emit(tirx.AllocBuffer(buffer))
        variable = Variable(View(self, buffer, None, dtype, ()))
        variable.value = initial
        return variable

    def pointer(self, name: str, address: Expr, dtype: str, shape: Sequence[int]) -> "View":
        """Name an address, and view what lies there."""
        pointer = tirx.Var(self._unique(name), _pointer_to(dtype))
        if address.ty != pointer.ty:
            address = tirx.reinterpret(pointer.ty, address)
        self.emit(tirx.Bind(pointer, address))
        return self._view(pointer, dtype, shape, self._blocks[-1])

    def loop(self, name: str, count: Expr, start: Expr = 0) -> Iterator[Expr]:
        """Count from `start`, `count` times. A loop of one round is left out."""
        if is_static(count) and count <= 1:
            yield from [start] * count
            return
        index = tirx.Var(self._unique(name), "int32")
        self._blocks.append([])
        yield index
        body = self._close_block()
        self.emit(tirx.For(index, as_expr(start), as_expr(count), tirx.ForKind.SERIAL, body))

    def leave_loop(self) -> None:
        self.emit(tirx.Break())

    def chunks(self, name: str, count: int, size: int) -> Iterator[tuple[Expr, int]]:
        """Cover `count` items as (start, length): a loop over chunks of `size`, then the rest."""
        for index in self.loop(name, count // size):
            yield index * size, size
        if count % size:
            yield count - count % size, count % size

    def unrolled(self, name: str, count: int, size: int) -> Iterator[Expr]:
        """Count to `count`, with the body written out `size` times in each round."""
        for start, length in self.chunks(name, count, size):
            for offset in range(length):
                yield start + offset

    def grid(self, **counts: Expr) -> Iterator[tuple[Expr, ...]]:
        """Nested loops, the outermost first."""
        if not counts:
            yield ()
            return
        name, count = next(iter(counts.items()))
        inner = {other: extent for other, extent in counts.items() if other != name}
        for index in self.loop(name, count):
            for indices in self.grid(**inner):
                yield (index, *indices)

    def indices(self, shape: Sequence[int], prefix: str = "i") -> Iterator[tuple[Expr, ...]]:
        """Nested loops over every element of `shape`."""
        return self.grid(**{f"{prefix}{axis}": extent for axis, extent in enumerate(shape)})

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        """An `if`. A condition that is known now keeps or drops the body."""
        if is_static(condition) and condition:
            yield
        else:
            self._blocks.append([])
            yield
            body = self._close_block()
            if not is_static(condition):
                self.emit(tirx.IfThenElse(as_expr(condition), body, None))
        self._last_condition = condition

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The `else` of the `when` just before."""
        if is_static(self._last_condition):
            with self.when(not self._last_condition):
                yield
            return
        branch = self._blocks[-1].pop()
        self._blocks.append([])
        yield
        body = self._close_block()
        self.emit(tirx.IfThenElse(branch.condition, branch.then_case, body))

    def function(self, result: str = "void") -> tirx.PrimFunc:
        body = _sequence(self._prologue + self._blocks[0])
        result_type = None if result == "void" else tvm.ir.PrimType(result)
        return tirx.PrimFunc(self.parameters, body, result_type)

    def _view(
        self, pointer: tirx.Var, dtype: str, shape: Sequence[int], block: list[tirx.Stmt]
    ) -> "View":
        element = "uint8" if dtype == "void" else dtype
        buffer = tirx.decl_buffer((math.prod(shape),), element, pointer.name, pointer, layout=None)
        block.append(tirx.DeclBuffer(buffer, data=pointer))
        return View(self, buffer, pointer, element, tuple(shape))

    def _close_block(self) -> tirx.Stmt:
        return _sequence(self._blocks.pop())

    def _unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}_{self._names[name]}"


class KernelBuilder(FunctionBuilder):
    """The kernel of one layer. An operand becomes a parameter when it is first asked for."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        self._arguments: list[Argument] = []
        self._scratch_bytes = 0
        self._overlaps: list[Overlap] = []
        self._declarations: dict[str, int] = {}
        self._can_fail = False

    def input(self, position: int = 0, name: str = "input") -> "View":
        value = self.layer.inputs[position]
        if value.data is not None:
            return self.constant(name, value.data)
        return self._bind(Argument(name, _stored(value.dtype), "input", position), value.shape)

    def output(self, position: int = 0, name: str = "output") -> "View":
        value = self.layer.outputs[position]
        return self._bind(Argument(name, _stored(value.dtype), "output", position), value.shape)

    def constant(self, name: str, data: NDArray[Any]) -> "View":
        """An array in flash."""
        value = GraphValue.constant(data.astype(_stored(data.dtype.name), copy=False))
        return self._bind(Argument(name, value.dtype, "constant", constant=value), data.shape)

    def scratch(self, name: str, dtype: str, shape: Sequence[int]) -> "View":
        """An array in the workspace, aligned to a word at least, for this call only."""
        item_bytes = np.dtype(dtype).itemsize
        offset = self._scratch_bytes + -self._scratch_bytes % max(item_bytes, 4)
        self._scratch_bytes = offset + math.prod(shape) * item_bytes
        return self._bind(Argument(name, dtype, "scratch", offset), shape)

    def row_parameter(self, name: str) -> Expr:
        self._arguments.append(Argument(name, "int32", "rows"))
        return self.parameter(name)

    def may_overlap(self, output: int = 0, input: int = 0, distance: int | None = 0) -> None:
        """Promise that the kernel is still right if the planner takes this `Overlap`."""
        self._overlaps.append(Overlap(output, input, distance))

    def declare(self, c_text: str, code_bytes: int = 0) -> None:
        self._declarations[c_text] = code_bytes

    def return_status(self, status: Expr) -> None:
        self._can_fail = True
        self.emit(tirx.Return(status))

    def finish(self, name: str) -> Kernel:
        return Kernel(
            name,
            self.function("int32" if self._can_fail else "void"),
            tuple(self._arguments),
            self._scratch_bytes,
            tuple(self._overlaps),
            self._declarations,
            self._can_fail,
        )

    def _bind(self, argument: Argument, shape: Sequence[int]) -> "View":
        view = self.pointer_parameter(argument.name, argument.dtype, shape)
        self._arguments.append(replace(argument, name=view.pointer.name))
        return view


@dataclass(frozen=True)
class View:
    """A row-major array. As in C, narrow integers load as int32, and a store converts."""

    builder: FunctionBuilder
    buffer: tirx.Buffer
    pointer: tirx.Var
    dtype: str
    shape: tuple[int, ...]
    # Elements from the pointer to the view's first.
    start: Expr = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def flat(self) -> Self:
        return self.reshape(self.size)

    def reshape(self, *shape: int) -> Self:
        """The same elements under another shape, in which one extent may be -1."""
        known = -math.prod(shape)
        return replace(self, shape=tuple(self.size // known if n == -1 else n for n in shape))

    def at(self, *indices: Expr, size: int | None = None) -> Self:
        """The elements from this one on, along one axis."""
        return replace(self, shape=(size or self.size,), start=self._offset(indices))

    def address(self, *indices: Expr) -> Expr:
        """A pointer to an element; indices left out at the end are 0."""
        offset = self._offset(indices + (0,) * (len(self.shape) - len(indices)))
        if is_static(offset) and offset == 0:
            return self.pointer
        return tirx.address_of(tirx.BufferLoad(self.buffer, [as_expr(offset)]))

    def __getitem__(self, indices: Expr) -> Expr:
        element = tirx.BufferLoad(self.buffer, [as_expr(self._offset(indices))])
        return as_expr(element, "int32" if self.dtype in _PROMOTED_TO_INT32 else None)

    def __setitem__(self, indices: Expr, value: Expr) -> None:
        offset = as_expr(self._offset(indices))
        self.builder.emit(tirx.BufferStore(self.buffer, as_expr(value, self.dtype), [offset]))

    def _offset(self, indices: Expr) -> Expr:
        offset: Expr = 0
        indices = indices if isinstance(indices, tuple) else (indices,)
        for index, extent in zip(indices, self.shape, strict=True):
            offset = offset * extent + index
        return self.start + offset


@dataclass
class Variable:
    """A local variable: `total.value += x`."""

    cell: View

    @property
    def value(self) -> Expr:
        return self.cell[()]

    @value.setter
    def value(self, value: Expr) -> None:
        self.cell[()] = value


def _stored(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


def _pointer_to(dtype: str) -> tvm.ir.PointerType:
    return tvm.ir.PointerType(tvm.ir.PrimType(dtype), "global")


def _sequence(statements: list[tirx.Stmt]) -> tirx.Stmt:
    if len(statements) > 1:
        return tirx.SeqStmt(statements)
    return statements[0] if statements else tirx.Evaluate(as_expr(0))
