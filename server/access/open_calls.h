// The calls under way on one server: it counts their streams, and ends those whose token has ended.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "server/access/caller.h"
#include "server/store/database.h"

namespace hexforge {

// Thread-safe. A call's key is any address that is its own while it is open.
class OpenCalls {
 public:
  struct Call {
    Caller caller;
    std::string secret;
    bool is_stream = false;
    // Breaks it off, if it does not see its verdict within a second.
    std::function<void()> cut;
  };

  // Each project may have `max_streams`, and so may the workers together. All together may have four times as many.
  OpenCalls(Database& database, int max_streams);

  // RESOURCE_EXHAUSTED for a stream past the limit.
  absl::Status Add(const void* key, Call call);
  // UNAUTHENTICATED from about a second after its token expired or was revoked, on any server.
  absl::Status Verdict(const void* key) const;
  // Gives the last verdict.
  absl::Status Remove(const void* key);

 private:
  struct Entry {
    Call call;
    absl::Status verdict;
  };

  void RecheckTokens();

  Database& database_;
  const int max_streams_;
  mutable absl::Mutex mutex_;
  std::map<const void*, Entry> calls_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int> streams_by_owner_ ABSL_GUARDED_BY(mutex_);
  int streams_ ABSL_GUARDED_BY(mutex_) = 0;
  std::jthread reviewer_;
};

}  // namespace hexforge
