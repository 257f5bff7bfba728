// The client of the service's rows. It prints a JSON list of seconds, and fails on any answer but the expected one.
//
//   load_client bare COUNT ADDRESS                 64 clients make COUNT calls to bare_grpc in all: their time
//   load_client cached COUNT CONFIG JOB.json       the same, submitting a job that is cached
//   load_client starts COUNT CONFIG JOB.json WORK  submits a job uncached: each time until a lease loop executes it
//   load_client claims COUNT CONFIG                claims a queued step, and hands it back: each claim's time
//   load_client lists COUNT CONFIG REQUEST.json... lists 50 jobs for each request: each round's time

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/connection/at_once.h"
#include "client/connection/jobs.h"
#include "client/lease/held_lease.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/text/json.h"
#include "hexforge/v1/fleet_service.pb.h"
#include "hexforge/v1/job_service.grpc.pb.h"

namespace hexforge {
namespace {

using Times = std::vector<absl::Duration>;
using Call = absl::FunctionRef<absl::Status(v1::JobService::Stub&, grpc::ClientContext&)>;

constexpr size_t kClients = 64;

absl::Status FromGrpc(const grpc::Status& status) {
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.error_message());
}

template <typename Message>
absl::StatusOr<Message> ReadMessage(const std::string& file) {
  HF_ASSIGN_OR_RETURN(const std::string json, ReadFile(file));
  Message message;
  HF_RETURN_IF_ERROR(FromJson(json, message));
  return message;
}

// Each client has a thread and a connection, and makes its next call when it has the answer to the last.
absl::StatusOr<Times> CallAtOnce(int count, const std::string& address, Call call) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  std::vector<std::unique_ptr<v1::JobService::Stub>> stubs;
  while (stubs.size() < kClients) {
    stubs.push_back(
        v1::JobService::NewStub(grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments)));
    grpc::ClientContext connecting;
    HF_RETURN_IF_ERROR(call(*stubs.back(), connecting));
  }
  std::atomic<int> left = count;
  const absl::Time start = absl::Now();
  HF_RETURN_IF_ERROR(RunAtOnce(kClients, kClients, [&](size_t client) {
    while (left-- > 0) {
      grpc::ClientContext context;
      HF_RETURN_IF_ERROR(call(*stubs[client], context));
    }
    return absl::OkStatus();
  }));
  return Times{absl::Now() - start};
}

absl::StatusOr<Times> CallBare(int count, const std::string& address) {
  return CallAtOnce(count, address, [](v1::JobService::Stub& stub, grpc::ClientContext& context) {
    v1::GetJobResponse response;
    return FromGrpc(stub.GetJob(&context, v1::GetJobRequest(), &response));
  });
}

absl::StatusOr<Times> SubmitCached(int count, const ClientConfig& config, const v1::Job& job) {
  return CallAtOnce(count, config.address, [&](v1::JobService::Stub& stub, grpc::ClientContext& context) {
    context.AddMetadata("authorization", "Bearer " + config.token);
    v1::SubmitJobRequest request;
    *request.mutable_job() = job;
    request.set_request_id(RandomHex(16));
    v1::SubmitJobResponse response;
    HF_RETURN_IF_ERROR(FromGrpc(stub.SubmitJob(&context, request, &response)));
    const bool hit = response.job().state() == v1::STATE_SUCCEEDED && response.job().targets(0).cache_hit();
    return hit ? absl::OkStatus() : absl::InternalError("the job was not in the cache");
  });
}

// It offers the toolchains that the server knows.
absl::StatusOr<v1::Worker> StandInWorker(Connection& connection) {
  HF_ASSIGN_OR_RETURN(const auto known, connection.Ask<v1::ListToolchainsResponse>(v1::ListToolchainsRequest(), {}));
  v1::Worker worker;
  worker.set_id(RandomHex(16));
  worker.set_name("stand-in");
  worker.set_slots(1);
  worker.set_step_memory_bytes(int64_t{4} << 30);
  *worker.mutable_toolchains() = known.toolchains();
  return worker;
}

absl::StatusOr<Times> TimeStarts(int count, const ClientConfig& config, v1::Job job, const std::string& work) {
  Connection connection(OpenChannel(config), {});
  HF_ASSIGN_OR_RETURN(const v1::Worker worker, StandInWorker(connection));
  HF_ASSIGN_OR_RETURN(const auto loop, LeaseLoop::Create({.server = config, .worker = worker, .work_folder = work}));
  std::atomic<int64_t> started_nanos = 0;
  const Executor execute = [&](const Attempt&) {
    // A job has further steps that wait for no other, and for this one slot.
    int64_t unset = 0;
    started_nanos.compare_exchange_strong(unset, absl::GetCurrentTimeNanos());
    v1::TaskResult result;
    result.mutable_failure()->set_fault(v1::FAULT_MODEL);
    result.mutable_failure()->set_summary("The benchmark compiles nothing.");
    return result;
  };
  const std::jthread slot([&](const std::stop_token& stop) { loop->Serve("", execute, stop).IgnoreError(); });
  job.set_no_cache(true);
  job.mutable_timeout()->set_seconds(60);
  Times times;
  // The first also waits for the worker to announce itself, and to download the inputs.
  for (int i = -1; i < count; ++i) {
    const absl::Time start = absl::Now();
    HF_ASSIGN_OR_RETURN(const v1::Job accepted, SubmitJob(connection, job, ""));
    HF_RETURN_IF_ERROR(WatchJob(connection, accepted.id(), [](const v1::Job&) { return absl::OkStatus(); }).status());
    const absl::Duration took = absl::FromUnixNanos(started_nanos.exchange(0)) - start;
    if (took < absl::ZeroDuration()) return absl::InternalError("the job ended without a step");
    if (i >= 0) times.push_back(took);
    // So that the worker waits again, and all is idle. Were it late, that would count against the service.
    absl::SleepFor(absl::Milliseconds(5));
  }
  return times;
}

absl::StatusOr<v1::AnnounceRequest> Announce(Connection& connection) {
  v1::AnnounceRequest request;
  HF_ASSIGN_OR_RETURN(*request.mutable_worker(), StandInWorker(connection));
  HF_RETURN_IF_ERROR(connection.Ask<v1::AnnounceResponse>(request, {}).status());
  return request;
}

absl::StatusOr<Times> TimeClaims(int count, const ClientConfig& config) {
  Connection connection(OpenChannel(config), {});
  HF_ASSIGN_OR_RETURN(const v1::AnnounceRequest announced, Announce(connection));
  Times times;
  while (std::ssize(times) < count) {
    v1::ClaimStepRequest request;
    request.set_worker_id(announced.worker().id());
    request.set_lease_id(RandomHex(16));
    const absl::Time start = absl::Now();
    HF_ASSIGN_OR_RETURN(const auto claim, connection.Ask<v1::ClaimStepResponse>(request, {}));
    times.push_back(absl::Now() - start);
    if (!claim.has_lease()) return absl::InternalError("no step was queued");
    ReleaseLease(connection, request.lease_id());
  }
  return times;
}

absl::StatusOr<Times> TimeLists(int count, const ClientConfig& config, absl::Span<const std::string> files) {
  std::vector<v1::ListJobsRequest> requests;
  for (const std::string& file : files) {
    HF_ASSIGN_OR_RETURN(requests.emplace_back(), ReadMessage<v1::ListJobsRequest>(file));
  }
  Connection connection(OpenChannel(config), {});
  // Only with a worker does a waiting job say how many are ahead of it.
  HF_RETURN_IF_ERROR(Announce(connection).status());
  Times times;
  while (std::ssize(times) < count) {
    const absl::Time start = absl::Now();
    for (const v1::ListJobsRequest& request : requests) {
      HF_ASSIGN_OR_RETURN(const auto page, connection.Ask<v1::ListJobsResponse>(request, {}));
      if (page.jobs_size() != 50) return absl::InternalError(absl::StrCat("a page has ", page.jobs_size(), " jobs"));
    }
    times.push_back(absl::Now() - start);
  }
  return times;
}

absl::StatusOr<Times> Measure(const std::vector<std::string>& words) {
  const absl::Status usage = absl::InvalidArgumentError("wrong arguments: see tests/bench/load_client/main.cc");
  int count = 0;
  if (words.size() < 3 || !absl::SimpleAtoi(words[1], &count)) return usage;
  const std::string& mode = words[0];
  if (mode == "bare") return CallBare(count, words[2]);
  HF_ASSIGN_OR_RETURN(const ClientConfig config, ReadClientConfig(words[2]));
  if (mode == "claims") return TimeClaims(count, config);
  if (words.size() < 4) return usage;
  if (mode == "lists") return TimeLists(count, config, absl::MakeSpan(words).subspan(3));
  HF_ASSIGN_OR_RETURN(const v1::Job job, ReadMessage<v1::Job>(words[3]));
  if (mode == "cached") return SubmitCached(count, config, job);
  return mode == "starts" && words.size() == 5 ? TimeStarts(count, config, job, words[4]) : usage;
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  hexforge::InitLog("load_client");
  const absl::StatusOr<hexforge::Times> times = hexforge::Measure({argv + 1, argv + argc});
  if (!times.ok()) {
    std::cerr << times.status().message() << "\n";
    return 1;
  }
  const auto seconds = [](std::string* out, absl::Duration time) { absl::StrAppend(out, absl::ToDoubleSeconds(time)); };
  std::cout << "[" << absl::StrJoin(*times, ", ", seconds) << "]\n";
  return 0;
}
