"""A double of a Hugging Face hub with one model, and of the store to which it redirects for weights."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

NAME = "acme/tiny"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, urlsplit(self.path).path
        hub.requests.append((self.path, self.headers["Authorization"], self.headers["Range"]))
        name = path.rpartition("/")[2]
        if hub.refusals and hub.refusals[0][0] in path:
            self.answer(429, headers=hub.refusals.pop(0)[1])
        elif self.server is hub.store:
            self.send_weights(hub, hub.files[name])
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.answer(401, headers={"X-Error-Message": "Access is restricted"})
        elif path in (f"/api/models/{NAME}/revision/{revision}" for revision in ("main", "refs%2Fpr%2F1")):
            siblings = [{"rfilename": name} for name in hub.files]
            self.answer(200, json.dumps({"sha": hub.commit, "siblings": siblings}).encode())
        elif path != f"/{NAME}/resolve/{hub.commit}/{name}":
            self.answer(404)
        elif name.endswith(".safetensors"):
            digest = hashlib.sha256(hub.files[name]).hexdigest()
            self.answer(302, headers={"Location": f"{address(hub.store)}/{name}", "X-Linked-ETag": f'"{digest}"'})
        else:
            self.answer(200, hub.files[name])

    def send_weights(self, hub, whole):
        fault = hub.faults.pop(0) if hub.faults else None
        start = 0 if fault == "ignore the range" else int((self.headers["Range"] or "=0-").partition("=")[2][:-1])
        body = bytes(len(whole)) if fault == "corrupt" else whole[start:]
        self.answer(206 if start else 200, body, {"ETag": f'"{"0" * 64}"'}, cut=1000 if fault == "cut" else None)

    def answer(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


def address(server):
    return "http://{}:{}".format(*server.server_address)


class Hub:
    def __init__(self, folder):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.commit = "a1" * 20
        self.token = None
        # What goes wrong with the next downloads of weights.
        self.faults = []
        # For too many requests: a part of the next path to refuse, and the headers.
        self.refusals = []
        # Each is a path, a token and a range.
        self.requests = []
        self.front, self.store = self._serve("127.0.0.1"), self._serve("127.0.0.2")
        self.endpoint = address(self.front)

    def _serve(self, host):
        server = ThreadingHTTPServer((host, 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server

    def close(self):
        for server in self.front, self.store:
            server.shutdown()
            server.server_close()

    def asked_for(self, ending):
        return [request for request in self.requests if request[0].endswith(ending)]
