"""The stdio MCP server that an agent starts: `python -I -S relay.py SOCKET` joins its stdio to the bridge."""

import contextlib
import os
import socket
import sys
import threading

TOKEN = "CREWLET_BRIDGE_TOKEN"
_CHUNK = 65_536


def main(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as bridge:
        bridge.connect(path)
        bridge.sendall(f"{os.environ[TOKEN]}\n".encode())
        threading.Thread(target=_send, args=[bridge], daemon=True).start()
        while chunk := bridge.recv(_CHUNK):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


def _send(bridge: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := os.read(0, _CHUNK):
            bridge.sendall(chunk)
        bridge.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(sys.argv[1])
