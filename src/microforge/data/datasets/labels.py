"""Labels are classes, or the real values that the model's first output should have."""

from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np

from microforge.data.datasets import semantics
from microforge.data.datasets.masks import MaskShape
from microforge.data.datasets.sample import Array, DataError, Reading, blocks, listing
from microforge.formats.delimited import is_number, number
from microforge.formats.model import ModelSummary

# For a model that outputs a class's number, and so does not tell how many there are.
MAX_CLASSES = 2**20

# A label's class if it is a name, and if it is a position.
_Choice = tuple[int | None, int | None]


@dataclass(frozen=True)
class Label:
    """A one-hot row, or 0 or 1 for a single output, is both a class and an expected output."""

    # The class's place in `Labeller.classes()`.
    key: int | None
    expected: Array | None = None
    # Each pixel's class, if the output is an image.
    mask: Array | None = None


class Labeller:
    """Reads a data set's labels, by one rule however they are stored.

    Where `classes` has numbers for names, the label 2 may be a name or a position. The reading
    that fits every label is taken. If both do and they differ, `labels_are` must choose.
    """

    def __init__(self, reading: Reading) -> None:
        self.model = reading.model
        self._reading = reading
        self._outputs = semantics.size(self.model.outputs[0])
        self._mask_shape = MaskShape.of(self.model)
        self._keys: dict[_Choice, int] = {}
        self._fitting = {"names", "positions"}
        # The first few, to tell two classes from real values.
        self._values: set[float] = set()

    def interpret(self, label: Array | int | float | str) -> Label:
        values = np.asarray(label).reshape(-1)
        named = None
        if values.dtype.kind in "US" and values.size == 1:
            text = values.item() if values.dtype.kind == "U" else repr(values.item())[2:-1]
            named = class_named(text, self._reading)
            if not is_number(text) or (named is not None and not np.isfinite(number(text))):
                position = _number_of(text, self._reading)
                return Label(self._key(position, position))
            values = np.array([number(text)])
        if values.dtype.kind not in "biuf" or not all(np.isfinite(b).all() for b in blocks(values)):
            raise DataError(f"its label is {listing(values, 4)}; give a class or finite numbers")
        shape = self._mask_shape
        if shape and (mask := shape.read(np.asarray(label))) is not None:
            return Label(None, values if values.size == self._outputs else None, mask)
        if values.size not in (1, self._outputs):
            mask_too = (
                f", or a {shape.height}x{shape.width} mask of classes from 0" if shape else ""
            )
            raise DataError(
                f"its label has {values.size} values, but the model's first output has "
                f"{self._outputs}; give one class, or one value for each output{mask_too}"
            )
        if values.size > 1:
            one_hot = np.count_nonzero(values) == 1 and values.max() == 1
            position = int(values.argmax())
            return Label(self._key(position, position) if one_hot else None, values)
        if self._takes_values():
            return self._value(float(values[0]))
        # By way of text, a float32's 0.1 equals the name 0.1.
        return Label(self._class(float(str(values[0] * 1)), named))

    def classes(self) -> list[int]:
        """The class of each key, once all labels are in."""
        if len(self._fitting) > 1 and (both := [c for c in self._keys if c[0] != c[1]]):
            named, position = both[0]
            raise DataError(
                f"the label {position} may be the name of the class at position {named} of "
                f"`classes`, or position {position} itself; under `dataset:` add "
                "`labels_are: names` or `labels_are: positions`"
            )
        return [choice["names" not in self._fitting] or 0 for choice in self._keys]

    def remark_on_values(self) -> None:
        whole = [int(value) for value in sorted(self._values) if value.is_integer()]
        if len(whole) == len(self._values) == 2 and self._reading.spec.metric is None:
            self._reading.notes.append(
                f"The labels {whole[0]} and {whole[1]} are taken as values, so the metric is mse; "
                f"if they are classes, add `classes: {whole}`."
            )

    def _takes_values(self) -> bool:
        single_score = self._outputs == 1 and not semantics.outputs_class_number(self.model)
        reading = self._reading
        return single_score and reading.spec.metric in (None, "mse") and not reading.classes

    def _value(self, value: float) -> Label:
        is_probability = semantics.last_operator(self.model) == "LOGISTIC"
        if is_probability and self._reading.spec.metric is None and not 0 <= value <= 1:
            raise DataError(
                f"its label is {value:g}, but the model gives a probability; under `dataset:` add "
                "`classes: [...]` with the labels for the outputs 0 and 1, or else `metric: mse`"
            )
        if len(self._values) < 3:
            self._values.add(value)
        key = self._key(int(value), int(value)) if value in (0, 1) else None
        return Label(key, np.array([value]))

    def _class(self, value: float, named: int | None) -> int:
        names, rule = self._reading.classes, self._reading.labels_are
        count = MAX_CLASSES if semantics.outputs_class_number(self.model) else max(self._outputs, 2)
        count = len(names) or count
        if named is None:
            named = self._numbered_names.get(value)
        choice = {
            "names": named,
            "positions": int(value) if value.is_integer() and 0 <= value < count else None,
        }
        fitting = {each for each in choice if choice[each] is not None and rule in (None, each)}
        if not fitting and rule == "names":
            raise DataError(f"its label {value:g} is not in `classes` ({listing(names)}); add it")
        if not fitting:
            raise DataError(
                f"its label is {value:g}, but the {count} classes are numbered 0 to {count - 1}; "
                "correct the labels, or list them in `classes` in the order of the outputs"
            )
        if not fitting & self._fitting:
            raise DataError(
                f"its label {value:g} fits only the {min(fitting)} of `classes` "
                f"({listing(names)}), and an earlier one only the {min(self._fitting)}; "
                "correct the labels"
            )
        self._fitting &= fitting
        return self._key(choice["names"], choice["positions"])

    @cached_property
    def _numbered_names(self) -> dict[float, int]:
        names = reversed(list(enumerate(self._reading.classes)))
        return {number(name): position for position, name in names if is_number(name)}

    def _key(self, by_name: int | None, by_position: int | None) -> int:
        return self._keys.setdefault((by_name, by_position), len(self._keys))


def class_named(name: str, reading: Reading) -> int | None:
    """macOS spells the accents in a file's name with other characters than an editor does."""
    wanted = normalize("NFC", name)
    names = (normalize("NFC", each) for each in reading.classes)
    return next((position for position, each in enumerate(names) if each == wanted), None)


def check_class_count(count: int, model: ModelSummary, advice: str) -> None:
    if not semantics.fits_class_count(model, count):
        raise DataError(
            f"it has {count} classes, but the model's first output has "
            f"{semantics.size(model.outputs[0])} values; {advice}"
        )


def _number_of(name: str, reading: Reading) -> int:
    if not name:
        raise DataError("its label is empty; fill it in, or remove the sample")
    if not reading.classes:
        raise DataError(
            f"its label {name!r} is a name; under `dataset:` add `classes: [...]` with the names "
            "in the order of the model's outputs"
        )
    if (position := class_named(name, reading)) is None:
        raise DataError(
            f"its label {name!r} is not in `classes` ({listing(reading.classes)}); add it"
        )
    return position
