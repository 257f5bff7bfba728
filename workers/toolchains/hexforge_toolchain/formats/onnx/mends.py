"""Makes the changes that a repair has found."""

from typing import Any

from hexforge_toolchain.rewrites.driver import Context


def apply(model: Any, mends: dict[str, str], context: Context) -> None:
    if mends:
        raise NotImplementedError
