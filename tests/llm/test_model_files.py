"""How `hexforge llm` finds a model's files, and what preflight refuses. The server has no worker, so nothing runs."""

import hashlib
import json
import shutil

import pytest
import torch

from tests.llm.hub_double import NAME, Hub, address
from tests.support.service import Client, Service

HUB_FILES = ["chat_template.jinja", "config.json", "generation_config.json", "model.safetensors", "tokenizer.json"]
HUB_FILES += ["tokenizer_config.json"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), worker=None, farm=None) as service:
        yield service


@pytest.fixture
def hub(tiny_llama):
    hub = Hub(tiny_llama)
    yield hub
    hub.close()


@pytest.fixture
def client(server, hub, tmp_path):
    client = Client(server.data)
    kept = {
        name: value for name, value in client.environment.items() if "HF_" not in name and "proxy" not in name.lower()
    }
    homes = {"HEXFORGE_HOME": str(tmp_path / "home"), "HF_HOME": str(tmp_path / "hf")}
    client.environment = kept | homes | {"HF_ENDPOINT": f"{hub.endpoint}/"}
    return client


@pytest.fixture
def folder(tiny_llama, tmp_path):
    return shutil.copytree(tiny_llama, tmp_path / "model")


def submit(client, model, *flags):
    """The digests of the spec's files, by name."""
    job = client.json("llm", model, "--soc", "SM8650", "--no-wait", *flags)
    assert job["state"] == "STATE_QUEUED"
    return {file["name"]: file["sha256"] for file in job["llm"]["files"]}


def refusal(client, model, *flags, status=2):
    done = client.cli("llm", model, "--soc", "SM8650", *flags, status=status)
    return done.stdout + done.stderr


def digests(folder):
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in HUB_FILES}


def test_a_hub_model_is_downloaded_once_however_it_is_named(client, hub, tiny_llama):
    hub.files |= {"consolidated.safetensors": b"a second copy", "README.md": b"", "../escape.safetensors": b""}
    for name in NAME, f"{hub.endpoint}/{NAME}/tree/main", f" {NAME}@refs/pr/1":
        assert submit(client, name) == digests(tiny_llama)
    assert sorted(path.rpartition("/")[2] for path, _, _ in hub.requests if "/resolve/" in path) == HUB_FILES


def test_a_new_commit_is_downloaded_and_the_last_serves_while_the_hub_is_away(client, hub):
    first = submit(client, NAME)
    hub.commit = "b2" * 20
    hub.files["chat_template.jinja"] += b"\n"
    second = submit(client, NAME)
    assert [name for name in first if first[name] != second[name]] == ["chat_template.jinja"]
    hub.requests.clear()
    client.environment["HF_HUB_OFFLINE"] = "1"
    assert (submit(client, NAME), hub.requests) == (second, [])
    del client.environment["HF_HUB_OFFLINE"]
    hub.close()
    assert submit(client, NAME) == second
    assert "cannot be reached" in refusal(client, "acme/other", status=3)


def test_what_hugging_faces_own_client_has_cached_is_not_downloaded(client, hub, tiny_llama, tmp_path):
    shutil.copytree(tiny_llama, tmp_path / "hf/hub/models--acme--tiny/snapshots" / hub.commit)
    assert submit(client, NAME) == digests(tiny_llama)
    assert len(hub.requests) == 1


def test_a_kept_download_with_a_flipped_bit_is_downloaded_again(client, hub, tiny_llama, tmp_path):
    submit(client, NAME)
    (kept,) = (tmp_path / "home").rglob("model.safetensors")
    sound = kept.read_bytes()
    kept.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert submit(client, NAME) == digests(tiny_llama)


def test_a_kept_download_without_a_noted_digest_is_guarded_from_its_next_use(client, hub, tiny_llama, tmp_path):
    submit(client, NAME)
    (kept,) = (tmp_path / "home").rglob("model.safetensors")
    kept.with_name("model.safetensors.sha256").unlink()
    submit(client, NAME)
    sound = kept.read_bytes()
    kept.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert submit(client, NAME) == digests(tiny_llama)


def test_weights_in_hugging_faces_cache_are_held_to_the_digest_that_names_them(client, hub, tiny_llama, tmp_path):
    cache = tmp_path / "hf/hub/models--acme--tiny"
    link = shutil.copytree(tiny_llama, cache / "snapshots" / hub.commit) / "model.safetensors"
    sound = link.read_bytes()
    (cache / "blobs").mkdir()
    blob = link.rename(cache / "blobs" / hashlib.sha256(sound).hexdigest())
    link.symlink_to(f"../../blobs/{blob.name}")
    assert submit(client, NAME) == digests(tiny_llama)
    assert not hub.asked_for("model.safetensors")
    blob.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert submit(client, NAME) == digests(tiny_llama)


def test_the_token_goes_to_the_hub_and_not_to_its_store(client, hub):
    hub.token = "hf_for_this_test"
    assert "401, Access is restricted" in (text := refusal(client, NAME)) and "HF_TOKEN" in text
    client.environment["HF_TOKEN"] = f"{hub.token}\r\n"
    submit(client, NAME)
    assert [token for _, token, _ in hub.asked_for("model.safetensors")] == [f"Bearer {hub.token}", None]


def test_a_proxy_in_the_environment_is_used(client, hub):
    # The double answers as its own proxy, and a request to a proxy has the whole address.
    client.environment |= {"http_proxy": hub.endpoint, "no_proxy": hub.store.server_address[0]}
    submit(client, NAME)
    assert hub.requests[0][0].startswith(hub.endpoint)
    assert not hub.requests[-1][0].startswith(address(hub.store))


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["cut", "cut"], [None, "bytes=1000-", "bytes=2000-"]),
        (["cut", "ignore the range"], [None, "bytes=1000-"]),
        (["corrupt"], [None, None]),
    ],
)
def test_a_download_that_goes_wrong_is_resumed_or_repeated(client, hub, tiny_llama, faults, ranges):
    hub.faults = list(faults)
    assert submit(client, NAME) == digests(tiny_llama)
    assert [asked for path, _, asked in hub.requests if path == "/model.safetensors"] == ranges


def test_weights_that_never_match_their_digest_are_not_kept(client, hub, tmp_path):
    hub.faults = ["corrupt"] * 9
    assert "digest" in refusal(client, NAME, status=3)
    assert not list((tmp_path / "home").rglob("model.safetensors*"))


def test_another_architecture_is_refused_with_the_list_before_its_weights_are_fetched(client, hub):
    hub.files["config.json"] = b'{"model_type": "mamba", "time_step_limit": [0.0, Infinity]}'
    text = refusal(client, NAME)
    assert "'mamba'" in text and "llama, smollm3, qwen2" in text
    assert not hub.asked_for(".safetensors")


@pytest.mark.parametrize(("name", "words"), [("acme/typo", "404"), ("./no/such", "no such folder"), ("", "no such")])
def test_a_name_that_is_nowhere_is_refused(client, name, words):
    assert words in refusal(client, name)


def test_a_folder_or_a_file_in_it_gives_the_same_files_and_they_go_up_once(client, folder):
    (folder / "._model.safetensors").write_text("Left by macOS")
    for name in f"{folder}/", folder / "config.json", folder / "model.safetensors":
        assert submit(client, name) == digests(folder)
    assert "uploading" not in client.cli("llm", folder, "--soc", "SM8750", "--no-wait").stderr
    assert str(folder) in client.cli("jobs", "--limit", 1).stdout


def test_sharded_weights_are_those_that_the_index_names(client, folder):
    shards = [f"model-0000{n}-of-00002.safetensors" for n in (1, 2)]
    (folder / "model.safetensors").rename(folder / "consolidated.safetensors")
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": dict(zip("ab", shards, strict=True))})
    )
    shutil.copyfile(folder / "consolidated.safetensors", folder / shards[0])
    assert f"lacks {shards[1]}" in refusal(client, folder)
    shutil.copyfile(folder / shards[0], folder / shards[1])
    assert [name for name in submit(client, folder) if name.endswith(".safetensors")] == shards


def test_metas_files_are_found_beside_the_checkpoint_or_by_their_flags(client, tmp_path):
    (meta := tmp_path / "meta").mkdir()
    torch.save({"norm.weight": torch.ones(8)}, meta / "consolidated.00.pth")
    (meta / "params.json").write_text('{"dim": 64, "n_layers": 2, "n_heads": 2, "vocab_size": 512}')
    (meta / "tokenizer.model").write_text("IQ== 0\n")
    files = submit(client, meta)
    assert list(files) == ["checkpoint.pth", "params.json", "tokenizer.model"]
    checkpoint = (meta / "consolidated.00.pth").rename(tmp_path / "tuned.pth")
    assert "--params" in refusal(client, checkpoint)
    assert "--tokenizer" in refusal(client, checkpoint, "--params", meta / "params.json")
    assert (
        submit(client, checkpoint, "--params", meta / "params.json", "--tokenizer", meta / "tokenizer.model") == files
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda weights: weights[:-1], "bytes of weights, not"),
        (lambda weights: weights[:20], "header is cut off"),
        (lambda _: b"", "not in the safetensors format"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_weights_that_are_not_whole_are_refused_in_preflight(client, folder, change, words):
    (folder / "model.safetensors").write_bytes(change((folder / "model.safetensors").read_bytes()))
    assert words in refusal(client, folder)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--prefill-len 64 --context-len 64", "bad_lengths"),
        ("--prefill-len 1", "bad_lengths"),
        ("--context-len 257", "bad_lengths"),
        ("--context-len 15", "bad_lengths"),
        ("--mode kv --prefill-len 8", "bad_lengths"),
        ("--precision 8a8w", "precision_unsupported"),
        ("--shards 2", "bad_shards"),
    ],
)
def test_what_cannot_work_is_refused_in_preflight(client, tiny_llama, flags, cause):
    job = client.json("llm", tiny_llama, "--soc", "SM8650", *flags.split(), status=2)
    assert ([problem["cause"] for problem in job["problems"]], job["steps"]) == ([cause], [])


@pytest.mark.parametrize(
    "flags", [("--mode", "fast"), ("--prompt", " "), ("--min-agreement", "190"), ("--context-len", "0")]
)
def test_a_wrong_flag_is_named_before_anything_is_downloaded(client, hub, flags):
    assert flags[0] in refusal(client, NAME, *flags)
    assert not hub.requests


def test_a_hub_that_asks_for_a_pause_gets_it_however_often(client, hub, tiny_llama):
    hub.refusals = [("/api/", {"RateLimit": '"api";r=0;t=1'}), *[(".safetensors", {"Retry-After": "1"})] * 4]
    assert submit(client, NAME) == digests(tiny_llama)
    assert not hub.refusals


def test_a_pause_that_is_too_long_to_wait_for_is_named(client, hub):
    hub.refusals = [(".safetensors", {"Retry-After": "3600"})]
    assert "429, for too many requests" in refusal(client, NAME, status=3)
