"""Drop-in exports: an archive to a library for each SDK, with an example."""

from microforge.firmware.exports.writer import EXPORTS_FOLDER, write_exports

__all__ = ["EXPORTS_FOLDER", "write_exports"]
