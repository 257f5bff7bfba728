#include "common/qnn/language_models/weights.h"

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/json_walk.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/little_endian.h"
#include "common/qnn/models/zip_archive.h"

namespace hexforge {
namespace {

// These two are empty for a sound file.
std::string SafetensorsFlaw(absl::string_view bytes) {
  constexpr size_t kLengthBytes = 8;
  if (bytes.size() <= kLengthBytes || bytes[kLengthBytes] != '{') return "it is not in the safetensors format";
  const uint64_t header_bytes = LittleEndian(bytes, 0, kLengthBytes);
  bytes.remove_prefix(kLengthBytes);
  uint64_t data_bytes = 0;
  const auto extend = [&](const JsonValue& value) {
    if (uint64_t end = 0; value.PathIs({"*", "data_offsets", "*"}) && absl::SimpleAtoi(value.text, &end)) {
      data_bytes = std::max(data_bytes, end);
    }
    return value.text;
  };
  if (header_bytes > std::min<uint64_t>(bytes.size(), kMaxJsonBytes) ||
      !WalkJson(bytes.substr(0, header_bytes), extend).ok()) {
    return "its header is cut off or damaged";
  }
  const uint64_t present = bytes.size() - header_bytes;
  return present == data_bytes ? "" : absl::StrCat("it holds ", present, " bytes of weights, not ", data_bytes);
}

std::string CheckpointFlaw(absl::string_view bytes) {
  if (!ZipArchive::HasMagic(bytes)) return "it is not what torch.save writes";
  return std::string(ZipArchive::Open(bytes, kMaxModelInflatedBytes).status().message());
}

}  // namespace

std::optional<v1::Diagnosis> CheckWeights(absl::string_view name, absl::string_view bytes) {
  if (absl::StartsWith(bytes, "version https://git-lfs")) {
    return MakeDiagnosis(Cause::kBadModelFile, absl::StrCat(name, " is a Git LFS pointer, not the weights."),
                         "Run `git lfs pull` in the model's folder.");
  }
  const std::string flaw = absl::EndsWith(name, kHubWeightsSuffix) ? SafetensorsFlaw(bytes) : CheckpointFlaw(bytes);
  if (flaw.empty()) return std::nullopt;
  return MakeDiagnosis(Cause::kBadModelFile, absl::StrCat(name, " cannot be read: ", flaw, "."), "Get it anew.");
}

}  // namespace hexforge
