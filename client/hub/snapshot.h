// One commit of a model on a Hugging Face hub, whose files are downloaded when they are first asked for. It obeys the
// variables that Hugging Face's own client reads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hexforge {

struct HubObserver {
  std::stop_token stop;
  std::function<void(const std::string& line)> say;
  std::function<void(const std::string& name, int64_t done_bytes, int64_t size_bytes)> on_progress;
};

// NOT_FOUND if the hub has no such model or withholds it, and UNAVAILABLE if it cannot be reached. Several processes
// can share the cache.
struct HubSnapshot {
  // `model` is "owner/name", "owner/name@revision", or the address of its page; else INVALID_ARGUMENT. Without the hub,
  // it gives the commit that the revision had when it was last opened.
  static absl::StatusOr<HubSnapshot> Open(absl::string_view model, const HubObserver& observer);

  // For one of `names`. A download that is cut goes on where it was, and is checked against the hub's digest.
  // A cached file is hashed, and downloaded again if it has changed.
  absl::StatusOr<std::filesystem::path> Fetch(const std::string& name, const HubObserver& observer) const;

  // "owner/name".
  std::string repository;
  std::string commit;
  // Of the files at its top.
  std::set<std::string> names;
};

}  // namespace hexforge
