#include "server/access/open_calls.h"

#include "absl/strings/str_cat.h"
#include "common/os/stop.h"
#include "server/access/tokens.h"

namespace hexforge {
namespace {

constexpr int kSharesOfStreams = 4;

std::string Owner(const Caller& caller) {
  return caller.role == v1::ROLE_WORKER ? "workers and farms" : absl::StrCat("the project '", caller.project, "'");
}

absl::Status TooManyStreams(int64_t most, absl::string_view whom) {
  return absl::ResourceExhaustedError(absl::StrCat("too many open streams: the server allows ", most, " for ", whom,
                                                   "; close some watches or transfers, or raise its --max-streams"));
}

}  // namespace

OpenCalls::OpenCalls(Database& database, int max_streams)
    : database_(database), max_streams_(max_streams), reviewer_([this](const std::stop_token& stop) {
        while (SleepUnlessStopped(stop, absl::Seconds(1))) RecheckTokens();
      }) {}

absl::Status OpenCalls::Add(const void* key, Call call) {
  const absl::MutexLock lock(&mutex_);
  if (call.is_stream) {
    const std::string owner = Owner(call.caller);
    if (streams_by_owner_[owner] >= max_streams_) return TooManyStreams(max_streams_, owner);
    if (streams_ / kSharesOfStreams >= max_streams_) return TooManyStreams(streams_, "all its callers");
    ++streams_by_owner_[owner];
    ++streams_;
  }
  calls_[key] = {std::move(call), absl::OkStatus()};
  return absl::OkStatus();
}

absl::Status OpenCalls::Verdict(const void* key) const {
  const absl::MutexLock lock(&mutex_);
  const auto entry = calls_.find(key);
  return entry == calls_.end() ? absl::OkStatus() : entry->second.verdict;
}

absl::Status OpenCalls::Remove(const void* key) {
  const absl::MutexLock lock(&mutex_);
  const Entry entry = std::move(calls_.extract(key).mapped());
  if (entry.call.is_stream) {
    --streams_by_owner_[Owner(entry.call.caller)];
    --streams_;
  }
  return entry.verdict;
}

void OpenCalls::RecheckTokens() {
  std::map<std::string, absl::Status> verdicts;
  {
    const absl::MutexLock lock(&mutex_);
    for (const auto& [key, entry] : calls_) {
      if (!entry.verdict.ok()) entry.call.cut();
      verdicts.try_emplace(entry.call.secret);
    }
  }
  for (auto& [secret, verdict] : verdicts) verdict = Authenticate(database_, secret).status();
  const absl::MutexLock lock(&mutex_);
  for (auto& [key, entry] : calls_) {
    // A database that does not answer ends nobody's call.
    if (absl::IsUnauthenticated(verdicts[entry.call.secret])) entry.verdict = verdicts[entry.call.secret];
  }
}

}  // namespace hexforge
