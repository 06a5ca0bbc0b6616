"""The files attached to a brief. Each is stored once, apart from the run, which is saved often."""

import base64
import hashlib
from pathlib import Path

from engine.core.errors import Refused
from engine.tools.reading import IMAGE, LARGEST_IMAGE
from store.database import Store
from store.records import Json, Setting

LARGEST_TEXT = 1_000_000  # bytes


def read(path: Path) -> Setting:
    """Its value is {text} or {media_type, data}. The bytes tell which, since names often lie."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_IMAGE + 1)
    except OSError as error:
        raise Refused(f"Cannot attach {path}: {error.strerror}.") from None
    image = IMAGE.match(data)
    if len(data) > (most := LARGEST_IMAGE if image else LARGEST_TEXT):
        raise Refused(f"Cannot attach {path}: it is larger than {most:,} bytes.")
    id = f"attachment/{hashlib.sha256(data).hexdigest()}"
    if image:
        media_type = f"image/{image.lastgroup}"
        return Setting(id=id, value={"media_type": media_type, "data": base64.b64encode(data).decode()})
    try:
        return Setting(id=id, value={"text": data.decode("utf-8-sig")})
    except UnicodeDecodeError:
        raise Refused(
            f"Cannot attach {path}: it is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image."
        ) from None


async def content(store: Store, id: str) -> Json:
    stored = await store.get(Setting, id)
    assert stored
    return stored.value
