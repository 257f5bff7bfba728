"""Calling a server that may restart. Only this module knows gRPC."""

import contextlib
import logging
import math
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import grpc

from hexforge import _api
from hexforge._api import Message
from hexforge._config import Config, may_follow
from hexforge._text import printable
from hexforge.errors import (
    AuthError,
    ConfigError,
    EvictedError,
    HexforgeError,
    InputError,
    NotFoundError,
    ServiceError,
    UnreachableError,
    WaitTimeoutError,
)

log = logging.getLogger("hexforge")

_FIRST_PATIENCE_SECONDS = 2.0
_OPTIONS = {
    # A shared pool would make a new channel wait out the back-off of the one that it replaces.
    "grpc.use_local_subchannel_pool": 1,
    # Despite its name, this is how long connecting may take.
    "grpc.min_reconnect_backoff_ms": 4_000,
    "grpc.enable_retries": 0,
    # The server allows a ping every 10 s.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    # A fixed window bounds what piles up in memory while a slow disk takes a download.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 8 << 20,
    "grpc.max_receive_message_length": 256 << 20,
}
_LOOPBACK = ("localhost:", "127.", "[::1]:", "0.0.0.0:", "[::]:")


class RefusedError(InputError):
    """The server found fault with a request. `code` is the name of gRPC's status."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


_ERRORS: dict[str, type[HexforgeError]] = {
    "NOT_FOUND": NotFoundError,
    "UNAUTHENTICATED": AuthError,
    "PERMISSION_DENIED": AuthError,
    "DATA_LOSS": EvictedError,
}
_REFUSALS = ("INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "OUT_OF_RANGE", "ABORTED")


class Patience:
    """When to try again, and when to give up."""

    def __init__(self, limit: Callable[[], float], deadline: float) -> None:
        self._limit = limit
        self._deadline = deadline
        self.renew()

    def renew(self) -> None:
        """Call it on any progress."""
        self._stuck_since: float | None = None
        self._pause = 0.05

    def endure(self, error: UnreachableError) -> None:
        """Pauses before the next try, or raises."""
        now = time.monotonic()
        self._stuck_since = self._stuck_since or now
        if now + self._pause > self._deadline:
            raise WaitTimeoutError(str(error)) from None
        if now + self._pause - self._stuck_since > self._limit():
            raise error from None
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, 1.0)


class Connection:
    """Thread-safe. It dials on first use, and reads the config again whenever it has lost the server."""

    def __init__(self, load_config: Callable[[], Config], patience_seconds: float) -> None:
        self._load_config = load_config
        self._patience_seconds = patience_seconds
        self._lock = threading.Lock()
        self.config = load_config()
        self._channel: Any = None
        # It has answered before, and does not now.
        self.away = False
        self._answered = self._dropped = self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            channel, self._channel = self._channel, None
        if channel is not None:
            channel.close()

    def patience(self, *, endless: bool = False, deadline: float = math.inf) -> Patience:
        """A server that has never answered is more likely a wrong address than a restart."""

        def limit() -> float:
            if not self._answered:
                return min(_FIRST_PATIENCE_SECONDS, self._patience_seconds)
            return math.inf if endless else self._patience_seconds

        return Patience(limit, deadline)

    def ask(self, request: Message, timeout: float = 60) -> Message:
        """A unary RPC that is safe to repeat. `timeout` is for each try."""
        return self.read_all(request, timeout)[0]

    def read_all(self, request: Message, timeout: float | None = None) -> list[Message]:
        """The whole of a stream, which starts over after a cut."""
        patience = self.patience()
        while True:
            try:
                return list(self.call(request, timeout=timeout))
            except UnreachableError as error:
                patience.endure(error)

    def pages(self, request: Message, items: str) -> Iterator[Message]:
        """The field `items` of every page."""
        while True:
            page = self.ask(request)
            yield from getattr(page, items)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def follow(self, request: Message, patience: Patience) -> Iterator[Message]:
        """A stream that goes on after a cut: as it reads, the caller keeps `request` pointing at what is left."""
        while True:
            try:
                for response in self.call(request):
                    patience.renew()
                    yield response
                return
            except UnreachableError as error:
                patience.endure(error)

    def call(self, request: Message, more: Iterable[Message] = (), timeout: float | None = None) -> Iterator[Message]:
        """One try at an RPC of any kind: on the wire, each is a stream both ways."""
        method = _api.method_for(request)
        channel, config = self._connect()
        start = channel.stream_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            _api.message_class(method.output_type.name).FromString,
        )

        def requests() -> Iterator[Message]:
            yield request
            yield from more

        responses = start(requests(), timeout=timeout, metadata=[("authorization", f"Bearer {config.token}")])
        try:
            for response in responses:
                self._note_answer()
                yield response
        except grpc.RpcError as error:
            raise self._translate(error.code().name, printable(error.details() or ""), channel, config) from None
        finally:
            responses.cancel()

    def _connect(self) -> tuple[Any, Config]:
        with self._lock:
            if self._closed:
                raise InputError("the client is closed")
            if self._channel is None:
                if self._dropped:
                    # The file may be gone while the server starts again.
                    with contextlib.suppress(ConfigError):
                        if may_follow(self.config, fresh := self._load_config()):
                            self.config = fresh
                self._channel = _dial(self.config)
            return self._channel, self.config

    def _note_answer(self) -> None:
        self._answered = True
        if self.away:
            self.away = False
            log.warning("the server is back")

    def _translate(self, code: str, details: str, channel: Any, config: Config) -> HexforgeError:
        cut = code in ("UNKNOWN", "INTERNAL") and ("Stream removed" in details or "RST_STREAM" in details)
        if not cut and code not in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"):
            self._note_answer()
            if code == "UNIMPLEMENTED":
                return ServiceError(f"the server at {config.address} lacks this call: it may be older than this client")
            return RefusedError(details, code) if code in _REFUSALS else _ERRORS.get(code, ServiceError)(details)
        reason = details.partition("last error: ")[2] or details or "the call was cut off"
        if not self._answered and "refused" not in reason:
            reason += f" (this client has TLS {'on' if config.tls else 'off'})"
        error = UnreachableError(f"cannot reach the server at {config.address}: {reason}")
        if code == "DEADLINE_EXCEEDED":
            return error
        with self._lock:
            # Other threads' calls keep the old channel alive.
            if self._channel is channel:
                self._channel, self._dropped = None, True
            if self._answered and not self.away and not self._closed:
                self.away = True
                log.warning("%s; trying again", error)
        return error


def _dial(config: Config) -> Any:
    options: dict[str, int | str] = dict(_OPTIONS)
    if config.address.lower().startswith(_LOOPBACK):
        options["grpc.enable_http_proxy"] = 0
    if config.server_name:
        options["grpc.ssl_target_name_override"] = config.server_name
    target = f"dns:///{config.address}"
    if not config.tls:
        return grpc.insecure_channel(target, list(options.items()))
    credentials = grpc.ssl_channel_credentials(config.roots or _system_roots(), config.key, config.certificate)
    return grpc.secure_channel(target, credentials, list(options.items()))


def _system_roots() -> bytes | None:
    """grpcio would use its own bundle, which lacks a company's authority."""
    file = ssl.get_default_verify_paths().cafile
    return Path(file).read_bytes() if file else None
