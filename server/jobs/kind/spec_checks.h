// Checks that several kinds of job share. Each fails with INVALID_ARGUMENT.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/job.pb.h"

namespace hexforge {

// The most SoCs, labels, shapes or layer precisions in a job.
inline constexpr int kMaxListItems = 256;

template <typename... Parts>
absl::Status Require(bool holds, const Parts&... otherwise) {
  return holds ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat(otherwise...));
}

// One printable line of at most 1024 bytes.
absl::Status CheckText(absl::string_view what, const std::string& text);
absl::Status CheckCount(absl::string_view what, size_t count, size_t limit);

// `int8` and `W8A8` are `8a8w`. Whether there is such a precision is for the toolchain to say.
std::string CleanPrecision(const std::string& typed);
// The catalogue's names, each once.
absl::Status CleanSocs(google::protobuf::RepeatedPtrField<std::string>& socs, const SocCatalogue& catalogue);
absl::Status CleanDeviceChoice(std::string& on);
absl::Status CleanValidation(v1::ValidationSpec& validation);
absl::Status CheckPictureSpec(const v1::PictureSpec& pictures);
absl::Status CleanGraph(v1::Graph& graph);

}  // namespace hexforge
