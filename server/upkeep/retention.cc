#include "server/upkeep/retention.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/text/units.h"
#include "server/cache/results.h"
#include "server/jobs/job_table.h"
#include "server/jobs/kind/estimate_table.h"
#include "server/jobs/kind/preflight.h"
#include "server/scheduler/leases.h"
#include "server/scheduler/quarantine.h"
#include "server/scheduler/step_log.h"
#include "server/scheduler/steps.h"
#include "server/upkeep/tables.h"

namespace hexforge {
namespace {

constexpr char kLogIsGone[] = "this log was older than the server's --keep-logs, and has been deleted";

template <typename View>
bool EndedBefore(const View& view, absl::Time time) {
  return !IsLive(view.state()) && FromProto(view.end_time()) < time;
}

// Whether a cache hit could still come of it. One without files is cheap to make again, and nothing would evict it.
bool IsWorthCaching(Transaction& tx, const records::Step& step) {
  const std::optional<CachedResult> cached = FindResult(tx, step.project(), step.work().key());
  return cached && cached->step_id == step.view().id() && !cached->result.files().empty();
}

class Deleter {
 public:
  Deleter(Database& database, std::stop_token stop) : database_(database), stop_(std::move(stop)) {}

  absl::Status DeleteJobs(absl::Time before) {
    return DeleteOldest<records::Job>(
        "jobs", before, [](Transaction&, const records::Job&) { return true; },
        [](Transaction& tx, const records::Job& job) { DeleteJob(tx, job.view().id()); });
  }

  absl::Status DeleteSteps(absl::Time before) {
    return DeleteOldest<records::Step>(
        "steps", before,
        [](Transaction& tx, const records::Step& step) {
          return !IsWorthCaching(tx, step) && !IsKnownGood(tx, step.view().id());
        },
        [](Transaction& tx, const records::Step& step) {
          DeleteResult(tx, step.view().id());
          DeleteLog(tx, step.view().id());
          DeleteStep(tx, step.view().id());
        });
  }

  absl::Status DeleteLogs(absl::Time before) {
    const auto has_log = [](Transaction& tx, const records::Step& step) {
      const std::string start = ReadLog(tx, step.view().id(), 0, 200);
      return !start.empty() && !absl::EndsWith(start, absl::StrCat(kLogIsGone, "\n"));
    };
    return DeleteOldest<records::Step>("steps", before, has_log, [](Transaction& tx, const records::Step& step) {
      DeleteLog(tx, step.view().id());
      NoteInLog(tx, step.view().id(), kLogIsGone);
    });
  }

  // The lease of a step that has ended only lets its holder repeat a call.
  absl::Status DeleteLeases(absl::Time before) {
    return DeleteDue<records::Lease>(
        Pager({"leases", {"id", "record"}, 1}),
        [&](Transaction& tx, const records::Lease& lease) {
          const auto step = FindStep(tx, lease.step_id());
          return !step || EndedBefore(step->view(), before);
        },
        [](Transaction& tx, const records::Lease& lease) { DeleteLease(tx, lease.id()); });
  }

  absl::Status DeleteEvictedModels() {
    return Pager({"models", {"project", "sha256"}, 2}).ForEach(database_, [&](const Row& key) {
      if (stop_.stop_requested()) return absl::CancelledError();
      const BlobId id{key[0].bytes, key[1].bytes};
      const absl::StatusOr<bool> evicted = database_.ReadFor([&](Transaction& tx) { return !FindBlob(tx, id); });
      return evicted.value_or(false) ? database_.WriteFor([&](Transaction& tx) { ForgetModel(tx, id); })
                                     : evicted.status();
    });
  }

 private:
  template <typename Record>
  using IsDue = absl::FunctionRef<bool(Transaction&, const Record&)>;
  template <typename Record>
  using Delete = absl::FunctionRef<void(Transaction&, const Record&)>;

  // The pager gives a key and a record. Only a page with something due takes the writers' lock, and looks again.
  template <typename Record>
  absl::Status DeleteDue(Pager pager, IsDue<Record> is_due, Delete<Record> remove, const bool& far_enough = false) {
    for (bool more = true; more && !far_enough;) {
      if (stop_.stop_requested()) return absl::CancelledError();
      std::vector<Record> due;
      HF_RETURN_IF_ERROR(database_.ReadFor([&](Transaction& tx) {
        const std::vector<Row> rows = pager.Next(tx);
        more = !rows.empty();
        for (const Row& row : rows) {
          if (auto record = tx.Parse<Record>(row[1]); is_due(tx, record)) due.push_back(std::move(record));
        }
      }));
      if (due.empty()) continue;
      HF_RETURN_IF_ERROR(database_.WriteFor([&](Transaction& tx) {
        for (const Record& record : due) {
          if (is_due(tx, record)) remove(tx, record);
        }
      }));
    }
    return absl::OkStatus();
  }

  // Jobs and steps are numbered as they are created, so the first that is too young ends the search.
  template <typename Record>
  absl::Status DeleteOldest(const std::string& table, absl::Time before, IsDue<Record> is_due, Delete<Record> remove) {
    bool too_young = false;
    const auto is_old_and_due = [&](Transaction& tx, const Record& record) {
      too_young = too_young || FromProto(record.view().create_time()) >= before;
      return EndedBefore(record.view(), before) && is_due(tx, record);
    };
    return DeleteDue<Record>(Pager({table, {"seq", "record"}, 1}), is_old_and_due, remove, too_young);
  }

  Database& database_;
  const std::stop_token stop_;
};

}  // namespace

absl::StatusOr<absl::Duration> ParseRetention(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (lower == "forever") return absl::InfiniteDuration();
  absl::string_view number = lower;
  const bool in_days =
      absl::ConsumeSuffix(&number, "days") || absl::ConsumeSuffix(&number, "day") || absl::ConsumeSuffix(&number, "d");
  double count = 0;
  // Neither a bare number nor 3m is taken: days or months read as seconds or minutes would delete everything.
  if (!absl::SimpleAtod(number, &count)) {
    absl::StatusOr<absl::Duration> duration = ParseDuration(lower);
    if (duration.ok() && !absl::EndsWith(lower, "m")) return duration;
  } else if (in_days && count > 0 && count < 1e6) {
    return absl::Hours(24 * count);
  }
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a time to keep; write 90d, 12h or forever"));
}

absl::Status ApplyRetention(Database& database, const Retention& retention, const std::stop_token& stop) {
  HF_ASSIGN_OR_RETURN(const absl::Time now, database.ReadFor([](Transaction& tx) { return tx.Now(); }));
  Deleter deleter(database, stop);
  if (retention.jobs != absl::InfiniteDuration()) {
    HF_RETURN_IF_ERROR(deleter.DeleteJobs(now - retention.jobs));
    HF_RETURN_IF_ERROR(deleter.DeleteSteps(now - retention.jobs));
    HF_RETURN_IF_ERROR(deleter.DeleteLeases(now - retention.jobs));
    HF_RETURN_IF_ERROR(deleter.DeleteEvictedModels());
    HF_RETURN_IF_ERROR(database.WriteFor([&](Transaction& tx) { DeleteEstimates(tx, now - retention.jobs); }));
  }
  return retention.logs == absl::InfiniteDuration() ? absl::OkStatus() : deleter.DeleteLogs(now - retention.logs);
}

void KeepApplyingRetention(const std::stop_token& stop, Database& database, const Retention& retention) {
  const absl::Duration interval =
      std::clamp(std::min(retention.jobs, retention.logs) / 4, absl::Seconds(1), absl::Hours(6));
  do {
    const absl::Status status = ApplyRetention(database, retention, stop);
    if (!status.ok() && !absl::IsCancelled(status)) LogError("cannot delete old jobs: ", status.message());
  } while (SleepUnlessStopped(stop, interval));
}

}  // namespace hexforge
