"""Every RPC and every HTTP route, for every kind of caller. A new one fails here until it has its row."""

import http.client
import json
import re
from pathlib import Path

import grpc
import pytest

from tests.server.access.company import Member, describe, running_company

ADMINS = {"admin"}
WORKERS = {"worker", *ADMINS}
SUBMITTERS = {"submitter", *ADMINS}
VIEWERS = {"viewer", *SUBMITTERS}
UPLOADERS = SUBMITTERS | WORKERS
ROLES = VIEWERS | WORKERS
STRANGERS = {"nobody", "unknown", "revoked", "expired"}
ANYONE = ROLES | STRANGERS

RPCS = {
    "GetCaller": ROLES,
    "CreateToken": ADMINS,
    "ListTokens": ADMINS,
    "RevokeToken": ADMINS,
    "CreateProject": ADMINS,
    "ListProjects": ADMINS,
    "ListAdminActions": ADMINS,
    "FindMissingBlobs": UPLOADERS,
    "UploadBlob": UPLOADERS,
    "DownloadBlob": ROLES,
    "LocateBlob": ROLES,
    "AdoptBlob": UPLOADERS,
    "SubmitJob": SUBMITTERS,
    "GetJob": VIEWERS,
    "ListJobs": VIEWERS,
    "WatchJob": VIEWERS,
    "CancelJob": SUBMITTERS,
    "StreamLogs": VIEWERS,
    "CheckSuite": VIEWERS,
    "PlanBatch": SUBMITTERS,
    "SubmitBatch": SUBMITTERS,
    "GetBatch": VIEWERS,
    "ListBatches": VIEWERS,
    "WatchBatch": VIEWERS,
    "ListCells": VIEWERS,
    "RenderReport": VIEWERS,
    "CancelBatch": SUBMITTERS,
    "RerunBatch": SUBMITTERS,
    "SaveBaseline": SUBMITTERS,
    "ListBaselines": VIEWERS,
    "DeleteBaseline": SUBMITTERS,
    "ListCellHistory": VIEWERS,
    "GetViewer": VIEWERS,
    "CreateSignInLink": VIEWERS,
    "GetOverview": VIEWERS,
    "SearchSocs": VIEWERS,
    "DiagnoseLog": VIEWERS,
    "MarkLogs": VIEWERS,
    "ListDevices": ROLES,
    "UpdateDevice": ADMINS,
    "ListKits": VIEWERS,
    "ListPools": VIEWERS,
    "ListToolchains": VIEWERS,
    "SetDefaultToolchain": ADMINS,
    "ListSocs": ROLES,
    "Announce": WORKERS,
    "ClaimStep": WORKERS,
    "RenewLease": WORKERS,
    "FinishStep": WORKERS,
}

# A `*` is tried as a digest that the server lacks.
ROUTES = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /metrics": ANYONE,
    "GET /sign-in": ANYONE,
    "GET /api/session": ANYONE,
    "POST /api/session": VIEWERS,
    "DELETE /api/session": ANYONE,
    "POST /api/files": UPLOADERS,
    # A worker cannot name its lease here.
    "GET /api/files/*": VIEWERS,
    "POST /api/hexforge.v1.*": ROLES,
    "GET /*": ANYONE,
}

SECRET = "confidential"


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with running_company(tmp_path_factory.mktemp("walk")) as company:
        yield company


@pytest.fixture(scope="module")
def callers(company):
    """All of the project `outside`."""
    made = {role: company.member(role, "outside") for role in VIEWERS}
    revoked = company.member("admin", "outside")
    company.admin.ask("RevokeToken", id=revoked.ask("GetCaller").token.id)
    return made | {
        "worker": company.worker(),
        "nobody": Member(company.api, ""),
        "unknown": Member(company.api, "hxf_unknown"),
        "revoked": revoked,
        "expired": company.member("admin", "outside", lifetime={"nanos": 1000}),
    }


def expected(kind, admitted):
    return "admitted" if kind in admitted else "UNAUTHENTICATED" if kind in STRANGERS else "PERMISSION_DENIED"


def outcome(code, message):
    """Whether an empty request got past the gate."""
    wrong_request = code in ("INVALID_ARGUMENT", "NOT_FOUND", "ABORTED") or "inputs of a lease" in message
    return "admitted" if code == "OK" or wrong_request else code


def answers(member, rpc, request):
    """The code, and as text the error or the first answer."""
    stream = member.start(rpc, **request)
    try:
        return "OK", str(next(stream, ""))
    except grpc.RpcError as error:
        return error.code().name, error.details()
    finally:
        stream.cancel()


def send(company, method, path, token, body=None):
    connection = http.client.HTTPConnection(company.service.config["http_address"], timeout=120)
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    try:
        connection.request(method, path, json.dumps(body) if method == "POST" else None, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


def find_routes():
    """The rows of a table of routes, and the handlers given straight to the library, in all of the server's source."""
    source = "".join(path.read_text() for path in (Path(__file__).parents[3] / "server").rglob("*.cc"))
    rows = re.findall(r'\{"([A-Z]+)",\s+"(/.*?)",\s+Needs::', source)
    handlers = re.findall(r'\.(Get|Post|Put|Patch|Delete|Options)\(\s*R?"\(?(/.*?)"', source)
    return {f"{method.upper()} {path}" for method, path in rows + handlers}


def test_every_rpc_admits_its_roles_and_no_others(company, callers):
    rpcs = company.api.methods.keys()
    assert {"GetCaller", "ClaimStep"} <= rpcs
    assert not rpcs - RPCS.keys(), "add a row to RPCS"
    found = {(rpc, kind): outcome(*answers(caller, rpc, {})) for rpc in rpcs for kind, caller in callers.items()}
    assert found == {(rpc, kind): expected(kind, RPCS[rpc]) for rpc, kind in found}


def test_every_route_admits_its_roles_and_no_others(company, callers):
    routes = find_routes()
    assert "GET /healthz" in routes
    assert not routes - ROUTES.keys(), "add a row to ROUTES"
    words = {200: "admitted", 404: "admitted", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}
    found = {}
    for route in routes:
        method, path = route.replace("*", "0" * 64).split()
        for kind, caller in callers.items():
            status, _ = send(company, method, path, caller.token, {"token": caller.token})
            found[route, kind] = words.get(status, status)
    assert found == {(route, kind): expected(kind, ROUTES[route]) for route, kind in found}


def test_every_rpc_admits_the_same_roles_over_http(company, callers):
    found = {}
    for rpc, method in company.api.methods.items():
        path = f"/api/{method.containing_service.full_name}/{rpc}"
        if method.client_streaming or RPCS[rpc] == WORKERS:
            assert send(company, "POST", path, company.admin.token, {})[0] in (400, 404), rpc
            continue
        for kind, caller in callers.items():
            last_line = send(company, "POST", path, caller.token, {})[1].strip().splitlines()[-1]
            error = json.loads(last_line).get("error", {"code": "OK", "message": ""})
            found[rpc, kind] = outcome(error["code"], error["message"])
    assert found == {(rpc, kind): expected(kind, RPCS[rpc]) for rpc, kind in found}


def fill_project(company):
    """Gives a member of a busy project, and the ids of all that it has."""
    owner, worker = company.member("submitter", "inside"), company.worker().announce()
    model = company.model()
    request = {**owner.request(model), "labels": {"team": SECRET}, "submitter": SECRET}
    job = owner.ask("SubmitJob", job=request).job
    lease = worker.claim()
    worker.ask("RenewLease", lease_id=lease.id, log=f"{SECRET}\n".encode(), stage=SECRET)
    files = [describe(model), owner.upload(SECRET.encode())]
    paths = [{"path": "net.onnx", "kind": "PATH_KIND_MODEL", "files": [describe(model)]}]
    suite = {"text": f"name: {SECRET}\nsocs: SM8650\nmodels: net.onnx".encode(), "paths": paths}
    batch = owner.ask("SubmitBatch", suite=suite).batch
    return owner, [job.id, batch.id, lease.step_id, *(file["sha256"] for file in files)]


def test_no_rpc_shows_or_changes_another_projects_things(company, callers):
    owner, ids = fill_project(company)

    def requests(rpc):
        fields = set(company.api.methods[rpc].input_type.fields_by_name) & {"id", "batch_id", "sha256", "search"}
        return [{}, *({field: value} for field in fields for value in [*ids, SECRET])]

    def revealing(member, rpcs):
        found = set()
        for rpc in rpcs:
            for request in requests(rpc):
                code, text = answers(member, rpc, request)
                if code == "OK" and (request.keys() - {"search"} or any(word in text for word in [*ids, SECRET])):
                    found.add(rpc)
        return found

    for role in VIEWERS:
        assert revealing(callers[role], [rpc for rpc in company.api.methods if RPCS[rpc] >= SUBMITTERS]) == set()
    for route in (route for route in find_routes() if route.startswith("GET")):
        for value in ids:
            text = send(company, "GET", route.split()[1].replace("*", value), callers["viewer"].token)[1]
            assert SECRET not in text, route

    assert not owner.ask("GetJob", id=ids[0]).job.HasField("end_time")
    readers = [rpc for rpc in company.api.methods if RPCS[rpc] >= VIEWERS]
    batch_readers = {"GetBatch", "ListBatches", "WatchBatch", "ListCells", "RenderReport"}
    assert revealing(owner, readers) >= {"GetJob", "ListJobs", "WatchJob", "StreamLogs", "DownloadBlob", *batch_readers}
