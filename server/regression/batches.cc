#include "server/regression/batches.h"

#include "absl/algorithm/container.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/text/units.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/request.h"
#include "server/regression/batch_update.h"
#include "server/regression/verdicts/tally.h"
#include "server/scheduler/failure.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// Whether its request id is free for another try.
bool EndedWithoutVerdict(Transaction& tx, const v1::Batch& batch) {
  if (IsLive(batch.state()) || batch.state() == v1::STATE_SUCCEEDED) return false;
  if (batch.state() == v1::STATE_CANCELLED || batch.timed_out()) return true;
  return absl::c_any_of(AllCells(tx, batch.id()), [](const records::Cell& cell) {
    return Effect(cell.view()) == v1::OUTCOME_UNMEASURED || IsInconclusive(cell.view().diagnosis());
  });
}

absl::StatusOr<v1::Batch> AnswerRepeat(const records::Batch& earlier, const std::string& request_sha256) {
  if (earlier.request_sha256() == request_sha256) return earlier.view();
  return absl::AlreadyExistsError("the request id was used for a different batch, " + earlier.view().id());
}

}  // namespace

absl::StatusOr<v1::Batch> Batches::Submit(const std::string& project, const std::string& default_submitter,
                                          const v1::SubmitBatchRequest& request) {
  return Accept(project, request.request_id(), request,
                [&] { return drafter_.FromSuite(project, default_submitter, request.suite(), request.options()); });
}

absl::StatusOr<v1::Batch> Batches::Rerun(const std::string& project, const v1::RerunBatchRequest& request) {
  return Accept(project, request.request_id(), request, [&] { return drafter_.FromFailures(project, request.id()); });
}

absl::StatusOr<v1::Batch> Batches::Accept(const std::string& project, const std::string& request_id,
                                          const google::protobuf::Message& request,
                                          absl::FunctionRef<absl::StatusOr<DraftBatch>()> make_draft) {
  HF_RETURN_IF_ERROR(Require(request_id.size() <= 128, "the request id is longer than 128 bytes"));
  HF_RETURN_IF_ERROR(CheckText("the request id", request_id));
  const std::string request_sha256 = Sha256Hex(CanonicalBytes(request));
  std::optional<records::Batch> earlier;
  bool supersedes = false;
  HF_RETURN_IF_ERROR(database_.ReadFor([&](Transaction& tx) {
    earlier = FindBatchByRequest(tx, project, request_id);
    supersedes = earlier && EndedWithoutVerdict(tx, earlier->view());
  }));
  if (earlier && !supersedes) return AnswerRepeat(*earlier, request_sha256);
  HF_ASSIGN_OR_RETURN(DraftBatch draft, make_draft());
  draft.batch.set_request_sha256(request_sha256);
  return database_.WriteFor([&](Transaction& tx) -> absl::StatusOr<v1::Batch> {
    if (const std::optional<records::Batch> holder = FindBatchByRequest(tx, project, request_id)) {
      // As for a job, one made since this call began is its answer even if cancelled.
      if (!earlier || holder->view().id() != earlier->view().id()) return AnswerRepeat(*holder, request_sha256);
      FreeBatchRequestId(tx, holder->view().id());
    }
    HF_RETURN_IF_ERROR(jobs_.CheckRoom(tx, project, draft.batch.view().counts().waiting()));
    *draft.batch.mutable_view()->mutable_create_time() = ToProto(tx.Now());
    InsertBatch(tx, draft, request_id);
    Pin(tx, project, draft.pins, BatchHolder(draft.batch.view().id()));
    SaveBatch(tx, draft.batch);
    return draft.batch.view();
  });
}

absl::StatusOr<v1::Batch> Batches::Cancel(const std::string& project, const std::string& id) {
  return database_.WriteFor([&](Transaction& tx) -> absl::StatusOr<v1::Batch> {
    HF_ASSIGN_OR_RETURN(records::Batch batch, FindBatch(tx, project, id));
    if (!IsLive(batch.view().state())) return batch.view();
    BatchUpdate update(tx, jobs_, std::move(batch));
    update.Cancel();
    return std::move(update).Finish();
  });
}

}  // namespace hexforge
