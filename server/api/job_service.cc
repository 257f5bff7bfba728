#include "hexforge/v1/job_service.grpc.pb.h"
#include "server/api/gate.h"

namespace hexforge {
namespace {

class JobService final : public Service<v1::JobService> {
 public:
  using Service::Service;

  Status SubmitJob(ServerContext* context, const v1::SubmitJobRequest* request,
                   v1::SubmitJobResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(core_.jobs.Submit(caller.project, caller.name, *request), response->mutable_job());
    });
  }

  Status GetJob(ServerContext* context, const v1::GetJobRequest* request, v1::GetJobResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(core_.reader.Get(caller.project, request->id()), response->mutable_job());
    });
  }

  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request, v1::ListJobsResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(core_.reader.List(caller.project, *request), response);
    });
  }

  Status WatchJob(ServerContext* context, const v1::WatchJobRequest* request,
                  grpc::ServerWriter<v1::WatchJobResponse>* stream) override {
    const auto send = [&](const v1::Job& job) {
      v1::WatchJobResponse response;
      *response.mutable_job() = job;
      return stream->Write(response);
    };
    return gate_.Stream(*context, Open::kToViewers, [&](const Caller& caller) {
      return core_.reader.Watch(caller.project, request->id(), send, [&] { return gate_.Abandoned(*context); });
    });
  }

  Status CancelJob(ServerContext* context, const v1::CancelJobRequest* request,
                   v1::CancelJobResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(core_.jobs.Cancel(caller.project, request->id()), response->mutable_job());
    });
  }

  Status StreamLogs(ServerContext* context, const v1::StreamLogsRequest* request,
                    grpc::ServerWriter<v1::StreamLogsResponse>* stream) override {
    const auto send = [&](const v1::StreamLogsResponse& piece) { return stream->Write(piece); };
    return gate_.Stream(*context, Open::kToViewers, [&](const Caller& caller) {
      return core_.reader.StreamLogs(caller.project, *request, send, [&] { return gate_.Abandoned(*context); });
    });
  }
};

const ServiceRegistration<JobService> kRegistration;

}  // namespace
}  // namespace hexforge
