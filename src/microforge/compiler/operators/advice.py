"""What refusals advise. None asks for what the file shows to be done already."""

from microforge.compiler.operators.node import FIX_SHAPES, Node

ONE_SCALE = "quantise the model so that this layer's tensors share one scale and zero point"
SYMMETRIC_WEIGHTS = "quantise its weights symmetrically, to int8 or int4"
SMALLER_LAYER = "use a smaller layer"
ONE_WEIGHT_SCALE = "quantise each of its weight matrices with one scale"
PLAIN_WEIGHTS = "store its weights as int8 or int4, with one scale for the tensor or for a channel"


def for_empty_tensor(node: Node) -> str:
    """Only where the model has an open axis can an empty tensor be the converter's placeholder."""
    is_open = any(tensor.open_axes for tensor in node.conversion.subgraphs[0].inputs)
    return FIX_SHAPES if is_open else "remove the layers that work on no values"
