"""Stands between a server and PostgreSQL, and keeps the answers to some commits from it."""

import contextlib
import random
import socket
import threading
import time
from collections import Counter

SOCKET = ".s.PGSQL.5432"
# PostgreSQL never hears of the commit, makes it at once, or makes it after the server has given up.
FATES = ("lost", "made", "late")


class CommitCutter:
    def __init__(self, folder, postgres_folder, seed):
        self.target = str(postgres_folder / SOCKET)
        self.dice = random.Random(seed)
        self.share = 0
        self.cuts = Counter()
        self.listener = socket.create_server(str(folder / SOCKET), family=socket.AF_UNIX)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self.listener.accept()[0]], daemon=True).start()

    def _serve(self, server):
        with server, socket.socket(socket.AF_UNIX) as postgres, contextlib.suppress(OSError):
            postgres.connect(self.target)
            answers = threading.Thread(target=_relay, args=[postgres, server], daemon=True)
            answers.start()
            try:
                self._pass_requests(server, postgres)
            finally:
                postgres.shutdown(socket.SHUT_WR)
                answers.join()

    def _pass_requests(self, server, postgres):
        writes = False
        while request := server.recv(1 << 20):
            if b"BEGIN ISOLATION" in request:
                writes = b"READ ONLY" not in request
            if writes and request.endswith(b"COMMIT\0") and self.dice.random() < self.share:
                fate = self.dice.choice(FATES)
                self.cuts[fate] += 1
                server.shutdown(socket.SHUT_RDWR)
                time.sleep(0.2 if fate == "late" else 0)
                postgres.sendall(b"" if fate == "lost" else request)
                return
            postgres.sendall(request)


def _relay(source, sink):
    """Reads to the end even if the sink has closed, so that PostgreSQL sees no cut."""
    while answer := source.recv(1 << 20):
        with contextlib.suppress(OSError):
            sink.sendall(answer)
