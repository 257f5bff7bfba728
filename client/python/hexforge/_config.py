"""Finding the server, by the command line's rules."""

import codecs
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hexforge.errors import ConfigError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_VARIABLES = {
    "address": "HEXFORGE_SERVER",
    "token": "HEXFORGE_TOKEN",
    "token_file": "HEXFORGE_TOKEN_FILE",
    "tls": "HEXFORGE_TLS",
    "ca_file": "HEXFORGE_CA_FILE",
    "cert_file": "HEXFORGE_CERT_FILE",
    "key_file": "HEXFORGE_KEY_FILE",
    "server_name": "HEXFORGE_SERVER_NAME",
}
_SECRETS = ("token", "token_file", "cert_file", "key_file")
_MAX_FILE_BYTES = 1 << 20
_YES = ("1", "true", "yes")


@dataclass(frozen=True)
class Config:
    # HOST:PORT.
    address: str
    token: str = field(repr=False)
    tls: bool = False
    # These three are PEM.
    roots: bytes | None = field(default=None, repr=False)
    certificate: bytes | None = field(default=None, repr=False)
    key: bytes | None = field(default=None, repr=False)
    server_name: str = ""
    # The token is the config file's.
    token_is_saved: bool = False


def load_config(
    file: str | os.PathLike[str] | None, given: Mapping[str, object], variables: Mapping[str, str]
) -> Config:
    """`given`, under the file's keys, overrides the environment, which overrides the file.

    A token or a certificate that stands beside an address is given only with that address.
    """
    settings = _override(_present({key: variables.get(name) for key, name in _VARIABLES.items()}), _present(given))
    if "address" in settings and _has_token(settings):
        return _check(settings)
    path = Path(os.path.expanduser(file or variables.get("HEXFORGE_CONFIG", "").strip() or _default_file(variables)))
    token_source = "token=" if given.get("address") else "HEXFORGE_TOKEN"
    if not os.path.exists(path):
        cure = "run hexforge up, or set HEXFORGE_SERVER and HEXFORGE_TOKEN"
        if "address" in settings:
            cure = f"the address needs a token too ({token_source})"
        elif _has_token(settings):
            cure = "the token needs an address too (HEXFORGE_SERVER)"
        raise ConfigError(f"no server configured: {cure} (there is no {path})")
    saved = _parse(path)
    if _name_two_servers(saved, settings):
        raise ConfigError(
            f"{path} is for {_split(saved['address'])[0]}, and its token goes nowhere else: "
            f"give {token_source} for {_split(settings['address'])[0]}"
        )
    own_token = not _has_token(settings)
    settings = _override(saved, settings)
    if "address" not in settings or not _has_token(settings):
        raise ConfigError(f"{path} has no `{'token' if 'address' in settings else 'address'}`")
    return replace(_check(settings), token_is_saved=own_token)


def may_follow(old: Config, fresh: Config) -> bool:
    """A token that is not the file's own was given for the old server, so it follows only to another port there."""
    return fresh.token_is_saved or fresh.address.rpartition(":")[0] == old.address.rpartition(":")[0]


def _present(settings: Mapping[str, object]) -> dict[str, str]:
    texts = {key: str(value).strip() for key, value in settings.items() if value is not None}
    return {key: text for key, text in texts.items() if text}


def _has_token(settings: Mapping[str, str]) -> bool:
    return "token" in settings or "token_file" in settings


def _split(address: str) -> tuple[str, bool]:
    """HOST:PORT, and whether its scheme asks for TLS."""
    parts = re.fullmatch(r"(?:(https?|grpcs?)://)?([!-.0-~]+:([0-9]{1,5}))/?", address)
    if not parts or not 0 < int(parts[3]) < 65536:
        raise ConfigError(f"the server's address, {address!r:.100}, is not HOST:PORT, such as localhost:50551")
    return parts[2], parts[1] in ("https", "grpcs")


def _name_two_servers(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    addresses = [re.sub(r"^\w+://|/$", "", part["address"]).lower() for part in (first, second) if "address" in part]
    return len({re.sub("^localhost:", "127.0.0.1:", address) for address in addresses}) == 2


def _override(weak: dict[str, str], strong: dict[str, str]) -> dict[str, str]:
    if _name_two_servers(weak, strong):
        tls = {"tls": "true"} if "cert_file" in weak else {}
        weak = {key: value for key, value in weak.items() if key not in _SECRETS} | tls
    elif "address" in weak and "address" in strong:
        # The spelling that the secrets were saved with is dialled, with TLS if either asks for it.
        (address, secure), (_, asked) = _split(weak["address"]), _split(strong["address"])
        strong = strong | {"address": f"grpcs://{address}" if secure or asked else address}
    if _has_token(strong):
        weak = {key: value for key, value in weak.items() if key not in ("token", "token_file")}
    return weak | strong


def _default_file(variables: Mapping[str, str]) -> Path:
    shared = Path(variables.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(variables.get("HEXFORGE_HOME") or shared / "hexforge", "data", "client.toml")


def _read(path: str | Path) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_FILE_BYTES:
        raise ConfigError(f"{path} is larger than 1 MiB")
    return data


def _read_text(path: str | Path) -> str:
    data = _read(path)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub("\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig", "replace"))


def _parse(path: Path) -> dict[str, str]:
    try:
        table: dict[str, Any] = tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        # The parser's own words may quote the token.
        line = re.search(r"at (line \d+)", str(error))
        where = line[1] if line else "the last line"
        raise ConfigError(f'{path}: {where} is not valid TOML: give each key once, as key = "value"') from None
    for key in _VARIABLES.keys() & table.keys() - {"tls"}:
        if not isinstance(table[key], str):
            raise ConfigError(f"{path}: `{key}` must be a string in quotes")
    settings = _present({key: table.get(key) for key in _VARIABLES})
    files = {key: path.parent / os.path.expanduser(value) for key, value in settings.items() if key.endswith("_file")}
    return settings | _present(files)


def _check(settings: Mapping[str, str]) -> Config:
    address, secure = _split(settings["address"])
    token = settings.get("token") or _read_text(settings["token_file"]).strip()
    if not re.fullmatch("[!-~]{1,4096}", token):
        raise ConfigError("the token must be 1 to 4096 ASCII characters, with no space: copy it again")
    tls = settings.get("tls", "false").lower()
    if tls not in (*_YES, "0", "false", "no"):
        raise ConfigError(f"`tls` (HEXFORGE_TLS) must be true or false, not {settings['tls']!r:.100}")
    if ("cert_file" in settings) != ("key_file" in settings):
        raise ConfigError("`cert_file` and `key_file` go together: give both or neither")
    roots, certificate, key = (_read_pem(settings.get(name)) for name in ("ca_file", "cert_file", "key_file"))
    name = settings.get("server_name", "")
    secure = secure or tls in _YES or bool(roots or certificate or name)
    return Config(address, token, secure, roots, certificate, key, name)


def _read_pem(path: str | None) -> bytes | None:
    if path is None:
        return None
    text = _read_text(path)
    if "-----BEGIN " not in text:
        raise ConfigError(f"{path} is not a PEM file: it has no line that starts with -----BEGIN")
    return text.encode()
