import shutil
from pathlib import Path

from microforge.compiler.importer import import_model
from microforge.data.reference.interpreters import why_no_tflite_micro
from microforge.formats.model import TFLITE_FILE, model_file
from microforge.formats.source import Source


def warm_up() -> None:
    """Imports tflite-micro, where there is one."""
    why_no_tflite_micro()


def main(
    destination: Path,
    download: Path | None = None,
    converted: Path | None = None,
    point: Path | None = None,
    *,
    source: Source,
    custom_ops: dict[str, Path],
) -> None:
    tflite = model_file(source, download, converted or point)
    import_model(
        tflite,
        destination,
        custom_ops,
        f"{source.file_name}, once converted," if converted else None,
    )
    # The reference must run the very bytes that were imported.
    shutil.copyfile(tflite, destination / TFLITE_FILE)
