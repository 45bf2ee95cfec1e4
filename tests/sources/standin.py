"""One loopback server that stands in for all services, and can be told to fail."""

import json
import re
import threading
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from time import monotonic
from urllib.parse import parse_qs, unquote, urlsplit

from sitekin.sources import requesting, services

SERVICES = [each for each in vars(services).values() if isinstance(each, services.Service)]


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    time: float
    sent: int = 0


@dataclass
class StandIn:
    """Serves `folder/<service's key>/...`."""

    folder: Path
    port: int = 0
    scheme: str = "http"
    most_bytes: int | None = None
    """Every answer breaks off after so many."""
    validator: str | None = "ETag"
    heeds: tuple = ("Range", "If-Range")
    requests: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)

    @property
    def environment(self):
        address = f"{self.scheme}://127.0.0.1:{self.port}"
        return {each.variable: f"{address}/{each.key}" for each in SERVICES}

    def fail(self, pattern, fault, times=1000, after=0):
        """Answers some GETs of matching paths with a status, "stall", "cut" or "portal"."""
        self.faults.append([pattern, fault, times, after])

    def fault_for(self, request):
        for rule in self.faults:
            pattern, fault, times, after = rule
            is_felt = request.method == "GET" or isinstance(fault, int)
            if is_felt and re.search(pattern, request.path):
                rule[2:] = (times, after - 1) if after else (times - 1, 0)
                if not after and times > 0:
                    return fault
        return None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        standin, address = self.server.standin, urlsplit(self.path)
        self.seen = Request(self.command, self.path, dict(self.headers), monotonic())
        standin.requests.append(self.seen)
        self.fault = standin.fault_for(self.seen)
        file = standin.folder / unquote(address.path).lstrip("/")
        if isinstance(self.fault, int):
            self.answer(self.fault, b"", {"Retry-After": "1"} if self.fault == 429 else {})
        elif self.fault == "portal":
            self.answer(200, b"<html>Please log in</html>")
        elif address.path == "/nominatim/search":
            typed = parse_qs(address.query)["q"][0]
            self.answer(200, json.dumps(json.loads(file.read_bytes()).get(typed, [])).encode())
        elif listing := re.fullmatch(r"/hugging_face/api/(.+)/tree/main/(.+)", address.path):
            self.send_tree(*listing.groups(), int(parse_qs(address.query).get("cursor", [0])[0]))
        elif address.path.startswith(("/base_map/", "/opentopomap/", "/esri/", "/swisstopo/")):
            self.answer(200, (standin.folder / "base_map/tile.png").read_bytes())
        elif "-latest." in file.name:
            self.answer(302, b"", {"Location": self.path.replace("-latest.", "-261224.")})
        elif not file.is_file():
            self.answer(404, b"")
        else:
            self.send_file(file.read_bytes())

    do_HEAD = do_GET  # noqa: N815

    def send_tree(self, repository, path, cursor):
        """The hub's list of a folder, one entry to a page."""
        root = self.server.standin.folder / "hugging_face" / repository / "resolve/main"
        entry, *later = sorted((root / unquote(path)).rglob("*"))[cursor:]
        kind = "file" if entry.is_file() else "directory"
        page = [{"type": kind, "path": entry.relative_to(root).as_posix()}]
        after = f"http://{self.headers['Host']}{urlsplit(self.path).path}?cursor={cursor + 1}"
        headers = {"Link": f'<{after}>; rel="next"'} if later else {}
        self.answer(200, json.dumps(page).encode(), headers)

    def send_file(self, body):
        standin, checksum = self.server.standin, zlib.crc32(body)
        stamps = {"ETag": f'"{checksum}"', "Last-Modified": self.date_time_string(checksum)}
        headers = {name: value for name, value in stamps.items() if name == standin.validator}
        asked = {name: self.headers[name] for name in standin.heeds if name in self.headers}
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", asked.get("Range", ""))
        if not span or asked.get("If-Range") not in (None, *headers.values()):
            return self.answer(200, body, headers)
        first, last = int(span[1]), min(int(span[2] or len(body)), len(body) - 1)
        if first > last:
            return self.answer(416, b"", {"Content-Range": f"bytes */{len(body)}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return self.answer(206, body[first : last + 1], headers)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            sent = body[: len(body) // 2] if self.fault in ("stall", "cut") else body
            sent = sent[: self.server.standin.most_bytes]
            self.seen.sent = len(sent)
            with suppress(OSError):
                self.wfile.write(sent)
            if self.fault == "stall":
                self.server.standin.closing.wait(30)

    def log_message(self, *_):
        pass


@contextmanager
def standing_in(folder, port=0, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.standin = StandIn(folder, server.server_port, "https" if tls else "http")
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.standin
        finally:
            server.standin.closing.set()
            server.shutdown()


@contextmanager
def using(folder, tmp_path, monkeypatch, tls=None):
    """Points Sitekin at a stand-in, with an empty cache and little patience."""
    monkeypatch.setenv("SITEKIN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SITEKIN_TIMEOUT_S", "1")
    monkeypatch.setattr(requesting, "FIRST_WAIT_S", 0.001)
    monkeypatch.setattr(requesting, "ATTEMPTS", 2)
    with standing_in(folder, tls=tls) as standin:
        for name, url in standin.environment.items():
            monkeypatch.setenv(name, url)
        yield standin
