"""The `decision:` value of the configuration. docs/audio.md is its manual."""

import math
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, Field

from microforge.formats.front_end import Milliseconds
from microforge.formats.record import Record
from microforge.formats.values import Count, Number, WholeNumber

# The sum of this many int16 values is still exact in float32.
MAX_AVERAGED = 256


def _as_classes(value: object) -> object:
    return [value] if isinstance(value, int) else value


class Decision(Record):
    threshold: Annotated[Number, Field(ge=-1e9, le=1e9)]
    average_over: Annotated[Count, Field(le=MAX_AVERAGED)] = 1
    # The classes that are no event, such as silence. Of two classes, it is the first.
    background: Annotated[
        tuple[Annotated[WholeNumber, Field(ge=0)], ...], BeforeValidator(_as_classes)
    ] = ()
    # The time from one inference to the next, where no front end says it.
    step_ms: Milliseconds | None = None

    def __str__(self) -> str:
        return f"{self.threshold:g} over {self.average_over}"

    @property
    def no_event(self) -> int:
        """What the device decides while nothing fires."""
        return self.background[0] if self.background else 0

    def events(self, outputs: int) -> dict[int, int]:
        """The class of each output value that can fire, by its position."""
        if outputs == 1:
            return {0: 1}
        return {each: each for each in range(outputs) if each not in (self.background or (0,))}

    def bar(self, scale: float | None, zero_point: int | None) -> float:
        """What a sum of stored outputs must exceed. For integers it is exact, even at a tie."""
        total = Fraction(str(self.threshold)) * self.average_over
        if scale is None:
            return float(total)
        return math.floor(total / Fraction(scale)) + (zero_point or 0) * self.average_over
