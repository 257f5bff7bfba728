#include "server/store/postgres/listener.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "common/os/status.h"
#include "common/os/stop.h"

namespace hexforge {
namespace {

absl::StatusOr<std::unique_ptr<PostgresConnection>> Connect(const std::string& url) {
  HF_ASSIGN_OR_RETURN(std::unique_ptr<PostgresConnection> connection, PostgresConnection::Open(url));
  HF_RETURN_IF_ERROR(connection->RunScript("LISTEN hexforge").status());
  return connection;
}

}  // namespace

absl::Status PostgresListener::Start() {
  HF_ASSIGN_OR_RETURN(connection_, Connect(url_));
  thread_ = std::jthread([this](const std::stop_token& stop) { Listen(stop); });
  return absl::OkStatus();
}

std::string PostgresListener::NotifyScript(const std::set<std::string>& topics) const {
  std::string script;
  for (const std::string& topic : topics) {
    absl::StrAppend(&script, "NOTIFY hexforge, '", sender_, absl::BytesToHexString(topic), "'; ");
  }
  return script;
}

void PostgresListener::Listen(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (const auto payloads = connection_->AwaitNotifications(absl::Milliseconds(100)); payloads.ok()) {
      for (const absl::string_view payload : *payloads) {
        if (absl::StartsWith(payload, sender_)) continue;
        wakeups_.Notify(absl::HexStringToBytes(absl::ClippedSubstr(payload, sender_.size())));
      }
    } else if (SleepUnlessStopped(stop, absl::Milliseconds(500))) {
      if (auto again = Connect(url_); again.ok()) {
        connection_ = *std::move(again);
        wakeups_.NotifyAll();
      }
    }
  }
}

}  // namespace hexforge
