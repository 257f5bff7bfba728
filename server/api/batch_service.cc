#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "hexforge/v1/batch_service.grpc.pb.h"
#include "server/api/gate.h"
#include "server/regression/baselines.h"
#include "server/regression/batch_reader.h"
#include "server/regression/batches.h"

namespace hexforge {
namespace {

constexpr int kPieceBytes = 256 << 10;

class BatchService final : public Service<v1::BatchService> {
 public:
  using Service::Service;

  Status CheckSuite(ServerContext* context, const v1::CheckSuiteRequest* request,
                    v1::CheckSuiteResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers,
                        [&](const Caller&) { return Give(batches_.Check(*request), response); });
  }

  Status PlanBatch(ServerContext* context, const v1::PlanBatchRequest* request,
                   grpc::ServerWriter<v1::PlanBatchResponse>* stream) override {
    const auto send = [&](const v1::PlanBatchResponse& piece) { return stream->Write(piece); };
    return gate_.Stream(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return batches_.Plan(caller.project, *request, send, [&] { return gate_.Abandoned(*context); });
    });
  }

  Status SubmitBatch(ServerContext* context, const v1::SubmitBatchRequest* request,
                     v1::SubmitBatchResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(batches_.Submit(caller.project, caller.name, *request), response->mutable_batch());
    });
  }

  Status GetBatch(ServerContext* context, const v1::GetBatchRequest* request, v1::GetBatchResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(reader_.Get(caller.project, request->id()), response->mutable_batch());
    });
  }

  Status ListBatches(ServerContext* context, const v1::ListBatchesRequest* request,
                     v1::ListBatchesResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers,
                        [&](const Caller& caller) { return Give(reader_.List(caller.project, *request), response); });
  }

  Status WatchBatch(ServerContext* context, const v1::WatchBatchRequest* request,
                    grpc::ServerWriter<v1::WatchBatchResponse>* stream) override {
    const auto send = [&](const v1::Batch& batch) {
      v1::WatchBatchResponse response;
      *response.mutable_batch() = batch;
      return stream->Write(response);
    };
    return gate_.Stream(*context, Open::kToViewers, [&](const Caller& caller) {
      return reader_.Watch(caller.project, request->id(), send, [&] { return gate_.Abandoned(*context); });
    });
  }

  Status ListCells(ServerContext* context, const v1::ListCellsRequest* request,
                   v1::ListCellsResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(reader_.ListCells(caller.project, *request), response);
    });
  }

  Status RenderReport(ServerContext* context, const v1::RenderReportRequest* request,
                      grpc::ServerWriter<v1::RenderReportResponse>* stream) override {
    return gate_.Stream(*context, Open::kToViewers, [&](const Caller& caller) -> absl::Status {
      HF_ASSIGN_OR_RETURN(const std::string report, reader_.Render(caller.project, *request));
      v1::RenderReportResponse piece;
      for (const absl::string_view data : absl::StrSplit(report, absl::ByLength(kPieceBytes))) {
        piece.set_data(data.data(), data.size());
        if (!stream->Write(piece)) return absl::UnavailableError("the stream was cut");
      }
      return absl::OkStatus();
    });
  }

  Status CancelBatch(ServerContext* context, const v1::CancelBatchRequest* request,
                     v1::CancelBatchResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(batches_.Cancel(caller.project, request->id()), response->mutable_batch());
    });
  }

  Status RerunBatch(ServerContext* context, const v1::RerunBatchRequest* request,
                    v1::RerunBatchResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(batches_.Rerun(caller.project, *request), response->mutable_batch());
    });
  }

  Status SaveBaseline(ServerContext* context, const v1::SaveBaselineRequest* request,
                      v1::SaveBaselineResponse* response) override {
    return gate_.Handle(*context, Open::kToSubmitters, [&](const Caller& caller) {
      return Give(baselines_.Save(caller.project, *request), response->mutable_baseline());
    });
  }

  Status ListBaselines(ServerContext* context, const v1::ListBaselinesRequest* request,
                       v1::ListBaselinesResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(baselines_.List(caller.project, *request), response);
    });
  }

  Status DeleteBaseline(ServerContext* context, const v1::DeleteBaselineRequest* request,
                        v1::DeleteBaselineResponse*) override {
    return gate_.Handle(*context, Open::kToSubmitters,
                        [&](const Caller& caller) { return baselines_.Delete(caller.project, request->name()); });
  }

  Status ListCellHistory(ServerContext* context, const v1::ListCellHistoryRequest* request,
                         v1::ListCellHistoryResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(reader_.ListHistory(caller.project, *request), response);
    });
  }

 private:
  Batches batches_{*core_.database, core_.blobs, core_.jobs, core_.socs};
  BatchReader reader_{*core_.database, core_.socs};
  Baselines baselines_{*core_.database, core_.blobs};
};

const ServiceRegistration<BatchService> kRegistration;

}  // namespace
}  // namespace hexforge
