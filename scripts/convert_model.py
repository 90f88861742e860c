from pathlib import Path

from microforge.data.convert import convert_model
from microforge.data.convert.samples import ConversionData
from microforge.formats.conversion import ConversionOptions
from microforge.formats.dataset import DatasetSpec
from microforge.formats.source import Source


def main(
    destination: Path,
    download: Path | None = None,
    data_downloads: tuple[Path, ...] = (),
    *,
    source: Source,
    spec: DatasetSpec | None,
    calibration: DatasetSpec | None,
    samples: int | None,
    metric: str | None,
    options: ConversionOptions,
) -> None:
    data = ConversionData(spec, calibration, data_downloads, samples, metric)
    convert_model(source.locate(download), destination, options, data, source.file_name)
