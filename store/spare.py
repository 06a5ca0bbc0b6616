"""Disk space set aside, so that a reply which has been paid for can be committed even as the disk fills."""

import os
from pathlib import Path

from store.errors import StoreError

BYTES = 2_000_000


class Spare:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.held = False

    def hold(self) -> None:
        self.held = True
        try:
            self._path.touch(0o600)
            self._path.write_bytes(os.urandom(BYTES))  # zeros would take no room on a disk that compresses
        except OSError as error:
            self.release()
            where = f"The store in {self._path.parent} cannot grow"
            raise StoreError(f"{where}: the disk is full ({error.strerror}).") from None

    def release(self) -> None:
        if self.held:
            self.held = False
            self._path.unlink(missing_ok=True)
