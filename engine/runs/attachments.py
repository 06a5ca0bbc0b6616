"""The files attached to a brief. Each is stored once, apart from the run, which is saved often."""

import asyncio
import hashlib
import os
import select
import time
from pathlib import Path

from engine.core.errors import Refused
from engine.tools import images
from store.database import Store
from store.records import Json, Setting

LARGEST_TEXT = 1_000_000  # bytes
PIPE_SECONDS = 10


async def read(path: Path) -> Setting:
    """Its value is {text} or {media_type, data}. The bytes tell which, since names often lie."""
    try:
        data = await _first_bytes(path, images.LARGEST + 1)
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


async def _first_bytes(path: Path, most: int) -> bytes:
    """It never blocks for long, so a pipe or a terminal that stalls can be given up on, or interrupted."""
    descriptor, data = os.open(path, os.O_RDONLY | os.O_NONBLOCK), b""
    deadline = time.monotonic() + PIPE_SECONDS
    try:
        while len(data) < most:
            if time.monotonic() > deadline:
                raise Refused(
                    f"Cannot attach {path}: it did not end within {PIPE_SECONDS} seconds."
                    " Save it to a file first."
                )
            if not select.select([descriptor], [], [], 0)[0]:
                await asyncio.sleep(0.01)
            elif chunk := os.read(descriptor, most - len(data)):
                data += chunk
            else:
                break
    finally:
        os.close(descriptor)
    return data


async def content(store: Store, id: str) -> Json:
    stored = await store.get(Setting, id)
    assert stored
    return stored.value
