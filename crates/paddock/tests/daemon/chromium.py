"""Drives one headless Chromium page over the DevTools pipe, with the standard library alone."""

import json
import subprocess
import time
from typing import Any

Json = Any

# The world is the sandbox. DevTools reads descriptor 3 and writes descriptor 4.
START = """exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --hide-scrollbars --user-data-dir="$0" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1"""


class Page:
    def __init__(self, profile: object = "/tmp/chromium") -> None:
        self.browser = subprocess.Popen(["sh", "-c", START, str(profile)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.sent = 0
        self.unread = b""
        self.session: dict[str, str] = {}
        # Exceptions and violations of the content policy, and every address that was asked for.
        self.errors: list[str] = []
        self.requests: list[str] = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ["Runtime", "Log", "Network"]:
            self.send(f"{domain}.enable")

    def send(self, method: str, **params: object) -> Json:
        assert self.browser.stdin
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        self.browser.stdin.write(json.dumps(message).encode() + b"\0")
        self.browser.stdin.flush()
        while (reply := self.receive()).get("id") != self.sent:
            event, about = reply.get("method"), reply.get("params", {})
            if event == "Network.requestWillBeSent":
                self.requests.append(about["request"]["url"])
            elif event == "Runtime.exceptionThrown" or about.get("entry", {}).get("source") == "security":
                self.errors.append(json.dumps(about))
        return reply.get("result", {})

    def receive(self) -> Json:
        assert self.browser.stdout
        while b"\0" not in self.unread:
            more = self.browser.stdout.raw.read(1 << 20)  # type: ignore[attr-defined]
            assert more, "Chromium has ended; is Debian's `chromium` installed?"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def run(self, script: str) -> Json:
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        return None if "exceptionDetails" in reply else reply.get("result", {}).get("value")

    def until(self, script: str) -> Json:
        deadline = time.monotonic() + 60
        while not (value := self.run(script)):
            assert time.monotonic() < deadline, (script, self.errors, self.run("document.body.innerText"))
            time.sleep(0.05)
        return value

    def shows(self, text: str) -> None:
        self.until(f"document.body.innerText.includes({json.dumps(text)})")

    def open(self, url: str) -> None:
        self.send("Page.navigate", url=url)

    def reload(self) -> None:
        self.run("window.isOld = true; location.reload()")
        self.until("!window.isOld && document.readyState == 'complete'")

    def click(self, selector: str, text: str = "") -> None:
        self.until(f"{self.element(selector, text)}.click() || true")

    @staticmethod
    def element(selector: str, text: str = "") -> str:
        """A script that finds it, unless it is busy."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return f"{found}.find(e => e.ariaBusy != 'true' && e.textContent.includes({json.dumps(text)}))"

    def mouse(self, kind: str, selector: str, text: str = "") -> None:
        box = self.until(f"{self.element(selector, text)}.getBoundingClientRect().toJSON()")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def text(self, selector: str = "body") -> str:
        return str(self.until(f"document.querySelector({json.dumps(selector)}).innerText"))

    def quit(self) -> None:
        self.session = {}
        self.send("Browser.close")
        self.browser.wait()

    def type(self, selector: str, text: str) -> None:
        self.until(f"document.querySelector({json.dumps(selector)}).select() || true")
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")
        self.send("Input.insertText", text=text)

    def press(self, key: str) -> None:
        for kind in ["keyDown", "keyUp"]:
            self.send("Input.dispatchKeyEvent", type=kind, key=key)

    def resize(self, width: int, height: int, scale: int = 1) -> None:
        self.send(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )
