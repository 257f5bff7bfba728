#include "server/store/group_commit.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// PostgreSQL slows every reader down while a transaction has more savepoints than this.
constexpr size_t kMostWriters = 64;
// A group takes writers for this long, or as long as a commit takes: beyond that it delays more than it saves.
constexpr absl::Duration kLeastGathering = absl::Milliseconds(4);

}  // namespace

absl::Status SharedTransaction::RunAlone(Database::Body body) {
  HF_RETURN_IF_ERROR(Begin());
  absl::Status status = Run(body);
  if (status.ok()) return Commit();
  RollBack();
  return status;
}

struct GroupCommit::Writer {
  enum class State { kWaiting, kTaken, kLeading, kDone };

  Database::Body body;
  absl::Status status;
  State state = State::kWaiting;
  absl::CondVar changed;
};

absl::Status GroupCommit::Write(SharedTransaction& own, Database::Body body) {
  using enum Writer::State;
  Writer self{.body = body};
  if (const absl::MutexLock lock(&mutex_); std::exchange(led_, true)) {
    waiting_.push_back(&self);
    const absl::Time deadline = absl::Now() + patience_;
    while (self.state == kWaiting && absl::Now() < deadline) self.changed.WaitWithDeadline(&mutex_, deadline);
    if (self.state == kWaiting) {
      std::erase(waiting_, &self);
      return absl::UnavailableError(
          absl::StrCat("database: earlier writes took more than ", absl::FormatDuration(patience_)));
    }
    while (self.state == kTaken) self.changed.Wait(&mutex_);
    if (self.state == kDone) return self.status;
  }

  Group group = {&self};
  const absl::Status shared = Lead(own, group);
  const absl::MutexLock lock(&mutex_);
  led_ = !waiting_.empty();
  if (led_) {
    waiting_.front()->state = kLeading;
    waiting_.front()->changed.Signal();
    waiting_.pop_front();
  }
  for (Writer* writer : group) {
    // Even a refusal may rest on what an earlier body wrote.
    if (!shared.ok()) writer->status = shared;
    writer->state = kDone;
    writer->changed.Signal();
  }
  return self.status;
}

absl::Status GroupCommit::Lead(SharedTransaction& transaction, Group& group) {
  HF_RETURN_IF_ERROR(transaction.Begin());
  const absl::Time closing = absl::Now() + std::max(kLeastGathering, last_commit_time_);
  absl::Status shared = transaction.Run(group[0]->body);
  while (shared.ok() && group.size() < kMostWriters && absl::Now() < closing) {
    Writer* writer = TakeNext();
    if (writer == nullptr) break;
    group.push_back(writer);
    shared = transaction.Execute("SAVEPOINT body");
    if (shared.ok()) writer->status = transaction.Run(writer->body);
    if (!writer->status.ok()) {
      // Some errors, such as a full disk, take the whole transaction with them. They say more than this one does.
      shared = transaction.Execute("ROLLBACK TO SAVEPOINT body");
      const bool is_databases = absl::IsResourceExhausted(writer->status) || absl::IsUnavailable(writer->status);
      if (!shared.ok() && is_databases) shared = writer->status;
    }
    if (shared.ok()) shared = transaction.Execute("RELEASE SAVEPOINT body");
  }
  if (!shared.ok()) {
    transaction.RollBack();
    return shared;
  }
  const absl::Time start = absl::Now();
  shared = transaction.Commit();
  last_commit_time_ = absl::Now() - start;
  return shared;
}

GroupCommit::Writer* GroupCommit::TakeNext() {
  const absl::MutexLock lock(&mutex_);
  if (waiting_.empty()) return nullptr;
  Writer* writer = waiting_.front();
  waiting_.pop_front();
  writer->state = Writer::State::kTaken;
  return writer;
}

}  // namespace hexforge
