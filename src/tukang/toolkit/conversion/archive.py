"""The zip file that a workbook or a Word file is."""

from typing import BinaryIO
from zipfile import ZipFile

from tukang.toolkit.conversion import UnreadableError

_MAX_UNPACKED = 500_000_000


def opened(file: BinaryIO) -> ZipFile:
    archive = ZipFile(file)
    if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED:
        raise UnreadableError(f"it unpacks to over {_MAX_UNPACKED:,} bytes")
    return archive
