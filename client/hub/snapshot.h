// One commit of a model on a Hugging Face hub, whose files are downloaded when they are first asked for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/hub/http.h"
#include "client/hub/hub_settings.h"

namespace hexforge {

struct HubObserver {
  std::stop_token stop;
  std::function<void(const std::string& line)> say;
  std::function<void(const std::string& name, int64_t done_bytes, int64_t size_bytes)> on_progress;
};

// NOT_FOUND if the hub has no such model or withholds it, and UNAVAILABLE if it cannot be reached. Several processes
// can share the cache. Not thread-safe.
class HubSnapshot {
 public:
  // Without the hub, it gives the commit that the revision had when it was last opened.
  static absl::StatusOr<HubSnapshot> Open(HubSettings settings, HubName name, HubObserver observer);

  // Of the files at its top.
  const std::set<std::string>& names() const { return names_; }

  // For one of `names`. A download that is cut goes on where it was, and is checked against the hub's digest.
  // A cached file is hashed, and downloaded again if it has changed.
  absl::StatusOr<std::filesystem::path> Fetch(const std::string& name) const;

 private:
  HubSnapshot(HubSettings settings, HubName name, HubObserver observer);

  std::string FolderName() const;
  absl::StatusOr<std::string> AskForListing() const;
  absl::Status ReadListing(const std::string& json);
  absl::Status Refusal(const HttpResponse& response) const;
  absl::Status Download(const std::string& name, const std::filesystem::path& partial) const;
  absl::Status DownloadWithRetries(const std::string& name, const std::filesystem::path& partial) const;

  HubSettings settings_;
  HubName name_;
  HubObserver observer_;
  std::string commit_;
  std::set<std::string> names_;
};

}  // namespace hexforge
