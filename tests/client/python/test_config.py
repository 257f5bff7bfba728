"""Finding the server. Nothing here dials."""

import pytest
from hexforge import ConfigError
from hexforge._config import load_config

TEXT = '# café\naddress = "lab.example:50551"\ntoken = "secret"\n'
PEM = "-----BEGIN CERTIFICATE-----\n"


def load(tmp_path, text=TEXT, given=None, **variables):
    (tmp_path / "client.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    variables = {f"HEXFORGE_{name}": str(value) for name, value in variables.items()}
    return load_config(tmp_path / "client.toml", given or {}, variables)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_works_however_it_was_saved(tmp_path, encoding, line_end):
    config = load(tmp_path, TEXT.replace("\n", line_end).encode(encoding))
    assert (config.address, config.token, config.tls) == ("lab.example:50551", "secret", False)
    assert "secret" not in repr(config)


def test_arguments_override_variables_which_override_the_file(tmp_path):
    (tmp_path / "token").write_text("from-a-file\n")
    assert load(tmp_path, SERVER=" http://other:1/ ", TOKEN="t").address == "other:1"
    assert load(tmp_path, TOKEN_FILE=tmp_path / "token").token == "from-a-file"
    assert load(tmp_path, TOKEN="variable", TOKEN_FILE=tmp_path / "token").token == "variable"
    assert load(tmp_path, given={"token": "argument"}, TOKEN="variable").token == "argument"
    assert load(tmp_path, "not TOML, and never read", SERVER="[::1]:2", TOKEN="t").address == "[::1]:2"


@pytest.mark.parametrize("other", ["other:50551", "lab.example:1", "grpcs://lab:50551"])
def test_a_files_token_is_not_given_with_another_address(tmp_path, other):
    (tmp_path / "token").write_text("secret")
    for text in TEXT, TEXT.replace('token = "secret"', 'token_file = "token"'):
        with pytest.raises(ConfigError, match=r"is for lab\.example:50551.*give HEXFORGE_TOKEN"):
            load(tmp_path, text, SERVER=other)
        with pytest.raises(ConfigError, match="give token="):
            load(tmp_path, text, given={"address": other})


def test_the_secrets_of_the_environments_server_do_not_go_to_an_arguments(tmp_path):
    (tmp_path / "a.pem").write_text(PEM)
    variables = {"SERVER": "ci:1", "TOKEN": "for-ci", "CERT_FILE": tmp_path / "a.pem", "KEY_FILE": tmp_path / "a.pem"}
    with pytest.raises(ConfigError, match="give token="):
        load(tmp_path, given={"address": "other:1"}, **variables)
    assert load(tmp_path, given={"address": "lab.example:50551"}, **variables).token == "secret"
    config = load(tmp_path, given={"address": "other:1", "token": "t"}, **variables)
    assert (config.certificate, config.key, config.tls) == (None, None, True)
    assert load(tmp_path, given={"address": "ci:1"}, **variables).token == "for-ci"


def test_naming_the_files_own_server_keeps_its_address_and_its_tls(tmp_path):
    config = load(tmp_path, 'address = "grpcs://127.0.0.1:1"\ntoken = "secret"', SERVER="http://LocalHost:1/")
    assert (config.address, config.token, config.tls) == ("127.0.0.1:1", "secret", True)


def test_the_default_file_is_the_one_that_up_writes(tmp_path):
    (tmp_path / "hexforge/data").mkdir(parents=True)
    (tmp_path / "hexforge/data/client.toml").write_text(TEXT)
    for variables in ({"XDG_DATA_HOME": str(tmp_path)}, {"HEXFORGE_HOME": str(tmp_path / "hexforge")}):
        assert load_config(None, {}, variables).token == "secret"
    with pytest.raises(ConfigError, match="no server configured: run hexforge up"):
        load_config(None, {}, {"HEXFORGE_HOME": str(tmp_path)})


def test_tls_is_turned_on_by_any_of_its_settings(tmp_path):
    (tmp_path / "ca.pem").write_text(PEM)
    config = load(tmp_path, TEXT + 'ca_file = "ca.pem"')
    assert (config.tls, config.roots) == (True, PEM.encode())
    assert load(tmp_path, TEXT + "tls = true").tls
    assert load(tmp_path, SERVER="grpcs://lab.example:50551").tls
    assert load(tmp_path, SERVER_NAME="lab").tls
    assert not load(tmp_path, TEXT + "tls = true", TLS=0).tls


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('address = "lab:1"\ntoken = secret\n', "line 2 is not valid TOML"),
        ('address = "lab:1"', "has no `token`"),
        ('address = 50551\ntoken = "secret"', "`address` must be a string"),
        ('address = "lab"\ntoken = "secret"', "is not HOST:PORT"),
        ('address = "lab:70000"\ntoken = "secret"', "is not HOST:PORT"),
        ('address = "lab:1"\ntoken = "secret too"', "no space"),
        (TEXT + 'tls = "maybe"', "true or false"),
        (TEXT + 'cert_file = "a.pem"', "both or neither"),
        (TEXT + 'ca_file = "client.toml"', "not a PEM file"),
    ],
)
def test_a_mistake_is_named_without_the_token(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load(tmp_path, text)
    assert "secret" not in str(raised.value)
