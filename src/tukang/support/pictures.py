"""Brings a picture within what providers take. Pillow scales and decodes; without it, headers are read."""

import zlib
from importlib.util import find_spec
from io import BytesIO

lazy import imagesize  # type: ignore[import-untyped]
lazy from PIL import Image, ImageOps

from tukang.errors import UsageError

MOST_IMAGES = 100
"""In one prompt or result."""
_MOST_BYTES = 3_750_000  # 5 MB as base64.
_LONGEST_SIDE, _SIDE_AMONG_MANY = 8_000, 2_000  # The second is Anthropic's limit from 21 images up.
_MOST_PIXELS = 80_000_000  # Decoding takes 4 bytes for each.
_DAMAGED = "The image is damaged or incomplete."


def fitted(data: bytes) -> bytes:
    """The same bytes if they will do. Raises UsageError if nothing will."""
    data = _without_bad_extras(data) if data.startswith(b"\x89PNG") else data
    if not find_spec("PIL"):
        _check_header(data)
        return data
    try:
        return _decoded_and_fitted(data)
    except UsageError:
        raise
    except Image.DecompressionBombError:
        raise UsageError("The image has too many pixels to be scaled.") from None
    except Exception:  # Each decoder has errors of its own.
        raise UsageError(_DAMAGED) from None


def _without_bad_extras(png: bytes) -> bytes:
    """Browsers pass over an optional chunk whose checksum is wrong, where Pillow refuses the file."""
    kept, at = bytearray(png[:8]), 8
    while chunk := png[at : at + 12 + int.from_bytes(png[at : at + 4])]:
        if not chunk[4:5].islower() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
        at += len(chunk)
    return bytes(kept)


def _check_header(data: bytes) -> None:
    try:
        sides = imagesize.get(BytesIO(data))
    except Exception:
        raise UsageError(_DAMAGED) from None
    if min(sides) < 1 or not _has_its_end(data):
        raise UsageError(_DAMAGED)
    if max(sides) > _LONGEST_SIDE or len(data) > _MOST_BYTES:
        raise UsageError(
            f"The image is over {_LONGEST_SIDE:,} pixels a side or {_MOST_BYTES / 1e6:g} MB."
            " Install tukang[images] to have it scaled."
        )


def _has_its_end(data: bytes) -> bool:
    if data.startswith(b"RIFF"):
        return len(data) >= int.from_bytes(data[4:8], "little") + 8
    return {b"\x89": b"IEND", b"\xff": b"\xff\xd9", b"G": b"\0;"}[data[:1]] in data


def _decoded_and_fitted(data: bytes) -> bytes:
    with Image.open(BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
        is_small = max(opened.size) <= _SIDE_AMONG_MANY and len(data) <= _MOST_BYTES
        opened.draft(None, (_SIDE_AMONG_MANY, _SIDE_AMONG_MANY))  # A JPEG can be decoded smaller.
        if opened.width * opened.height > _MOST_PIXELS:
            raise Image.DecompressionBombError
        opened.load()
        if is_small and opened.format != "GIF" and not getattr(opened, "is_animated", False):
            return data
        is_photo, picture = opened.format in ("JPEG", "MPO"), ImageOps.exif_transpose(opened)
    if picture.mode.startswith("I;16"):  # Converting would clip it to white.
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((_SIDE_AMONG_MANY, _SIDE_AMONG_MANY))
    if not is_photo and len(sharp := _saved(picture, "PNG")) <= _MOST_BYTES:
        return sharp
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return _saved(flat, "JPEG")  # Even noise fits, at this size and quality.


def _saved(picture: Image.Image, kind: str) -> bytes:
    picture.save(file := BytesIO(), kind, quality=85)
    return file.getvalue()
