"""The AOT C interface: the header, and the C file that owns the memory and calls the layers."""

import math

import jinja2
import numpy as np

from microforge.formats.archive import ArchiveMetadata
from microforge.formats.build import ALIGNMENT
from microforge.workflow.sharing import shared_folder


def template_environment(package: str) -> jinja2.Environment:
    """Renders the files in `package`'s `templates` folder, which are C or make, never HTML."""
    shared = shared_folder()
    environment = jinja2.Environment(
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(shared)) if shared else None,
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["c_type"] = _c_type
    environment.filters["elements"] = lambda tensor: math.prod(tensor.shape)
    return environment


def interface_context(metadata: ArchiveMetadata) -> dict[str, object]:
    """What a template needs to spell the interface's names."""
    model = metadata.build.model
    return {
        "prefix": f"tvmgen_{metadata.c_name}",
        "PREFIX": f"TVMGEN_{metadata.c_name.upper()}",
        "inputs": list(zip(metadata.input_members, model.inputs, strict=True)),
        "outputs": list(zip(metadata.output_members, model.outputs, strict=True)),
        "pools": metadata.pools,
        "options": metadata.options,
        "build": metadata.build,
        "alignment": ALIGNMENT,
        "stream": model.surroundings if model.is_stream else None,
    }


def render_interface(metadata: ArchiveMetadata) -> tuple[str, str]:
    """The header and the C file."""
    environment = template_environment("microforge.firmware.archive")
    environment.filters["float_literal"] = _float_literal
    context = interface_context(metadata)
    header = environment.get_template("interface.h.j2").render(context)
    return header, environment.get_template("interface.c.j2").render(context, header=header)


def _c_type(dtype: str) -> str:
    return {"float32": "float", "bool": "uint8_t"}.get(dtype, f"{dtype}_t")


def _float_literal(value: float) -> str:
    return np.format_float_scientific(np.float32(value), trim="0") + "f"
