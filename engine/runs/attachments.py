"""The files attached to a brief. Each is stored once, apart from the run, which is saved often."""

import hashlib
from pathlib import Path

from engine.core.errors import Refused
from engine.tools import images
from store.database import Store
from store.records import Json, Setting

LARGEST_TEXT = 1_000_000  # bytes


def read(path: Path) -> Setting:
    """Its value is {text} or {media_type, data}. The bytes tell which, since names often lie."""
    try:
        with path.open("rb") as file:
            data = file.read(images.LARGEST + 1)
    except OSError as error:
        raise Refused(f"Cannot attach {path}: {error.strerror}.") from None
    image = images.media_type(data)
    if len(data) > (most := images.LARGEST if image else LARGEST_TEXT):
        raise Refused(f"Cannot attach {path}: it is larger than {most:,} bytes.")
    id = f"attachment/{hashlib.sha256(data).hexdigest()}"
    if image:
        return Setting(id=id, value=images.encoded(data))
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
