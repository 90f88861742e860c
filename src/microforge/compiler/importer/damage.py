"""How the readers of a file refuse it."""


class DamagedError(Exception):
    """The file contradicts the schema."""


class LimitError(Exception):
    """The model is past a stated limit."""


class ExternalBuffersError(Exception):
    """The weights are in other files. The message names them."""


def check(condition: object, cause: str) -> None:
    if not condition:
        raise DamagedError(cause)
