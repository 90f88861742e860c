"""How an ONNX file, or one of its nodes, is refused."""

REPLACE = "replace those nodes, within the limits in docs/conversion.md, and export again"
FIX_SHAPES = "export the model so that no shape depends on its inputs' values"


class FileError(Exception):
    """What is wrong and what to do, to follow the file's name."""


class NodeError(Exception):
    """Why a valid node cannot be converted."""

    def __init__(self, cause: str, advice: str = REPLACE) -> None:
        super().__init__(cause)
        self.cause, self.advice = cause, advice
