"""Puts a front end before a model, and a decision or a decoder of boxes behind, in one graph."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.compiler.importer import refusing_file, tensor_info
from microforge.compiler.importer.reader import read_subgraphs
from microforge.compiler.importer.surroundings import read_surroundings
from microforge.data.convert.splice import splice
from microforge.data.datasets import semantics
from microforge.data.datasets.sample import Array
from microforge.data.decisions.threshold import threshold_draft
from microforge.data.detection.attaching import HostDecoder, attach_decoder
from microforge.data.draft import DraftTensor
from microforge.data.draft.writer import pack
from microforge.data.front_ends.feeding import Feeding, feed
from microforge.data.front_ends.graph import open_front_end
from microforge.data.reference.repair import take_in_buffers
from microforge.formats.conversion import ConversionOptions, ConversionReport
from microforge.formats.detection import DetectionOutputs
from microforge.formats.model import LayerInfo, ModelSummary, TensorInfo
from microforge.formats.samples import SampleLayout, create_tensors, open_tensors
from microforge.formats.status import CaseError, Status
from microforge.formats.surroundings import METADATA_NAME, Surroundings


class Surround:
    """What `options` put around the model `name`. Each method takes that model alone."""

    def __init__(self, options: ConversionOptions, name: str) -> None:
        self._name, self._decision = name, options.decision
        self._extractor = options.front_end and open_front_end(options.front_end)
        self._detection = options.detection

    def summary(self, model: ModelSummary) -> ModelSummary:
        """As a data set sees the whole, with the outputs that `scored_outputs` gives."""
        seen = self._with_surroundings(model)
        return (
            HostDecoder(self._detection, model, self._name).after(seen) if self._detection else seen
        )

    def scored_outputs(self, model: ModelSummary) -> Callable[[Sequence[Array]], list[Array]]:
        """From the real outputs of an inference, to these and any boxes that they stand for."""
        if not self._detection:
            return list
        decoder = HostDecoder(self._detection, model, self._name)
        return lambda outputs: [*outputs, *decoder.decode(outputs)]

    def _with_surroundings(self, model: ModelSummary) -> ModelSummary:
        self._check(model)
        feeding = self._feeding(model)
        surroundings = Surroundings(
            own_layers=(0, len(model.layers)),
            own_outputs=len(model.outputs),
            audio=feeding.audio if feeding else None,
            decision=self._decision,
        )
        inputs = feeding.draft.summary().inputs if feeding else model.inputs
        return model.model_copy(update={"inputs": inputs, "surroundings": surroundings})

    def make_features(self, model: ModelSummary, dataset: Path) -> None:
        """Replaces the data set's sound by what the model itself gets."""
        from microforge.data.front_ends.host import HostFrontEnd

        if not (feeding := self._feeding(model)):
            return
        layout, front_end = SampleLayout.open(dataset), HostFrontEnd(feeding.draft)
        (windows,) = open_tensors(dataset, "input", 1)
        Path(windows.filename).unlink()  # type: ignore[attr-defined]
        (features,) = create_tensors(dataset, "input", model.inputs, *layout.shape())
        for run in layout.runs():
            features[run.start : run.stop, 0] = front_end(windows[run.start : run.stop, 0])

    def attach(self, content: bytes, report: ConversionReport) -> tuple[bytes, ConversionReport]:
        model = self._read(content)
        surroundings = self._with_surroundings(model).surroundings
        assert surroundings
        file = schema.ModelT.InitFromPackedBuf(content)
        take_in_buffers(file, content)
        main = file.subgraphs[0]
        own = [*main.operators]
        # Scales that calibration chose are for real values.
        if feeding := self._feeding(model, as_stored=report.quantize == "none"):
            part = feeding.draft
            places = splice(file, part, {part.outputs[0]: main.inputs[0]}, before=True)
            main.inputs = [places[part.inputs[0]]]
        if self._decision:
            scores = DraftTensor.described(model.outputs[0])
            part = threshold_draft(self._decision, scores, surroundings.least_inferences)
            places = splice(file, part, {scores: main.outputs[0]}, before=False)
            main.outputs = [*main.outputs, places[part.outputs[0]]]
        if self._detection:
            graph = read_subgraphs(content)[0]
            detections = attach_decoder(file, graph, model, self._detection, self._name)
            surroundings = surroundings.model_copy(update={"detections": detections})

        _name_containers(file)
        moved = {operator: index for index, operator in enumerate(main.operators)}
        # The initialiser of variables is everyone's now.
        kept = [
            moved[op] for op in own if not isinstance(op.builtinOptions, schema.CallOnceOptionsT)
        ]
        described = surroundings.model_copy(update={"own_layers": (kept[0], kept[-1] + 1)})
        text = np.frombuffer(described.model_dump_json().encode(), np.uint8)
        file.metadata.append(schema.MetadataT(METADATA_NAME, len(file.buffers)))
        file.buffers.append(schema.BufferT(data=text))
        layers = tuple(
            each
            if each.layer is None
            else each.model_copy(update={"layer": moved[own[each.layer]]})
            for each in report.layers
        )
        remarks = (*report.remarks, *filter(None, self._remarks(model, surroundings)))
        return pack(file), report.model_copy(update={"layers": layers, "remarks": remarks})

    def _remarks(self, model: ModelSummary, surroundings: Surroundings) -> Iterator[str | None]:
        if not (self._extractor and (audio := surroundings.audio)):
            return
        yield self._extractor.remark
        frames = semantics.size(model.inputs[0]) // self._extractor.channels
        has_overlap = frames * audio.frame_step > audio.step
        if model.stateful and has_overlap:
            yield (
                "The model keeps state, and yet `infer_every_ms` gives it each frame more than "
                "once; remove that key, unless it was trained so."
            )
        elif self._decision and frames > 1 and not (model.stateful or has_overlap):
            yield (
                "The model's windows do not overlap, so it may miss an event between two; set "
                "`infer_every_ms` under `front_end`."
            )

    def _read(self, content: bytes) -> ModelSummary:
        with refusing_file(self._name):
            main = read_subgraphs(content)[0]
            if read_surroundings(content, main):
                raise self._refusal("microforge has converted it already", "give the original")
        if not (main.operators and main.outputs):
            raise self._refusal("it computes nothing", "check the model")
        operands = (tensor for each in main.operators for tensor in each.inputs if tensor)
        return ModelSummary(
            sha256="",
            inputs=tuple(map(tensor_info, main.inputs)),
            outputs=tuple(map(tensor_info, main.outputs)),
            layers=tuple(
                LayerInfo(index=op.index, operator=op.name, macs=0) for op in main.operators
            ),
            macs=0,
            stateful=any(tensor.is_variable or tensor.dtype == "resource" for tensor in operands),
            detections=DetectionOutputs.own(main.outputs, main.operators),
        )

    def _feeding(self, model: ModelSummary, as_stored: bool = True) -> Feeding | None:
        if not self._extractor:
            return None
        is_stream = model.stateful or self._decision is not None
        return feed(self._extractor, DraftTensor.described(model.inputs[0]), is_stream, as_stored)

    def _check(self, model: ModelSummary) -> None:
        if (self._extractor or self._decision) and len(model.inputs) != 1:
            advice = "export it with one, and with any state inside it"
            raise self._refusal(f"it has {len(model.inputs)} inputs", advice)
        if not (decision := self._decision):
            return
        classes = max(semantics.size(model.outputs[0]), 2)
        if not semantics.holds_real_values(model.outputs[0]):
            raise self._refusal("its first output holds no scores", "remove its arg-max")
        if decision.threshold >= (highest := _highest_value(model.outputs[0])):
            cause = f"its output is {highest:.4g} at most, and so could never fire"
            raise self._refusal(cause, "lower `threshold`")
        if classes > 2 and not decision.background:
            advice = "list those that are no event by number, as in `background: [0, 1]`"
            raise self._refusal(f"it has {classes} classes", f"under `decision` {advice}")
        events = decision.events(semantics.size(model.outputs[0])).values()
        if not events or any(each >= classes or each in events for each in decision.background):
            cause = f"its classes are 0 to {classes - 1}, of which one at least must fire"
            raise self._refusal(cause, "correct `background`")

    def _refusal(self, cause: str, advice: str) -> CaseError:
        key = "decision" if self._decision else "front_end" if self._extractor else "detection"
        return CaseError(
            Status.UNSUPPORTED, f"{self._name} cannot take `{key}`: {cause}; {advice}."
        )


def _highest_value(tensor: TensorInfo) -> float:
    if tensor.dtype == "float32":
        return np.inf
    return float(semantics.dequantise(np.array(np.iinfo(tensor.dtype).max), tensor))


def _name_containers(file: schema.ModelT) -> None:
    """TFLite Micro crashes where one variable has a container and an earlier one has none."""
    for operator in (each for graph in file.subgraphs for each in graph.operators):
        if isinstance(options := operator.builtinOptions, schema.VarHandleOptionsT):
            options.container = options.container or b""
