"""Runs a partitioned module on the host, a function at a time, against the uncut one.

Both use the `plain` kernels, so this checks the cut, and says nothing of an NPU's arithmetic.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import relax

from microforge.backends.ethos_n.partition import calls, graph_of
from microforge.compiler.emit.program import emit_program
from microforge.compiler.ir.graph import Graph, GraphValue
from microforge.compiler.ir.relax_form import from_module
from microforge.compiler.operators.custom import kernel_sources
from microforge.compiler.schedule import Scheduler
from microforge.firmware.host import load_library, pointers
from microforge.formats.build import BuildOptions
from microforge.formats.status import CaseError, Status

Arrays = Sequence[NDArray[Any]]
# A tensor in both modules: the operator that writes it, and its place among all that this writes.
Origin = tuple[int, int]


def first_difference(
    uncut: tvm.IRModule, cut: tvm.IRModule, samples: Iterable[Arrays], compiler: str
) -> str | None:
    """Compares the results and all that crosses a cut, since a softmax would hide much."""
    graph = from_module(uncut)
    parts = {name: graph_of(function) for name, function in calls(cut)}
    origins = {name: _output_origins(part) for name, part in parts.items()}
    crossing = {origin for each in origins.values() for origin in each}
    watched = {origin: value for value, origin in _origins(graph).items() if origin in crossing}
    # State goes in and out as it does in `main`.
    whole = Graph(
        (*graph.inputs, *(state.before for state in graph.states)),
        (*graph.results, *watched.values()),
        (),
        graph.layers,
    )
    state = [each.initial for each in graph.states]
    cut_state = [tensor.numpy() for tensor in cut["main"].attrs["initial_state"]]
    functions = _compile({"uncut": whole, **parts}, compiler)
    for number, sample in enumerate(samples):
        expected = functions["uncut"]([*sample, *state])
        count = len(graph.results)
        results, inner = expected[:count], dict(zip(watched, expected[count:], strict=True))
        found, returned = _run_main(cut["main"], functions, [*sample, *cut_state])
        for name, arrays in returned.items():
            for origin, array in zip(origins[name], arrays, strict=True):
                if array.tobytes() != inner[origin].tobytes():
                    return f"layer {origin[0]}, in {name}, differs for sample {number}"
        if [each.tobytes() for each in found] != [each.tobytes() for each in results]:
            return f"the results differ for sample {number}"
        state, cut_state = (list(each[len(graph.outputs) :]) for each in (results, found))
    return None


def _origins(graph: Graph) -> dict[GraphValue, Origin]:
    places: dict[int, Iterator[int]] = defaultdict(itertools.count)
    return {v: (layer.index, next(places[layer.index])) for v, layer in graph.writers().items()}


def _output_origins(part: Graph) -> list[Origin]:
    origins = _origins(part)
    return [origins[value] for value in part.outputs]


def _run_main(
    main: relax.Function, functions: Mapping[str, Callable[[Arrays], Arrays]], arguments: Arrays
) -> tuple[Arrays, dict[str, Arrays]]:
    """Its results, and those of each function that it calls."""
    values: dict[relax.Expr, Any] = dict(zip(main.params, arguments, strict=True))
    returned = {}

    def value(expression: relax.Expr) -> Any:
        return values[expression] if expression in values else expression.value.numpy()

    for binding in main.body.blocks[0].bindings:
        bound = binding.value
        if isinstance(bound, relax.Call):
            name = bound.op.name_hint
            values[binding.var] = returned[name] = functions[name](list(map(value, bound.args)))
        elif isinstance(bound, relax.TupleGetItem):
            values[binding.var] = values[bound.tuple_value][bound.index]
        else:
            values[binding.var] = list(map(value, bound.fields))
    return values[main.body.body], returned


def _compile(graphs: Mapping[str, Graph], compiler: str) -> dict[str, Callable[[Arrays], Arrays]]:
    sources, workspaces = {}, {}
    for name, graph in graphs.items():
        options = BuildOptions(variant="plain", c_name=name)
        plan = Scheduler(graph, options, {}).plan()
        workspaces[name] = plan.workspace_bytes
        sources[f"{name}.c"] = emit_program(graph, plan, options).source.encode()
        sources |= {f"{name}_{n}": text for n, text in kernel_sources(graph.layers, name).items()}
    library = load_library(
        sources,
        [compiler, "-O1", "-ffp-contract=off", "-Wl,--no-undefined"],
        lambda cause: (
            f"{compiler} cannot build the regions for this computer ({cause}); "
            "correct `custom_ops`, or install a C compiler with its library."
        ),
    )
    return {
        name: _callable(library[f"tvmgen_{name}_layers"], graph, workspaces[name])
        for name, graph in graphs.items()
    }


def _callable(entry: Any, graph: Graph, workspace_bytes: int) -> Callable[[Arrays], Arrays]:
    def call(arguments: Arrays) -> Arrays:
        inputs = [np.array(each, order="C") for each in arguments]
        given = [(each.shape, each.dtype.name) for each in inputs]
        assert given == [(value.shape, value.dtype) for value in graph.inputs]
        outputs = [np.zeros(value.shape, value.dtype) for value in graph.outputs]
        arrays = (*inputs, *outputs, np.zeros(workspace_bytes, np.uint8))
        if status := entry(*pointers(*arrays), None):
            raise CaseError(
                Status.FAILED,
                f"The cut cannot be checked, because a kernel returned {status} for random "
                "inputs; a custom kernel must accept any, and an index must stay inside its axis.",
            )
        return outputs

    return call
