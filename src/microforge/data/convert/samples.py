"""The data sets of a conversion, as the float model takes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from microforge.data.convert.quantize.calibration import Inputs
from microforge.data.convert.quantize.exact import exact_run
from microforge.data.convert.surround import Surround
from microforge.data.datasets import prepare_dataset
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft
from microforge.data.draft.running import DraftRun, output_error
from microforge.formats.dataset import DatasetSpec, locate_data
from microforge.formats.model import ModelSummary
from microforge.formats.samples import DATASET_FILE, SampleLayout, by_inference, open_tensors
from microforge.results.scores.metrics import score

CALIBRATION_INFERENCES = 500
SCORED_SAMPLES = 1000
# Without labels, outputs are compared in this many inferences.
_COMPARED_INFERENCES = 100


@dataclass(frozen=True)
class ConversionData:
    dataset: DatasetSpec | None = None
    calibration: DatasetSpec | None = None
    downloads: Sequence[Path] = ()
    # How many the row covers. It changes nothing in the model.
    samples: int | None = None
    metric: str | None = None
    surround: Surround | None = None

    def seen(self, model: ModelSummary) -> ModelSummary:
        """The model as the data sets meet it."""
        return self.surround.summary(model) if self.surround else model

    def scored_outputs(self, model: ModelSummary) -> Callable[[Sequence[Array]], list[Array]]:
        """From the real outputs of an inference, to those of the `seen` model."""
        return self.surround.scored_outputs(model) if self.surround else list


class StoredSamples:
    def __init__(
        self,
        spec: DatasetSpec | None,
        data: ConversionData,
        model: ModelSummary,
        limit: int | None,
        folder: Path,
    ) -> None:
        self.folder = folder
        files = locate_data(spec, data.downloads)
        self.summary = prepare_dataset(spec, files, data.seen(model), limit, folder)
        if data.surround:
            data.surround.make_features(model, folder)
        self._open(len(model.inputs))

    def _open(self, inputs: int) -> None:
        self.layout = SampleLayout.open(self.folder)
        self._inputs = by_inference(open_tensors(self.folder, "input", inputs))

    def thin_out(self, most: int) -> None:
        """Keeps a seeded choice of the samples, since they may be sorted by class."""
        if self.summary.samples > most:
            # Unlike Generator's, RandomState's streams are frozen across NumPy's versions.
            kept = np.zeros(self.summary.samples, bool)
            kept[np.random.RandomState(0).permutation(self.summary.samples)[:most]] = True
            for file in list(self.folder.glob("*.npy")):
                rows = np.load(file, mmap_mode="r")
                is_by_sample = len(rows) == len(kept)
                rows = rows[kept if is_by_sample else kept.repeat(np.diff(self.layout.starts))]
                file.unlink()
                np.save(file, rows)
            self.summary = self.summary.model_copy(update={"samples": most})
            self.summary.write(self.folder / DATASET_FILE)
            self._open(len(self._inputs))

    def __len__(self) -> int:
        """The number of inferences."""
        return len(self.layout.inferences())

    def __iter__(self) -> Iterator[Inputs]:
        return map(self.inference, range(len(self)))

    def inference(self, index: int) -> Inputs:
        return [tensor[index] for tensor in self._inputs]

    def spread(self, most: int) -> list[Inputs]:
        """Evenly over the data set, which may be sorted by class."""
        places = np.linspace(0, len(self) - 1, min(len(self), most)).round()
        return [self.inference(int(place)) for place in places]


class ScoreExaminer:
    """Scores quantised models against the float one, on up to `SCORED_SAMPLES` of the data."""

    def __init__(self, draft: Draft, data: ConversionData, folder: Path) -> None:
        self._draft, self._model, self._data, self._folder = draft, draft.summary(), data, folder

    @cached_property
    def has_labels(self) -> bool:
        return self._float_score is not None

    def loss(self, quantized: Draft) -> float:
        if self._float_score is None:
            inferences = self._samples.spread(_COMPARED_INFERENCES)
            wanted = list(map(DraftRun(self._draft).infer, inferences))
            return output_error(exact_run(quantized, inferences, quantized.outputs), wanted)
        found = self._score(exact_run(quantized, self._samples, quantized.outputs))
        assert found is not None
        if self._metric == "mse":
            return (found - self._float_score) / (self._float_score or 1)
        return self._float_score - found

    @cached_property
    def _samples(self) -> StoredSamples:
        spec = self._data.dataset or self._data.calibration
        samples = StoredSamples(spec, self._data, self._model, None, self._folder)
        samples.thin_out(SCORED_SAMPLES)
        return samples

    @property
    def _metric(self) -> str | None:
        return self._data.metric or self._samples.summary.metric

    @cached_property
    def _float_score(self) -> float | None:
        run = DraftRun(self._draft)
        return self._score([*map(run.infer, self._samples)]) if self._metric else None

    def _score(self, outputs: Sequence[Sequence[Array]]) -> float | None:
        scored = map(self._data.scored_outputs(self._model), outputs)
        for index, values in enumerate(zip(*scored, strict=True)):
            stacked = np.reshape(values, (*self._samples.layout.shape(), -1))
            np.save(self._folder / f"output_{index}.npy", stacked)
        return score(self._metric, self._folder, self._folder, self._data.seen(self._model))
