// Wake-ups between the servers that share a database.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <thread>

#include "common/os/digest.h"
#include "server/store/postgres/connection.h"
#include "server/store/wakeups.h"

namespace hexforge {

// Passes on what other servers notify. When it has had to connect again, it wakes everyone. Thread-safe.
class PostgresListener {
 public:
  PostgresListener(std::string url, Wakeups& wakeups) : url_(std::move(url)), wakeups_(wakeups) {}

  // Call it once. It listens by the time that it returns.
  absl::Status Start();

  // The statements that tell the other servers' listeners of these topics, once their transaction commits.
  std::string NotifyScript(const std::set<std::string>& topics) const;

 private:
  void Listen(const std::stop_token& stop);

  const std::string url_;
  // Starts each payload.
  const std::string sender_ = RandomHex(8);
  Wakeups& wakeups_;
  std::unique_ptr<PostgresConnection> connection_;
  std::jthread thread_;
};

}  // namespace hexforge
