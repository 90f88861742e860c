"""Reads what a file says of the front end and the decision in it."""

import struct

from ai_edge_litert import schema_py_generated as schema
from pydantic import ValidationError

from microforge.compiler.importer.damage import DamagedError, check
from microforge.compiler.ir.source import Subgraph
from microforge.formats.surroundings import METADATA_NAME, Surroundings


def read_surroundings(content: bytes, main: Subgraph) -> Surroundings | None:
    try:
        model = schema.Model.GetRootAs(content)
        entries = map(model.Metadata, range(model.MetadataLength()))
        entry = next((each for each in entries if each.Name() == METADATA_NAME), None)
        if entry is None:
            return None
        found = Surroundings.model_validate_json(bytes(model.Buffers(entry.Buffer()).DataAsNumpy()))
    except ValidationError as error:
        raise DamagedError("its metadata is not that of this microforge") from error
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        raise DamagedError("its metadata points past its own end") from error
    fits = found.own_outputs <= len(main.outputs) and (len(main.inputs) == 1 or not found.is_stream)
    if fits and found.audio:
        fits = main.inputs[0].dtype == "int16" and 2 * found.audio.margin <= main.inputs[0].size
    if fits and found.decision:
        fits = (main.outputs[-1].dtype, main.outputs[-1].size) == ("int32", 1)
    if fits and found.detections:
        added = main.outputs[found.own_outputs :]
        slots = added[0].size // 4 if added else 0
        wanted = [("float32", size) for size in (4 * slots, slots, slots, 1)]
        fits = found.detections.places == tuple(range(found.own_outputs, len(main.outputs)))
        fits = fits and [(tensor.dtype, tensor.size) for tensor in added] == wanted
    check(fits, "its metadata describes other inputs or outputs")
    return found
