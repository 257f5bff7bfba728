"""A real server with several projects, whose users and workers the tests play."""

import hashlib
import secrets
from contextlib import contextmanager

from tests.support import onnx_models
from tests.support.api import Api
from tests.support.service import Service

ONNX = "MODEL_FORMAT_ONNX"
TOOLCHAIN = {
    "name": "first",
    "fingerprint": "first build",
    "compilers": [{"format": ONNX, "precisions": ["fp16"], "backends": ["BACKEND_HTP"]}],
}


def describe(data, name="file"):
    return {"name": name, "sha256": hashlib.sha256(data).hexdigest(), "size_bytes": len(data)}


class Member:
    """Whoever has one token."""

    def __init__(self, api, token):
        self.api, self.token = api, token

    def ask(self, rpc, lease=None, **fields):
        (answer,) = self.api.call(rpc, fields, token=self.token, lease=lease)
        return answer

    def start(self, rpc, **fields):
        return self.api.start(rpc, [fields], token=self.token)

    def code(self, rpc, lease=None, **fields):
        return self.api.code(rpc, fields, token=self.token, lease=lease)

    def refusal(self, rpc, lease=None, **fields):
        error = self.api.error(rpc, fields, token=self.token, lease=lease)
        return f"{error.code().name}: {error.details()}"

    def upload(self, data, name="file", lease=None):
        file = describe(data, name)
        pieces = [{"data": data[start : start + (1 << 20)]} for start in range(0, len(data), 1 << 20)]
        first = {"sha256": file["sha256"], "size_bytes": len(data)}
        self.api.call("UploadBlob", first, *pieces, token=self.token, lease=lease)
        return file

    def download(self, sha256, lease=None):
        pieces = self.api.call("DownloadBlob", {"sha256": sha256}, token=self.token, lease=lease)
        return b"".join(piece.data for piece in pieces)

    def request(self, model, **compile_fields):
        graphs = [{"model": self.upload(model, "net.onnx")}]
        unchecked = {"no_validate": "validation" not in compile_fields}
        return {"compile": {"graphs": graphs, "socs": ["SM8650"], **unchecked, **compile_fields}}

    def submit(self, model, request_id="", **compile_fields):
        return self.ask("SubmitJob", job=self.request(model, **compile_fields), request_id=request_id).job


class Worker(Member):
    def announce(self, **fields):
        self.id = secrets.token_hex(4)
        fields = fields or {"toolchains": [TOOLCHAIN], "slots": 1, "step_memory_bytes": 4 << 30}
        self.ask("Announce", worker={"id": self.id, "name": self.id, **fields})
        return self

    def claim(self, device=""):
        answer = self.ask("ClaimStep", worker_id=self.id, device=device, lease_id=secrets.token_hex(8))
        return answer.lease if answer.HasField("lease") else None

    def finish(self, lease):
        """Gives the result's one file."""
        if lease.task.HasField("reference"):
            name, report = "golden_0_0.raw", {"reference": {"samples": 1, "outputs": [{"name": "y"}]}}
        else:
            name, report = "model_ctx.onnx", {"compile": {"partitions": 1}}
        file = self.upload(secrets.token_bytes(16), name, lease.id)
        self.ask("FinishStep", lease_id=lease.id, result={"files": [file], **report})
        return file


class Company:
    def __init__(self, service, api):
        self.service, self.api = service, api
        self.admin = Member(api, service.config["token"])

    def member(self, role, project="default", **fields):
        self.admin.ask("CreateProject", name=project)
        made = self.admin.ask("CreateToken", name=role, role=f"ROLE_{role.upper()}", project=project, **fields)
        return Member(self.api, made.secret)

    def worker(self):
        return Worker(self.api, self.admin.ask("CreateToken", name="worker", role="ROLE_WORKER").secret)

    def model(self, seed=0):
        path = self.service.folder / "net.onnx"
        signature = "(float[1, 4] x) => (float[1, 4] y)"
        return onnx_models.save(path, signature, "y = Add(x, w)", {"w": (4,)}, seed=seed).read_bytes()


@contextmanager
def running_company(folder, *flags):
    with Service(folder, server=["--lease-time", "10m", *flags], worker=None, farm=None) as service:
        api = Api(service)
        with api.channel:
            yield Company(service, api)
        service.check_alive()
