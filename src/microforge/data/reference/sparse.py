"""Puts a DENSIFY before each DEQUANTIZE of a sparse tensor.

The converter leaves it out for the sake of XNNPACK. LiteRT's own kernel then takes the stored
values for the whole tensor, and reads past them.
"""

from copy import copy

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator


def densify_before_dequantizing(model: schema.ModelT) -> bool:
    """Returns whether any was missing. Tensors keep their indices."""
    found = False
    for graph in model.subgraphs:
        operators, graph.operators = graph.operators or [], []
        for operator in operators:
            entry = model.operatorCodes[operator.opcodeIndex]
            code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
            if code == BuiltinOperator.DEQUANTIZE and graph.tensors[operator.inputs[0]].sparsity:
                dense, outputs = copy(graph.tensors[operator.inputs[0]]), [len(graph.tensors)]
                dense.sparsity, dense.buffer = None, 0
                graph.tensors.append(dense)
                densify = schema.OperatorT(len(model.operatorCodes), operator.inputs[:1], outputs)
                code = BuiltinOperator.DENSIFY
                model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
                graph.operators.append(densify)
                operator.inputs, found = outputs, True
            graph.operators.append(operator)
    return found
