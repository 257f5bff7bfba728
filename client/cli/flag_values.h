// The values of flags, as people type them. Every error is INVALID_ARGUMENT, and shows the right form.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/map.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

// Trimmed, and fit for a message's string field.
std::string Typed(absl::string_view text);

// --submitter, or else the user's name. Empty if the system knows none.
std::string Submitter(const std::string& flag);
// --request-id, or else a random one.
std::string RequestId(const std::string& flag);

// Splits at commas, and keeps the first of names that differ only in case.
std::vector<std::string> SplitSocs(const std::vector<std::string>& values);

// The shell splits `--soc A, B` into three arguments. This joins the list again, and leaves a file's name alone.
std::vector<std::string> JoinSocLists(const std::vector<std::string>& arguments);

// "NAME=VALUE", split at the first `=`. `form` is the flag with an example, such as "--label team=vision".
absl::StatusOr<std::pair<std::string, std::string>> ParsePair(absl::string_view text, absl::string_view form);
// The same for a name that a model gives, which may hold `=` itself.
absl::StatusOr<std::pair<std::string, std::string>> ParseModelsPair(absl::string_view text, absl::string_view form);

absl::Status ParseLabels(const std::vector<std::string>& values,
                         google::protobuf::Map<std::string, std::string>& labels);

// "x=1x3x224x224" or "x=1,3,224,224", with or without brackets, and perhaps ":int64".
absl::StatusOr<v1::InputShape> ParseShape(absl::string_view text);

// A finite number, which `unit` may follow.
absl::StatusOr<double> ParseNumber(absl::string_view text, absl::string_view unit, absl::string_view form);
// "30", "30.5 dB".
absl::StatusOr<double> ParseDecibels(absl::string_view text);

// "95%", "95" or "0.95", as a share from 0 to 1. A bare number up to 1 is a share already.
absl::StatusOr<double> ParseAgreement(absl::string_view text);

}  // namespace hexforge
