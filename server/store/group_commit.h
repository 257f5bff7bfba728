// Lets the writes that are waiting share one transaction, and so one sync.
#pragma once

#include <deque>

#include "absl/synchronization/mutex.h"
#include "server/store/database.h"

namespace hexforge {

// One transaction of a database's own. Not thread-safe.
class SharedTransaction {
 public:
  virtual ~SharedTransaction() = default;

  // Waits for the writers of other processes. After an error nothing else is called.
  virtual absl::Status Begin() = 0;
  // Gives the error of the body or of its statements, and undoes nothing.
  virtual absl::Status Run(Database::Body body) = 0;
  virtual absl::Status Execute(const std::string& sql) = 0;
  // One of these two ends it. A commit also notifies the topics of the bodies that succeeded.
  virtual absl::Status Commit() = 0;
  virtual void RollBack() = 0;

  // All of a transaction that has one body.
  absl::Status RunAlone(Database::Body body);
};

// The writer whose turn it is runs its body, then those that wait behind it, each in a savepoint, and commits them
// together. It never waits for company, so a write that is alone costs no more. Thread-safe.
class GroupCommit {
 public:
  // A write whose body has not begun after `patience` gives UNAVAILABLE.
  explicit GroupCommit(absl::Duration patience = absl::InfiniteDuration()) : patience_(patience) {}

  // As Database::Write. `body` may run on another writer's thread and in its transaction; `own` is then not used. A
  // body's failure is its own. If the shared transaction fails, every body in it gets that error.
  absl::Status Write(SharedTransaction& own, Database::Body body);

 private:
  struct Writer;
  using Group = std::vector<Writer*>;

  // Gives the transaction's error. Each writer in `group` has its body's.
  absl::Status Lead(SharedTransaction& transaction, Group& group);
  // Null if nobody waits.
  Writer* TakeNext();

  const absl::Duration patience_;
  // Only the leader uses it.
  absl::Duration last_commit_time_;
  absl::Mutex mutex_;
  bool led_ ABSL_GUARDED_BY(mutex_) = false;
  std::deque<Writer*> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hexforge
