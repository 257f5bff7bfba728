"""From arguments as people write them to the fields of requests."""

import getpass
import numbers
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from hexforge._text import suggestion
from hexforge.errors import InputError
from hexforge.results import Device, Soc


def split_options(options: Mapping[str, Any], kind: type, others: Iterable[str]) -> tuple[dict[str, Any], str]:
    """Gives a job's or a batch's fields, and its request id. `others` are the call's own keywords."""
    known = kind.__annotations__
    for name in options.keys() - known:
        raise TypeError(f"unexpected keyword argument {name!r}{suggestion(name, [*known, *others])}")
    fields = dict(options)
    fields["submitter"] = fields.get("submitter") or _user_name()
    fields["labels"] = text_labels(fields.get("labels"))
    return fields, fields.pop("request_id", None) or secrets.token_hex(16)


def text_labels(labels: object) -> dict[str, str]:
    if not isinstance(labels, Mapping | None):
        raise InputError(f"labels takes a mapping, such as {{'team': 'vision'}}, not {labels!r:.100}")
    return {str(key): str(value) for key, value in (labels or {}).items()}


def soc_names(socs: str | Soc | Device | Iterable[str | Soc | Device]) -> list[str]:
    items = socs if isinstance(socs, Iterable) and not isinstance(socs, str) else [socs]
    names: dict[str, str] = {}
    for item in items:
        text = item.name if isinstance(item, Soc) else item.soc if isinstance(item, Device) else str(item)
        for name in filter(None, map(str.strip, text.split(","))):
            names.setdefault(name.lower(), name)
    if not names:
        raise InputError("socs needs a SoC, such as 'SM8650': see Client.socs()")
    return list(names.values())


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def place(on: str | Device | None) -> str | None:
    return on.serial if isinstance(on, Device) else on


def switched(choice: bool | Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The fields of a message that True asks for with its defaults."""
    return choice if isinstance(choice, Mapping) else {} if choice else None


def share(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 <= value <= 1):
        raise InputError(f"{name} takes a share from 0 to 1, such as 0.9, not {value!r:.100}")
    return value


def opts_out(validate: bool | None) -> bool:
    return validate is not None and not validate


def check_fields(
    validate: bool | None, wishes: Mapping[str, Any], *, has_inputs: bool = False
) -> dict[str, Any] | None:
    """Those of a `ValidationSpec` or a `GenerationSpec`. None for the default check, and for no check."""
    fields = {name: wish for name, wish in wishes.items() if wish is not None}
    given = [*fields, *["inputs"] * has_inputs]
    if opts_out(validate) and given:
        raise InputError(f"validate=False checks nothing, so it rules out {', '.join(given)}")
    if not validate and not given:
        return None
    return fields | {"farm_optional": not validate}


def _user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None
