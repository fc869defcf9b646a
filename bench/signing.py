#!/usr/bin/env python3
"""Measures what signing for AWS adds to a request, and the gateway's memory during an upload.

Usage: bench/signing.py target/release/paddock

One session's request is signed anew, and another's passes the same gateway with no credential.
Everything runs on loopback, in a scratch home folder. Needs wrk and nginx.
"""

import argparse
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from gateway import KEY, Bench, Way, free_port, nginx

SIGNED = (
    "Authorization: AWS4-HMAC-SHA256 Credential=$AWS_ACCESS_KEY_ID/20270101/us-east-1/s3/aws4_request,"
    " SignedHeaders=host;x-amz-date, Signature=0"
)
UPLOADER = """
import http.client, os, sys, time
chunks = int(sys.argv[1]) * 16
frame = lambda size: b"%x;chunk-signature=%s\\r\\n%s\\r\\n" % (size, b"0" * 64, os.urandom(size))
chunk, last = frame(1 << 16), frame(0)
started = time.monotonic()
server = http.client.HTTPConnection(os.environ["URL"].removeprefix("http://"))
server.request("PUT", "/bucket/key", [chunk] * chunks + [last], {
    "Authorization": sys.argv[2].partition(": ")[2], "Content-Length": len(chunk) * chunks + len(last),
    "x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"})
assert server.getresponse().status == 200
print(chunks * 65536 / 1e6 / (time.monotonic() - started))
"""


class Sink(BaseHTTPRequestHandler):
    """Takes an upload, and keeps none of it."""

    def do_PUT(self) -> None:
        left = int(self.headers["content-length"])
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
        self.send_response_only(200 if left == 0 and "AKIDREAL" in self.headers["authorization"] else 400)
        self.end_headers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddock", type=Path, help="a built binary")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    launcher = [str(arguments.paddock.resolve()), "exec", "--quiet", "--"]
    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    sink_url = f"http://127.0.0.1:{sink.server_port}"
    with tempfile.TemporaryDirectory(prefix="paddock-bench-", dir="/var/tmp") as folder:
        bench = Bench(Path(folder), 1)
        bench.environment |= {"AWS_ACCESS_KEY_ID": "AKIDREAL", "AWS_SECRET_ACCESS_KEY": KEY}
        bench.environment |= {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": sink_url}
        (bench.workspace / "upload.py").write_text(UPLOADER)
        keys = "your AWS keys from the environment"
        config = bench.home / ".config/paddock/config.toml"
        config.parent.mkdir(parents=True)
        config.write_text(
            f"network.allow = ['127.0.0.1:{port}']\n"
            f"keys.allow = ['use {keys}', 'call s3:PutObject on bucket with {keys}']\n"
        )

        def delay(header: str) -> float:
            load = f'wrk -t1 -c1 -d1s -s same.lua -H "x-amz-content-sha256: UNSIGNED-PAYLOAD" -H "{header}" "$URL"'
            _, milliseconds, _, failures = bench.run(Way("paddock", launcher, url), f"{url}/bucket/key", load)
            if failures:
                raise RuntimeError(f"{failures:.0f} requests failed")
            return milliseconds

        with nginx(bench.home, port, f"server {{ listen 127.0.0.1:{port}; return 200 ok; }}"):
            pairs = [(delay("Accept: */*"), delay(SIGNED)) for _ in range(arguments.rounds)]
        plain, signed = (median(column) for column in zip(*pairs, strict=True))
        print(f"one request: {plain:.3f} ms plain, {signed:.3f} ms signed, {signed - plain:.3f} ms added")
        for mebibytes in 200, 2000:
            way = Way("paddock", launcher, sink_url)
            [speed] = bench.run(way, sink_url, f'/usr/bin/python3 upload.py {mebibytes} "{SIGNED}"')
            print(f"upload of {mebibytes} MiB in signed chunks: {speed:.0f} MB/s, peak {way.peak_kib / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
