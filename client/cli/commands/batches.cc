// The commands about batches that exist: `batches`, `batch-report`, `batch-cancel`, `history` and `baselines`.

#include "absl/strings/str_format.h"
#include "client/cli/batch/batch_output.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "common/text/enum_words.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr int kLargestPage = 1000;

struct Flags {
  std::string id;
  bool wait = false;
  ReportFlags reports;
  std::string suite;
  std::string model;
  std::string soc;
  std::string precision = "default";
  int limit = 50;
  std::optional<std::string> save;
  std::optional<std::string> remove;
};

std::string When(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M", FromProto(time), absl::LocalTimeZone());
}

std::string Label(const google::protobuf::Map<std::string, std::string>& labels, const std::string& key) {
  if (!labels.contains(key)) return "";
  return key == "commit" ? labels.at(key).substr(0, 12) : labels.at(key);
}

// Joins pages until `items`, which counts a response's, reaches `limit`.
template <typename Response, typename Request>
absl::StatusOr<Response> List(const Context& context, Request request, int (Response::*items)() const, int limit) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  Response listed;
  do {
    request.set_page_size(std::min(limit - (listed.*items)(), kLargestPage));
    HF_ASSIGN_OR_RETURN(const auto page, remote->connection().template Ask<Response>(request, context.stop));
    listed.MergeFrom(page);
    listed.set_next_page_token(page.next_page_token());
    request.set_page_token(page.next_page_token());
  } while (!listed.next_page_token().empty() && (listed.*items)() < limit);
  if (!listed.next_page_token().empty() && !context.json) remote->progress().Say("there are more: raise --limit");
  return listed;
}

void AddLimit(const FlagGroup& group, Flags& flags) {
  group.Add("--limit", "N", flags.limit, "How many to list (50)").Within(1, 1'000'000);
}

void AddListFlags(const FlagGroup& group, Flags& flags) {
  group.Add("--suite", "NAME", flags.suite, "Only this suite's");
  AddLimit(group, flags);
}

Outcome ListBatches(const Context& context, const Flags& flags) {
  v1::ListBatchesRequest request;
  request.set_suite(Typed(flags.suite));
  HF_ASSIGN_OR_RETURN(const auto listed, List(context, request, &v1::ListBatchesResponse::batches_size, flags.limit));
  Rows rows = {{"ID", "SUITE", "STATE", "STARTED", "BRANCH", "COMMIT", "CELLS"}};
  for (const v1::Batch& batch : listed.batches()) {
    const auto& labels = batch.options().labels();
    rows.push_back({batch.id(), batch.suite(), Word(batch.state()), When(batch.create_time()), Label(labels, "branch"),
                    Label(labels, "commit"), batch.summary()});
  }
  return PrintResult(context, listed, [&] { return rows.size() > 1 ? FormatTable(rows) : "no batches\n"; });
}

void AddId(const FlagGroup& group, Flags& flags) {
  group.Add("ID", "", flags.id, "A batch's id: see hexforge batches").Required();
}

void AddShowFlags(const FlagGroup& group, Flags& flags) {
  AddId(group, flags);
  group.Switch("--wait", flags.wait, "Wait for its end, and exit as batch would");
  AddReportFlags(group, flags.reports);
}

Outcome ShowBatch(const Context& context, const Flags& flags) {
  HF_RETURN_IF_ERROR(PrepareReports(flags.reports));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  v1::GetBatchRequest request;
  request.set_id(Typed(flags.id));
  HF_ASSIGN_OR_RETURN(const auto found, remote->connection().Ask<v1::GetBatchResponse>(request, context.stop));
  HF_ASSIGN_OR_RETURN(const v1::Batch batch, flags.wait ? FollowBatch(context, *remote, found.batch()) : found.batch());
  HF_RETURN_IF_ERROR(WriteReports(context, *remote, batch.id(), flags.reports));
  return flags.wait ? ExitFor(batch) : Exit::kPassed;
}

Outcome CancelBatch(const Context& context, const Flags& flags) {
  v1::CancelBatchRequest request;
  request.set_id(Typed(flags.id));
  HF_ASSIGN_OR_RETURN(const auto response, Ask<v1::CancelBatchResponse>(context, request));
  const v1::Batch& batch = response.batch();
  return PrintResult(context, response, [&] {
    return absl::StrCat("batch ", Typed(batch.id()), batch.state() == v1::STATE_CANCELLED ? " " : " had already ",
                        Word(batch.state()), ". ", Typed(batch.summary()), "\n");
  });
}

void AddHistoryFlags(const FlagGroup& group, Flags& flags) {
  group.Add("SUITE", "", flags.suite, "The suite's name").Required();
  group.Add("MODEL", "", flags.model, "The model's name in it").Required();
  group.Add("--soc", "SOC", flags.soc, "The cell's SoC").Required();
  group.Add("--precision", "P", flags.precision, "The cell's precision, if the suite names any");
  AddLimit(group, flags);
}

std::vector<std::string> HistoryRow(const v1::PastCell& past) {
  const v1::Cell& cell = past.cell();
  const v1::Measurements& measured = cell.measurements();
  return {When(past.create_time()),
          past.batch_id(),
          Label(past.labels(), "commit"),
          cell.toolchain(),
          Word(cell.outcome()),
          Word(cell.verdict()),
          measured.has_sqnr_db() ? absl::StrFormat("%.1f dB", measured.sqnr_db()) : "",
          measured.has_size_bytes() ? FormatBytes(static_cast<int64_t>(measured.size_bytes())) : "",
          measured.has_latency_ms() ? absl::StrFormat("%.2f ms", measured.latency_ms()) : ""};
}

Outcome ShowHistory(const Context& context, const Flags& flags) {
  v1::ListCellHistoryRequest request;
  request.set_suite(Typed(flags.suite));
  request.set_model(Typed(flags.model));
  request.set_soc(Typed(flags.soc));
  request.set_precision(Typed(flags.precision));
  HF_ASSIGN_OR_RETURN(const auto listed,
                      List(context, request, &v1::ListCellHistoryResponse::entries_size, flags.limit));
  if (listed.entries().empty()) {
    return absl::NotFoundError(absl::StrCat("no batch of '", request.suite(), "' has a result for ", request.model(),
                                            "/", request.soc(), "/", request.precision(), "; check --precision"));
  }
  Rows rows = {{"STARTED", "BATCH", "COMMIT", "TOOLCHAIN", "OUTCOME", "VERDICT", "SQNR", "SIZE", "LATENCY"}};
  for (const v1::PastCell& past : listed.entries()) rows.push_back(HistoryRow(past));
  return PrintResult(context, listed, [&] { return FormatTable(rows); });
}

void AddBaselineFlags(const FlagGroup& group, Flags& flags) {
  group.Add("--save", "NAME", flags.save, "Give this name to the batch --from");
  group.Add("--from", "ID", flags.id, "A batch that has ended");
  group.Add("--delete", "NAME", flags.remove, "Remove the name, and let its binaries be evicted");
}

absl::Status ChangeBaseline(const Context& context, const Flags& flags) {
  if (flags.save.has_value() == flags.id.empty() || (flags.save && flags.remove)) {
    return absl::InvalidArgumentError("give --save NAME with --from ID, or --delete NAME, or neither");
  }
  if (flags.remove) {
    v1::DeleteBaselineRequest request;
    request.set_name(Typed(*flags.remove));
    return Ask<v1::DeleteBaselineResponse>(context, request).status();
  }
  if (!flags.save) return absl::OkStatus();
  v1::SaveBaselineRequest request;
  request.set_name(Typed(*flags.save));
  request.set_batch_id(Typed(flags.id));
  return Ask<v1::SaveBaselineResponse>(context, request).status();
}

Outcome ListBaselines(const Context& context, const Flags& flags) {
  HF_RETURN_IF_ERROR(ChangeBaseline(context, flags));
  HF_ASSIGN_OR_RETURN(const auto listed,
                      List(context, v1::ListBaselinesRequest(), &v1::ListBaselinesResponse::baselines_size, INT32_MAX));
  Rows rows = {{"NAME", "SUITE", "BATCH", "SAVED", "COMMIT", "CELLS", "KEEPS"}};
  for (const v1::Baseline& baseline : listed.baselines()) {
    const int lost = baseline.lost_binaries();
    rows.push_back({baseline.name(), baseline.suite(), baseline.batch_id(), When(baseline.save_time()),
                    Label(baseline.labels(), "commit"), absl::StrCat(baseline.cells()),
                    FormatBytes(baseline.pinned_bytes()) + (lost > 0 ? absl::StrCat(" (", lost, " evicted)") : "")});
  }
  return PrintResult(context, listed, [&] { return rows.size() > 1 ? FormatTable(rows) : "no baselines\n"; });
}

const Registration kBatches({.name = "batches", .summary = "List batches, newest first", .examples = {"batches"}},
                            AddListFlags, ListBatches);

const Registration kReport({.name = "batch-report",
                            .summary = "Show a batch's report, or attach to it again",
                            .examples = {"batch-report ID --wait --junit junit.xml"}},
                           AddShowFlags, ShowBatch);

const Registration kCancel({.name = "batch-cancel", .summary = "Cancel a batch", .examples = {"batch-cancel ID"}},
                           AddId, CancelBatch);

const Registration kHistory({.name = "history",
                             .summary = "List one cell's results in every batch of its suite",
                             .examples = {"history nightly resnet18 --soc SM8650 --precision 8a8w"}},
                            AddHistoryFlags, ShowHistory);

const Registration kBaselines({.name = "baselines",
                               .summary = "List, save or delete baselines",
                               .examples = {"baselines --save release-2.1 --from ID", "baselines --delete old"}},
                              AddBaselineFlags, ListBaselines);

}  // namespace
}  // namespace hexforge
