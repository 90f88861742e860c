"""Puts the decoder of boxes after a `.tflite` file, or runs it on a model's outputs here."""

from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from microforge.compiler.importer import tensor_info
from microforge.compiler.ir.source import FileTensor, Subgraph
from microforge.data.convert.splice import splice
from microforge.data.datasets.sample import Array
from microforge.data.detection import box_decoder
from microforge.data.draft import DraftTensor
from microforge.data.draft.running import DraftRun
from microforge.formats.detection import DetectionOutputs, DetectionSpec
from microforge.formats.model import ModelSummary


def attach_decoder(
    file: schema.ModelT, graph: Subgraph, model: ModelSummary, spec: DetectionSpec, name: str
) -> DetectionOutputs:
    """`graph` and `model` describe the `file`, whose own outputs stay first."""
    sources = [_before_conversion(output, graph) for output in graph.outputs]
    heads = [DraftTensor.described(tensor_info(source)) for source in sources]
    decoder = box_decoder(spec, model, heads, name)
    links = {head: source.index for head, source in zip(heads, sources, strict=True)}
    places = splice(file, decoder.draft, links, before=False)
    main = file.subgraphs[0]
    main.outputs = [*main.outputs, *(places[tensor] for tensor in decoder.draft.outputs)]
    return decoder.outputs


class HostDecoder:
    """Decodes real outputs, such as the float model's, with the operators that the device gets."""

    def __init__(self, spec: DetectionSpec, model: ModelSummary, name: str) -> None:
        heads = [DraftTensor(output.shape) for output in model.outputs]
        decoder = box_decoder(spec, model, heads, name)
        self._run, self._detections = DraftRun(decoder.draft), decoder.outputs
        self._outputs = decoder.draft.summary().outputs

    def after(self, model: ModelSummary) -> ModelSummary:
        outputs = (*model.outputs, *self._outputs)
        return model.model_copy(update={"outputs": outputs, "detections": self._detections})

    def decode(self, outputs: Sequence[Array]) -> list[Array]:
        return self._run.infer(outputs)


def _before_conversion(output: FileTensor, graph: Subgraph) -> FileTensor:
    """The int8 behind a float or uint8 output, which is smaller and can index a table."""
    for operator in graph.operators:
        if output in operator.outputs and operator.name in ("DEQUANTIZE", "QUANTIZE"):
            source = operator.inputs[0] if operator.inputs else None
            if source and source.dtype == "int8" and len(source.scales) == 1:
                is_same = operator.name == "DEQUANTIZE" or (
                    (output.scale, output.zero_point) == (source.scale, source.zero_point + 128)
                )
                return source if is_same and source.shape == output.shape else output
    return output
