"""The function that calls each kernel on its places in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from tvm import tirx

from microforge.compiler.emit.c_function import c_body, c_definition
from microforge.compiler.emit.constants import ConstantPool
from microforge.compiler.emit.long_loops import long_loops
from microforge.compiler.ir.builder import FunctionBuilder, View
from microforge.compiler.ir.control import IfStart, LoopExit, LoopStart, new_token
from microforge.compiler.ir.expr import Expr, as_expr, is_static, maximum
from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.memory.plan import MemoryPlan
from microforge.compiler.memory.storage import Address
from microforge.compiler.plan_step import Bands, Call, PlanStep, row_bytes
from microforge.formats.build import TracePoint


@dataclass(frozen=True)
class _Operands:
    """The addresses for one call. `rows` are a band's first row and its count."""

    inputs: Mapping[int, Expr]
    outputs: list[Expr]
    scratch_offset: int
    rows: tuple[Expr, ...] = ()


class EntryFunction:
    def __init__(self, graph: Graph, plan: MemoryPlan, functions: Mapping[Call, str]) -> None:
        self.constants = ConstantPool()
        self.trace_points: list[TracePoint] = []
        self._plan, self._functions = plan, functions
        self._numbers = {call: number for number, call in enumerate(plan.calls)}
        self._builder = FunctionBuilder()
        self._views: dict[str, View] = {}
        self._parameters = [
            *(f"input_{index}" for index in range(len(graph.inputs))),
            *(f"output_{index}" for index in range(len(graph.outputs))),
            "workspace",
            "state",
        ]
        for index, value in enumerate(plan.storage.held_inputs):
            place, given = map(self._address, (plan.place(value), Address("input", index)))
            self._builder.run("mf_copy_unless_there", place, given, value.size_bytes)
        self._depth, self._long_loops = 0, long_loops(plan)
        self._last_call: Call | None = None
        self._run(iter(plan.storage.steps))
        self._builder.emit(tirx.Return(as_expr(0)))

    def definition(self, head: str) -> str:
        unused = [f"\n  (void){name};" for name in self._parameters if name not in self._views]
        body = "{" + "".join(unused) + c_body(self._builder.function("int32"))[1:]
        return c_definition(head, [f"void* {name}" for name in self._parameters], body)

    def _run(self, steps: Iterator[PlanStep]) -> PlanStep | None:
        """Up to the marker that ends this body or branch, which it returns."""
        for step in steps:
            if step.bands:
                self._run_in_bands(step, step.bands)
            elif step.marker is None:
                self._run_whole(step)
            elif isinstance(step.marker.operation, LoopStart | IfStart):
                self._run_region(step.marker, steps)
            elif isinstance(step.marker.operation, LoopExit):
                for flag in step.marker.inputs[1:]:
                    with self._builder.when(self._flag(flag) == 0):
                        self._builder.leave_loop()
            else:
                return step
        return None

    def _run_region(self, start: Layer, steps: Iterator[PlanStep]) -> None:
        k, earlier = self._builder, self._last_call
        self._depth += 1
        if isinstance(start.operation, LoopStart):
            # As an expression, even one trip is a loop, which can be left.
            for _ in k.loop("trip", as_expr(start.inputs[0].array.item())):
                end = self._run(steps)
        else:
            with k.when(self._flag(start.inputs[0]) != 0):
                self._run(steps)
            with k.otherwise():
                end = self._run(steps)
        self._depth -= 1
        if self._depth or not (end and self._last_call) or self._last_call is earlier:
            return
        call = self._long_loops.get(start.index, self._last_call)
        if start.index in self._long_loops:
            self._trace(call, new_token(), self._address(Address("workspace", 0)), 0, 0)
        for value in end.outputs:
            self._trace(call, value, self._address(self._plan.place(value)), 0, value.size_bytes)

    def _flag(self, value: GraphValue) -> Expr:
        return self._builder.pointer("flag", self._address(self._plan.place(value)), "uint8", ())[
            ()
        ]

    def _run_whole(self, step: PlanStep) -> None:
        (call,), place = step.calls, self._plan.place
        read = (a.position for a in call.kernel.arguments if a.kind == "input")
        inputs = {position: self._address(place(step.inputs[position])) for position in read}
        outputs = [self._address(place(value)) for value in step.outputs]
        self._call(call, _Operands(inputs, outputs, self._plan.scratch_offsets.get(step, 0)))
        for value, address in zip(step.outputs, outputs, strict=True):
            self._trace(call, value, address, 0, value.size_bytes)

    def _run_in_bands(self, step: PlanStep, bands: Bands) -> None:
        k, scratch = self._builder, self._plan.scratch_offsets.get(step, 0)
        prefix = f"step{self._numbers[step.calls[0]]}"
        row_type = np.min_scalar_type(bands.done.max())
        done = self._table(f"{prefix}_rows_done", bands.done.astype(row_type))
        windows = {call.layer.outputs[0]: i for i, call in enumerate(step.calls[:-1])}
        if windows:
            origins = self._table(f"{prefix}_window_origins", bands.origins.astype(row_type))

        def row_address(value: GraphValue, row: Expr, now: Expr) -> Expr:
            if value not in windows:
                return self._address(self._plan.place(value), row * row_bytes(value))
            window = Address("workspace", scratch + bands.window_offsets[windows[value]])
            return self._address(window, (row - origins[now, windows[value]]) * row_bytes(value))

        for now in k.loop("band", len(bands.done) - 1):
            for i, (call, axis) in enumerate(zip(step.calls, bands.axes, strict=True)):
                first, (result,) = k.let("first", done[now, i]), call.layer.outputs
                rows = k.let("rows", done[now + 1, i] - first)
                with k.when(rows > 0):
                    top = maximum(axis.start(first), 0) if axis.padding else axis.start(first)
                    inputs = {
                        a.position: row_address(call.layer.inputs[a.position], top, now)
                        for a in call.kernel.arguments
                        if a.kind == "input"
                    }
                    output = row_address(result, first, now)
                    offset = scratch + bands.kernel_scratch_offset
                    self._call(call, _Operands(inputs, [output], offset, (first, rows)))
                    size = row_bytes(result)
                    self._trace(call, result, output, first * size, rows * size)
            for value, i in windows.items():
                if (bands.done[:, i] > bands.origins[:, i]).any():
                    front = origins[now + 1, i]
                    kept = (done[now + 1, i] - front) * row_bytes(value)
                    window = Address("workspace", scratch + bands.window_offsets[i])
                    k.run("mf_slide", self._address(window), row_address(value, front, now), kept)

    def _call(self, call: Call, operands: _Operands) -> None:
        arguments, rows = [], iter(operands.rows)
        for argument in call.kernel.arguments:
            if argument.constant is not None:
                name = f"step{self._numbers[call]}_{argument.name}"
                arguments.append(
                    self._view(self.constants.add(name, argument.constant.array)).pointer
                )
            elif argument.kind == "scratch":
                place = Address("workspace", operands.scratch_offset + argument.position)
                arguments.append(self._address(place))
            elif argument.kind == "rows":
                arguments.append(next(rows))
            else:
                addresses = operands.inputs if argument.kind == "input" else operands.outputs
                arguments.append(addresses[argument.position])
        k, function, self._last_call = self._builder, self._functions[call], call
        if not call.kernel.can_fail:
            k.run(function, *arguments)
            return
        status = k.let("status", tirx.call_extern("int32", function, *arguments))
        with k.when(status != 0):
            k.emit(tirx.Return(status))

    def _trace(
        self, call: Call, value: GraphValue, address: Expr, offset: Expr, size: Expr
    ) -> None:
        shape = value.shape
        if self._depth:
            if call.layer.index in self._long_loops:
                return
            # The reference shows nothing inside control flow, so this point only takes the time.
            # Its first extent is how often, at most, it is reached.
            shape = call.layer.runs * (1 if is_static(size) else shape[1]), 0
            offset = size = 0
        self._builder.run("MF_TRACE", len(self.trace_points), address, offset, size)
        self.trace_points.append(
            TracePoint(
                layer=self._numbers[call],
                tensor=value.tensor,
                shape=shape,
                dtype=value.dtype,
                channels=value.channels,
            )
        )

    def _address(self, place: Address, offset: Expr = 0) -> Expr:
        if place.area in ("input", "output"):
            pointer = self._view(f"{place.area}_{place.position}").pointer
        else:
            pointer, offset = self._view(place.area).pointer, offset + place.position
        if is_static(offset) and offset == 0:
            return pointer
        return tirx.handle_add_byte_offset(pointer, offset)

    def _table(self, name: str, rows: np.ndarray) -> View:
        return self._view(self.constants.add(name, rows), rows.dtype.name).reshape(*rows.shape)

    def _view(self, name: str, dtype: str = "void") -> View:
        # To TIR a constant is one more parameter; in C its name finds the array at file scope.
        if name not in self._views:
            self._views[name] = self._builder.pointer_parameter(name, dtype)
        return self._views[name]
