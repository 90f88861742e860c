"""What a decision makes of each clip, at its own threshold or at any other."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary
from microforge.formats.samples import SampleLayout
from microforge.formats.status import CaseError, Status

_NOTHING = -1


class Listening:
    """`outputs` is the model's first. `decided` has the device's classes, where it gave any."""

    def __init__(
        self, outputs: Array, model: ModelSummary, layout: SampleLayout, decided: Array | None
    ) -> None:
        assert model.surroundings and model.surroundings.decision
        self.decision, self._layout, self._decided = model.surroundings.decision, layout, decided
        tensor, averaged = model.outputs[0], self.decision.average_over
        is_stored = outputs.dtype.kind != "f"
        self._scale = tensor.scale if is_stored else None
        self._zero_point = (tensor.zero_point or 0) if is_stored else 0
        events = self.decision.events(outputs.shape[2])
        self._events = np.array([*events.values()])
        scores = outputs.reshape(-1, outputs.shape[2])
        # For each inference, the highest sum of scores and its class.
        self._sums, self._leaders = np.full(len(scores), -np.inf), np.zeros(len(scores), int)
        least = model.surroundings.least_inferences
        for run in (each for each in layout.runs() if len(each) >= least):
            heard = scores[run.start + least - averaged : run.stop, list(events)]
            sums = sliding_window_view(heard.astype(np.float64), averaged, axis=0).sum(axis=2)
            judged = slice(run.start + least - 1, run.stop)
            self._sums[judged], self._leaders[judged] = sums.max(1), self._events[sums.argmax(1)]
        if np.isnan(self._sums).any():
            raise CaseError(
                Status.FAILED, "The model's output has NaN; check the model and the data set."
            )

    def peaks(self) -> Array:
        """Each clip's highest mean score. Any lower threshold fires."""
        means = (
            np.maximum.reduceat(self._sums, self._layout.starts[:-1]) / self.decision.average_over
        )
        return np.asarray((means - self._zero_point) * (self._scale or 1))

    def classes(self, labels: Array | None, threshold: float | None = None) -> Array:
        """The first that fires. A quiet clip is right for any label that is no event."""
        clips, fired = self._onsets(threshold)
        found = np.full(len(self._layout.samples), self.decision.no_event)
        if labels is not None:
            found = np.where(self.are_events(labels), found, labels)
        heard, first = np.unique(clips, return_index=True)
        found[heard] = fired[first]
        return found

    def firings(self, threshold: float | None = None) -> Array:
        """How often the decision turns to an event, in each clip."""
        return np.bincount(self._onsets(threshold)[0], minlength=len(self._layout.samples))

    def are_events(self, classes: Array) -> Array:
        return np.isin(classes, self._events)

    def _onsets(self, threshold: float | None) -> tuple[Array, Array]:
        """The clip and the class of each."""
        if threshold is None and self._decided is not None:
            classes = np.where(self.are_events(self._decided), self._decided, _NOTHING)
        else:
            other = {} if threshold is None else {"threshold": threshold}
            bar = self.decision.model_copy(update=other).bar(self._scale, self._zero_point)
            classes = np.where(self._sums > bar, self._leaders, _NOTHING)
        before, starts = np.roll(classes, 1), self._layout.starts
        before[starts[:-1]] = _NOTHING
        onsets = np.flatnonzero((classes != before) & (classes != _NOTHING))
        return starts.searchsorted(onsets, "right") - 1, classes[onsets]
