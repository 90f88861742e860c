"""A file's signatures. The interpreters and the importer all run its first subgraph."""

import struct

from ai_edge_litert import schema_py_generated as schema

from microforge.compiler.importer.damage import DamagedError, LimitError
from microforge.compiler.importer.reader import MAX_NAME_BYTES
from microforge.formats.conversion import Signatures

MAX_SIGNATURES = 1000


def signature_graphs(content: bytes) -> dict[str, int]:
    """The index of each one's subgraph."""
    try:
        model = schema.Model.GetRootAs(content)
        if model.SignatureDefsLength() > MAX_SIGNATURES:
            raise LimitError(f"it has more than {MAX_SIGNATURES:,} signatures")
        tables = map(model.SignatureDefs, range(model.SignatureDefsLength()))
        keys = {
            (each.SignatureKey() or b"")[:MAX_NAME_BYTES]: each.SubgraphIndex() for each in tables
        }
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        raise DamagedError("its signatures point past its own end") from error
    return {key.decode(errors="replace"): index for key, index in keys.items()}


def read_signatures(content: bytes) -> Signatures:
    graphs = signature_graphs(content)
    compiled = next((name for name, index in graphs.items() if index == 0), None)
    return Signatures(names=tuple(graphs), compiled=compiled)
