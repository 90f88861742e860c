"""State that a draft keeps from one inference to the next."""

from collections.abc import Callable

from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftOperator, DraftTensor


def update_variable(
    graph: Draft, name: str, initial: DraftTensor, update: Callable[[DraftTensor], DraftTensor]
) -> DraftTensor:
    """The variable's next value, which `update` makes of its last. `initial` is a constant."""
    initialiser = Draft()
    _assign(initialiser, _handle(initialiser, name), initial)
    call = DraftOperator("CALL_ONCE", [], [], schema.CallOnceOptionsT(), (initialiser,))
    graph.operators.append(call)
    handle = _handle(graph, name)
    value = update(graph.add("READ_VARIABLE", [handle], initial.alike()))
    _assign(graph, handle, value)
    return value


def _handle(graph: Draft, name: str) -> DraftTensor:
    handle = DraftTensor((), "resource")
    options = schema.VarHandleOptionsT(sharedName=f"microforge/{name}")
    graph.operators.append(DraftOperator("VAR_HANDLE", [], [handle], options))
    return handle


def _assign(graph: Draft, handle: DraftTensor, value: DraftTensor) -> None:
    graph.operators.append(DraftOperator("ASSIGN_VARIABLE", [handle, value], []))
