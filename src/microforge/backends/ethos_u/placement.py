"""Where Vela put each operator, from its debug database, and why, from its warnings."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from microforge.backends.ethos_u.vela import VelaOutput
from microforge.backends.npu import STATE_KEEPING
from microforge.formats.model import LayerInfo, ModelSummary
from microforge.formats.npu import Breach, Placement

_NPU_OPERATOR = b"ethos-u"
_WARNING = re.compile(
    r"^Warning \([\w ]+\) operator: (?P<operator>.*?), ofm: '(?P<output>(?s:.*?))'\n"
    r"Reason: (?P<found>.*)\n(?P<allowed>(?:.+\n)*)",
    re.MULTILINE,
)
_TABLE = re.compile(r'<table name="(\w+)">\n<!\[CDATA\[\n(.*?)\n\]\]>\n</table>', re.DOTALL)
_WRONG_TYPE = re.compile(r"Operation has tensor with unsupported DataType (\w+)")
_SEE_REPORT = "see vela --supported-ops-report"
_UNKNOWN_TO_VELA = ("NONE", "CUSTOM")
_NO_SUCH_OPERATOR = "Unsupported opType"


def has_control_flow(model: ModelSummary) -> bool:
    """Vela then compiles every subgraph, but estimates the time of only one."""
    return any(layer.operator in ("WHILE", "IF") for layer in model.layers)


def count_operators(optimised: Path, everywhere: bool) -> tuple[int, int]:
    """Those of the optimised model that the CPU runs, and those that start the NPU."""
    model = schema.Model.GetRootAs(optimised.read_bytes())
    graphs = map(model.Subgraphs, range(model.SubgraphsLength() if everywhere else 1))
    kinds = [model.OperatorCodes(each.OpcodeIndex()) for g in graphs for each in _operators(g)]
    partitions = sum(kind.CustomCode() == _NPU_OPERATOR for kind in kinds)
    return len(kinds) - partitions, partitions


def read_placements(tflite: Path, model: ModelSummary, made: VelaOutput) -> tuple[Placement, ...]:
    graph = schema.Model.GetRootAs(tflite.read_bytes()).Subgraphs(0)
    operators = _operators(graph)
    refused, on_cpu, partitions = _read_database(made.database)
    if has_control_flow(model):
        on_cpu = refused
    partitions = _with_fused(partitions, refused, operators)
    warnings = list(_WARNING.finditer(made.console))
    placements = []
    for layer, operator in zip(model.layers, operators, strict=True):
        cells: dict[str, Any] = {"place": "folded"}
        if layer.index in on_cpu or (layer.index in refused and layer.operator in STATE_KEEPING):
            name = graph.Tensors(operator.Outputs(0)).Name() if operator.OutputsLength() else None
            output = (name or b"<unnamed>").decode(errors="replace")
            cells = {"place": "cpu", "breach": _breach(layer, output, warnings)}
        elif layer.index in partitions:
            cells = {"place": "npu", "partition": partitions[layer.index]}
        placements.append(
            Placement(layer=layer.index, operator=layer.operator, macs=layer.macs, **cells)
        )
    return tuple(placements)


def _operators(graph: Any) -> list[Any]:
    return [graph.Operators(index) for index in range(graph.OperatorsLength())]


def _read_tables(path: Path) -> dict[str, list[dict[str, str]]]:
    """It looks like XML around CSV, but has tensors' names unescaped. They come after our cells."""
    tables = defaultdict(list)
    for name, text in _TABLE.findall(path.read_text(encoding="utf-8", errors="replace")):
        header, *lines = (line.replace('"', "").split(",") for line in text.split("\n"))
        tables[name] = [dict(zip(header, line, strict=False)) for line in lines]
    return tables


def _read_database(path: Path) -> tuple[set[int], set[int], dict[int, int]]:
    """The layers that the NPU refuses, those of them that have work, and the others' partitions."""
    tables = _read_tables(path)
    # The main graph comes first. Another's operators count from 0 again.
    layers: dict[str, int] = {}
    for source in tables["source"]:
        if (index := int(source["ext_key"])) <= max(layers.values(), default=-1):
            break
        layers[source["id"]] = index
    optimised = [each for each in tables["optimised"] if each["source_id"] in layers]
    origins = {each["id"]: layers[each["source_id"]] for each in optimised}
    refused, on_cpu = (
        {
            layers[each["source_id"]]
            for each in tables[name]
            if each.get("operator") == "Passthrough" and each["source_id"] in layers
        }
        for name in ("optimised", "perf")
    )
    streams = {each["id"]: number for number, each in enumerate(tables["cmdstream"])}
    partitions = {
        origins[command["optimised_id"]]: streams[command["cmdstream_id"]]
        for command in tables["queue"]
        if command["optimised_id"] in origins
    }
    return refused, on_cpu, partitions


def _with_fused(
    partitions: Mapping[int, int], refused: Collection[int], operators: list[Any]
) -> dict[int, int]:
    """An operator with no command of its own has become a part of a neighbour on the NPU."""
    writers = {
        operator.Outputs(position): index
        for index, operator in enumerate(operators)
        for position in range(operator.OutputsLength())
    }
    edges = [
        (writers[tensor], index)
        for index, operator in enumerate(operators)
        for tensor in map(operator.Inputs, range(operator.InputsLength()))
        if tensor in writers
    ]
    result = {index: number for index, number in partitions.items() if index not in refused}
    for known, neighbour in [*edges, *((reader, writer) for writer, reader in reversed(edges))]:
        if known in result and neighbour not in refused:
            result.setdefault(neighbour, result[known])
    return result


def _breach(layer: LayerInfo, output: str, warnings: list[re.Match[str]]) -> Breach:
    """A warning names the operator's output, which need not be unique: then all are given."""
    # Vela splits off a fused activation, renames the tensor between the two, and may blame either.
    here = [each for each in warnings if each["output"] in (output, f"{output}_act")]
    named = (
        [each for each in here if each["operator"] == layer.operator]
        or [each for each in here if each["operator"].startswith("RELU")]
        or [each for each in warnings if each["operator"] == layer.operator]
        or [each for each in warnings if each["operator"].upper() in _UNKNOWN_TO_VELA]
    )
    reasons = {each["found"]: " ".join(each["allowed"].split()) for each in named}
    if not reasons:
        return Breach(rule="Vela gives no reason", found=layer.operator, allowed=_SEE_REPORT)
    if reasons.keys() == {_NO_SUCH_OPERATOR}:
        return Breach(rule="operator", found=layer.operator, allowed="one that Vela supports")
    # The commonest of all. Without its tensor's name, it reads the same for each layer.
    types = [_WRONG_TYPE.match(found) for found in reasons]
    allowed = re.findall(r'"(\w+)"', next(iter(reasons.values())))
    if allowed and all(types):
        found = " or ".join(sorted({each[1].lower() for each in types if each}))
        return Breach(rule="data type", found=found, allowed=", ".join(allowed).lower())
    return Breach(
        rule="Vela's constraint",
        found=" Or: ".join(reasons),
        allowed=" Or: ".join(filter(None, reasons.values())) or _SEE_REPORT,
    )
