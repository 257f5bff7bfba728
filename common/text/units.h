// Sizes, times and shapes, as people type and read them, and as the API holds them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"

namespace hexforge {

// "4096", "512M", "1.5 GiB", "2gb". K, M, G and T are powers of 1024, however they are spelled.
absl::StatusOr<int64_t> ParseBytes(absl::string_view text);
// "11.3 MiB".
std::string FormatBytes(int64_t bytes);

// "950", "1.23 M", "11.9 G": in powers of 1000.
std::string FormatCount(int64_t count);

// "90" (seconds), "1.5m", "1h30m", "10 min". It must be above zero, and at most a year.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

google::protobuf::Duration ToProto(absl::Duration duration);
google::protobuf::Timestamp ToProto(absl::Time time);
absl::Duration FromProto(const google::protobuf::Duration& duration);
absl::Time FromProto(const google::protobuf::Timestamp& time);

// "1x3x224x224" or "1,3,224,224", with or without brackets. Empty unless each is a whole number above 0.
std::optional<std::vector<int64_t>> ParseDims(absl::string_view text);

}  // namespace hexforge
