"""Graph to Relax module and back.

`main` takes the inputs and then each state; it returns the outputs and then each state's next
value. A call's attributes are its operation's fields, and `origin`: its place in the model file.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax

from microforge.compiler.ir.graph import Graph, GraphValue, Layer, State
from microforge.compiler.ir.operation import OPERATIONS, Attributes


class _OutputOrigin(Attributes):
    tensor: int | None = None
    channels: tuple[int, ...] | None = None


class _Origin(Attributes):
    index: int
    operator: str
    outputs: tuple[_OutputOrigin, ...]
    runs: int = 1


def to_module(graph: Graph) -> tvm.IRModule:
    expressions: dict[GraphValue, relax.Expr] = {}
    for index, value in enumerate(graph.inputs):
        expressions[value] = relax.Var(f"input_{index}", _type_of(value))
    for index, state in enumerate(graph.states):
        expressions[state.before] = relax.Var(f"state_{index}", _type_of(state.before))
    parameters = list(expressions.values())

    def expression(value: GraphValue) -> relax.Expr:
        if value not in expressions:
            # What `relax.const` calls, after an import of ml_dtypes that takes 0.8 s.
            make_constant = tvm.get_global_func("relax.MakeTensorConst")
            array = np.array(value.array, value.dtype, order="C")
            expressions[value] = make_constant(tvm.runtime.tensor(array), None, None)
        return expressions[value]

    builder = relax.BlockBuilder()
    initial = [tvm.runtime.tensor(np.array(state.initial, order="C")) for state in graph.states]
    with builder.function("main", parameters, attrs={"initial_state": initial}):
        with builder.dataflow():
            for layer in graph.layers:
                call = _call(layer, [expression(value) for value in layer.inputs])
                result = builder.emit(call, f"layer_{layer.index}")
                if len(layer.outputs) == 1:
                    expressions[layer.outputs[0]] = result
                    continue
                for position, value in enumerate(layer.outputs):
                    expressions[value] = builder.emit(relax.TupleGetItem(result, position))
            results = builder.emit_output(relax.Tuple([expression(v) for v in graph.results]))
        builder.emit_func_output(results)
    return builder.get()


def from_module(module: tvm.IRModule) -> Graph:
    main = module["main"]
    values: dict[relax.Expr, tuple[GraphValue, ...]] = {p: (_value_of(p.ty),) for p in main.params}

    def value(expression: relax.Expr) -> GraphValue:
        if expression not in values:
            values[expression] = (GraphValue.constant(expression.value.numpy()),)
        return values[expression][0]

    layers = []
    for binding in main.body.blocks[0].bindings:
        bound = binding.value
        if isinstance(bound, relax.Call):
            layers.append(_layer(bound, tuple(map(value, bound.args))))
            values[binding.var] = layers[-1].outputs
        elif isinstance(bound, relax.TupleGetItem):
            values[binding.var] = (values[bound.tuple_value][bound.index],)
        else:
            values[binding.var] = tuple(map(value, bound.fields))

    initial = [tensor.numpy() for tensor in main.attrs["initial_state"]]
    parameters, results = tuple(map(value, main.params)), values[main.body.body]
    inputs, outputs = len(parameters) - len(initial), len(results) - len(initial)
    states = tuple(map(State, parameters[inputs:], results[outputs:], initial))
    return Graph(parameters[:inputs], results[:outputs], states, tuple(layers))


def graph_pass(rewrite: Callable[[Graph], Graph]) -> tvm.transform.Pass:
    """A TVM module pass from a function that rewrites the typed view."""
    return tvm.transform.module_pass(
        lambda module, _: to_module(rewrite(from_module(module))),
        opt_level=0,
        name=rewrite.__name__,
    )


def _call(layer: Layer, arguments: list[relax.Expr]) -> relax.Call:
    outputs = tuple(_OutputOrigin(tensor=v.tensor, channels=v.channels) for v in layer.outputs)
    origin = _Origin(index=layer.index, operator=layer.operator, outputs=outputs, runs=layer.runs)
    attributes = layer.operation.model_dump(exclude_none=True)
    attributes["origin"] = origin.model_dump(exclude_defaults=True)
    types = [_type_of(value) for value in layer.outputs]
    result = types[0] if len(types) == 1 else relax.TupleType(types)
    return relax.Call(layer.operation.relax_name(), arguments, attributes, ty_args=[result])


def _layer(call: relax.Call, inputs: tuple[GraphValue, ...]) -> Layer:
    attributes = {str(name): _to_python(field) for name, field in call.attrs.items()}
    origin = _Origin.model_validate(attributes.pop("origin"))
    result = call.ty_args[0]
    types = result.fields if isinstance(result, relax.TupleType) else [result]
    outputs = tuple(
        _value_of(tensor_type, **dict(output))
        for tensor_type, output in zip(types, origin.outputs, strict=True)
    )
    operation = OPERATIONS[call.op.name].model_validate(attributes)
    return Layer(operation, inputs, outputs, origin.index, origin.operator, origin.runs)


def _type_of(value: GraphValue) -> relax.TensorType:
    return relax.TensorType(value.shape, value.dtype)


def _value_of(tensor_type: relax.TensorType, **origin: Any) -> GraphValue:
    shape = tuple(int(extent) for extent in tensor_type.shape.values)
    return GraphValue(shape, str(tensor_type.dtype), **origin)


def _to_python(field: Any) -> Any:
    if isinstance(field, Mapping):
        return {str(name): _to_python(item) for name, item in field.items()}
    if isinstance(field, Sequence) and not isinstance(field, str | bytes):
        return tuple(map(_to_python, field))
    return field
