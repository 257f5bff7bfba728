"""Many jobs on several servers, while servers and workers are killed at random.

`run_churn` starts this module inside the rig, and then judges the run by the database's own triggers too.
"""

import hashlib
import json
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.storage.cluster import ROOT, Cluster, resident_mib
from tests.support import onnx_models
from tests.support.service import BIN

PATIENCE_SECONDS = 300

# A row for each write that ends a job or changes an ended one, and for each result that a step publishes.
AUDIT = """
CREATE TABLE audit (what TEXT, id TEXT);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO audit VALUES (TG_TABLE_NAME, to_jsonb(NEW) ->> TG_ARGV[0]); RETURN NULL; END $$;
CREATE TRIGGER audit AFTER UPDATE ON jobs FOR EACH ROW
  WHEN (NEW.state > 2 OR OLD.state > 2) EXECUTE FUNCTION audit('id');
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON results FOR EACH ROW EXECUTE FUNCTION audit('key');
"""


class Api:
    """Each try of a call goes to a random server."""

    def __init__(self, cluster):
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 1000)]
        self.channels = [grpc.insecure_channel(cluster.address(i), options) for i in range(len(cluster.servers))]
        self.metadata = [("authorization", f"Bearer {cluster.admin_token}")]
        grpc.channel_ready_future(self.channels[0]).result(PATIENCE_SECONDS)
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(self.channels[0]))
        services = [pool.FindServiceByName(f"hexforge.v1.{name}Service") for name in ("Job", "Blob")]
        self.methods = {
            method.name: (
                f"/{service.full_name}/{method.name}",
                *map(message_factory.GetMessageClass, (method.input_type, method.output_type)),
            )
            for service in services
            for method in service.methods
        }

    def call(self, name, **fields):
        """Gives the last answer."""
        path, request, response = self.methods[name]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            stub = random.choice(self.channels).stream_stream(path, request.SerializeToString, response.FromString)
            try:
                return list(stub(iter([request(**fields)]), metadata=self.metadata, timeout=PATIENCE_SECONDS))[-1]
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)


class Jobs:
    """Each has a model of its own, so that none is a cache hit."""

    def __init__(self, api, folder):
        self.api = api
        self.weight = np.float32([1234.5])
        signature = "(float[1, 4] x) => (float[1, 4] y)"
        self.model = onnx_models.save(folder / "net.onnx", signature, "y = Add(x, w)", {"w": self.weight}).read_bytes()
        self.lock = threading.Lock()
        self.done = 0
        self.repeated_attempts = 0

    def run(self, number):
        model = self.model.replace(self.weight.tobytes(), np.float32([number]).tobytes())
        file = {"sha256": hashlib.sha256(model).hexdigest(), "size_bytes": len(model)}
        self.api.call("UploadBlob", **file, data=model)
        spec = {"graphs": [{"model": {"name": "net.onnx", **file}}], "socs": ["SM8650"], "no_validate": True}
        asked = {"compile": spec, "submitter": f"user{number % 5}"}
        job = self.api.call("SubmitJob", request_id=str(number), job=asked).job
        job = self.api.call("WatchJob", id=job.id).job
        assert job.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number[job.state].name == "STATE_SUCCEEDED", (
            job
        )
        assert self.api.call("DownloadBlob", sha256=job.targets[0].artifacts[0].sha256).data == b"compiled " + model
        with self.lock:
            self.done += 1
            self.repeated_attempts += sum(step.attempts - 1 for step in job.steps)


def drive(folder, jobs, workers, jobs_between_kills, seed):
    """Server 0 and worker 0 are spared, so that their memory can be followed from the first job to the last."""
    dice = random.Random(seed)
    figures = {"servers_killed": 0, "workers_killed": 0, "server_mib": [], "worker_mib": []}
    with Cluster(folder, 3, workers, dice) as cluster:
        load = Jobs(Api(cluster), folder)
        start = time.monotonic()
        clients = ThreadPoolExecutor(workers * 3 // 2)
        try:
            runs = [clients.submit(load.run, number) for number in range(jobs)]
            ended = 0
            while ended < jobs:
                time.sleep(0.1)
                cluster.check_alive()
                while ended < jobs and runs[ended].done():
                    runs[ended].result()
                    ended += 1
                while len(figures["server_mib"]) < 10 * load.done // jobs:
                    figures["server_mib"].append(round(resident_mib(cluster.servers[0]), 1))
                    figures["worker_mib"].append(round(resident_mib(cluster.workers[0]), 1))
                    print(f"{load.done} jobs after {time.monotonic() - start:.0f} s", file=sys.stderr)
                kills = figures["servers_killed"] + figures["workers_killed"]
                if kills < load.done // jobs_between_kills and kills % 4 == 0:
                    cluster.replace_server(dice.randrange(1, 3))
                    figures["servers_killed"] += 1
                elif kills < load.done // jobs_between_kills:
                    cluster.replace_worker(dice.randrange(1, workers))
                    figures["workers_killed"] += 1
        finally:
            clients.shutdown(wait=False, cancel_futures=True)
            for channel in load.api.channels:
                channel.close()
    return figures | {"seconds": round(time.monotonic() - start), "repeated_attempts": load.repeated_attempts}


def run_churn(rig, postgres, seaweed, folder, *, jobs, workers, jobs_between_kills, seed):
    """Fails if a job is lost, made twice or finished twice. Gives the run's figures."""
    database = postgres.create()
    environment = os.environ | seaweed.environment | {"HEXFORGE_DATABASE": database, "HEXFORGE_BLOBS": seaweed.create()}

    def run(*command):
        command = [*rig.prefix, *map(str, command)]
        result = subprocess.run(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        assert result.returncode == 0, result.stdout
        return result.stdout

    # This makes the schema, which the triggers need.
    run(BIN / "hexforge-server", "check")
    postgres.sql(database, AUDIT)
    figures = json.loads(run(sys.executable, "-m", __name__, folder, jobs, workers, jobs_between_kills, seed))
    assert postgres.sql(database, "SELECT COUNT(*) FROM jobs") == [str(jobs)]
    writes = postgres.sql(database, "SELECT what, COUNT(*), COUNT(DISTINCT id) FROM audit GROUP BY what ORDER BY what")
    assert writes == [f"jobs|{jobs}|{jobs}", f"results|{jobs}|{jobs}"]
    assert f"read {2 * jobs} sound blobs" in run(BIN / "hexforge-server", "check")
    return figures


if __name__ == "__main__":
    print(json.dumps(drive(Path(sys.argv[1]), *map(int, sys.argv[2:]))))
