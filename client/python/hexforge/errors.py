"""What the client raises, but for JobFailedError and BatchFailedError, which are beside what they hold."""

from typing import Any


class HexforgeError(Exception):
    """The base of all the others."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool pickles exceptions, and a job's or a batch's connection cannot follow them.
        state = {name: None if name in ("job", "batch") else value for name, value in vars(self).items()}
        return type(self).__new__, (type(self), *self.args), {**state, "args": self.args}


class InputError(HexforgeError, ValueError):
    """An argument, a file or a suite is not what it should be. Nothing was submitted."""


class ConfigError(InputError):
    """No server is configured, or its settings are malformed."""


class AuthError(HexforgeError):
    """The server does not know the token, or its role may not make the call."""


class NotFoundError(HexforgeError, LookupError):
    """There is no such job, batch, baseline, toolchain or target."""


class ServiceError(HexforgeError):
    """The service's fault, such as a full store."""


class UnreachableError(ServiceError, ConnectionError):
    """The server did not answer for as long as the client's patience lasted."""


class EvictedError(ServiceError):
    """The server has evicted or lost a file. Submit again to rebuild it."""


class WaitTimeoutError(HexforgeError, TimeoutError):
    """`wait` gave up. The job or the batch goes on, and can be waited for again."""


class CancelledError(HexforgeError):
    """The job or the batch was cancelled."""
