"""Clients that curl cannot play. Usage: sockets.py listen PORT PATH TOKEN | lag | stall TEXT"""

import http.client
import json
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

TOKEN = (Path.home() / ".config/paddock/daemon.token").read_text()


def open_websocket(port: int, path: str, token: str) -> BinaryIO:
    client = socket.create_connection(("127.0.0.1", port))
    client.sendall(
        f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
    )
    stream = client.makefile("rb")
    assert b" 101 " in stream.readline()
    while stream.readline().strip():
        pass
    forged = b'{"type":"forged"}'
    client.sendall(bytes([0x81, 0x80 | len(forged), 0, 0, 0, 0]) + forged)
    return stream


def messages(stream: BinaryIO) -> Iterator[str]:
    while (head := stream.read(2)) and head[0] != 0x88:
        wide = {126: 2, 127: 8}.get(head[1])
        yield stream.read(int.from_bytes(stream.read(wide), "big") if wide else head[1]).decode()


def listen(port: str, path: str, token: str) -> None:
    stream = open_websocket(int(port), path, token)
    print("open", flush=True)
    for message in messages(stream):
        print(message, flush=True)


def lag() -> None:
    """Prints how many of 2,000 large events reach a reader that starts only after the last."""
    slow = open_websocket(3141, "/ws/live", TOKEN)
    api = http.client.HTTPConnection("127.0.0.1", 3141)
    event = json.dumps({"type": "large", "text": "x" * 30_000})
    for _ in range(2000):
        api.request("POST", "/api/ipc/events", event, {"Authorization": f"Bearer {TOKEN}"})
        reply = api.getresponse()
        assert (reply.status, reply.read()) == (202, b"")
    print(sum(1 for _ in messages(slow)))


def stall(text: str) -> None:
    """Sends the start of a request, and prints what comes back until the daemon hangs up."""
    client = socket.create_connection(("127.0.0.1", 3141))
    client.sendall(text.replace("TOKEN", TOKEN).encode())
    print(client.makefile().read())


globals()[sys.argv[1]](*sys.argv[2:])
