"""One page in Chromium or in Firefox, behind the few actions that the report's tests need. Neither has a network."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

from databases import absent

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
#: WebDriver's codes.
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class Page:
    """`faults` collects console messages, script errors, dialogs and requests."""

    def __init__(self, folder):
        self.file, self.faults = folder / "report.html", []

    def open(self, text, width=1300, height=900):
        self.file.write_text(text, encoding="utf-8")
        self._load(self.file.as_uri(), width, height)
        return self

    def each(self, selector, expression="element.textContent"):
        return self.run(f"selector => [...document.querySelectorAll(selector)].map(element => {expression})", selector)

    def text(self, selector):
        return self.each(selector)[0]

    def click(self, selector, touch=False):
        """A real pointer, so that a hidden or covered element is not reached."""
        x, y = self.run(
            """selector => {
              const element = document.querySelector(selector);
              element.scrollIntoView({ block: "nearest", inline: "nearest" });
              const box = element.getBoundingClientRect();
              return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
            }""",
            selector,
        )
        self._point(x, y, touch)

    def fill(self, selector, text):
        self.run(
            """([selector, value]) => Object.assign(document.querySelector(selector), { value })
                .dispatchEvent(new Event("input", { bubbles: true }))""",
            [selector, text],
        )


class Chromium(Page):
    def __init__(self, folder, page):
        super().__init__(folder)
        self._page = page
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: self.faults.append(fault))
        page.on("request", lambda request: request.url == self.file.as_uri() or self.faults.append(request.url))

    def run(self, function, argument=None):
        return self._page.evaluate(function, argument)

    def press(self, key):
        self._page.keyboard.press(key)

    def pdf(self):
        return self._page.pdf(prefer_css_page_size=True)

    def _load(self, address, width, height):
        self._page.set_viewport_size({"width": width, "height": height})
        self._page.goto(address)

    def _point(self, x, y, touch):
        (self._page.touchscreen.tap if touch else self._page.mouse.click)(x, y)


class Firefox(Page):
    """Over WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, folder, socket):
        super().__init__(folder)
        self._socket = socket
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded", "browsingContext.userPromptOpened"])
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def run(self, function, argument=None):
        call = f"Promise.resolve(({function})({json.dumps(argument)})).then(value => JSON.stringify(value ?? null))"
        answer = self._call("script.evaluate", expression=call, target={"context": self._context}, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"], parse_int=float)

    def press(self, key):
        self._act("key", [{"type": move, "value": KEYS.get(key, key)} for move in ("keyDown", "keyUp")])

    def pdf(self):
        printed = self._call("browsingContext.print", context=self._context, page={"width": 21, "height": 29.7})
        return base64.b64decode(printed["data"])

    def _load(self, address, width, height):
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": height})
        self._call("browsingContext.navigate", context=self._context, url=address, wait="complete")

    def _point(self, x, y, touch):
        moves = [{"type": "pointerMove", "x": int(x), "y": int(y)}]
        moves += [{"type": move, "button": 0} for move in ("pointerDown", "pointerUp")]
        self._act("pointer", moves, parameters={"pointerType": "touch" if touch else "mouse"})

    def _act(self, kind, actions, **more):
        source = {"type": kind, "id": f"{kind} {more}", "actions": actions, **more}
        self._call("input.performActions", context=self._context, actions=[source])

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            self.faults.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def chromium(folder):
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or absent("chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield Chromium(folder, browser.new_page(has_touch=True, offline=True))


@contextmanager
def firefox(folder):
    from websockets.sync.client import connect

    path = shutil.which("firefox-esr") or absent("firefox-esr on PATH")
    (profile := folder / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", max_size=None, proxy=None, ping_interval=None) as socket:
                yield Firefox(folder, socket)
        finally:
            process.terminate()
