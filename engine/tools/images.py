"""The images that every vendor takes."""

import base64
import re

from store.records import Json

LARGEST = 3_750_000  # bytes, which are 5 MB in base64

# A vendor refuses an image whose stated type is wrong, so the type is read from its first bytes.
_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.*\0)|(?P<webp>RIFF....WEBP)", re.S
)


def media_type(opening: bytes) -> str:
    """Of a PNG, JPEG, GIF or WebP image. Anything else gives ""."""
    found = _SIGNATURE.match(opening)
    return f"image/{found.lastgroup}" if found else ""


def encoded(image: bytes) -> Json:
    """As a record holds it."""
    return {"media_type": media_type(image), "data": base64.b64encode(image).decode()}
