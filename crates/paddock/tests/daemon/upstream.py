"""A service that echoes each request, streams without end, and takes WebSockets."""

import hashlib
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self) -> None:
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(b"\x81\x05hello")
            self.rfile.read()
            return
        self.send_response(200)
        if self.path.endswith("/stream"):
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while True:
                self.wfile.write(b"5\r\ntick\n\r\n")
                time.sleep(0.05)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization", "")
        echo = {
            "path": self.path,
            "host": self.headers["Host"],
            "body": sent.decode(errors="replace"),
            "authorization": authorization,
            # The proxy scrubs the credential itself from the reply.
            "digest": hashlib.sha256(authorization.encode()).hexdigest(),
        }
        body = json.dumps(echo).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = reply


ThreadingHTTPServer(("127.0.0.1", 9000), Handler).serve_forever()
