// Debian has Android's own reader only as a private library of aapt, which the packages could not depend on.
#include "client/cli/app/android_manifest.h"

#include <vector>

#include "common/qnn/models/little_endian.h"

namespace hexforge {
namespace {

constexpr uint64_t kStrings = 0x1, kDocument = 0x3, kElement = 0x102, kEndOfElement = 0x103, kAttributeIds = 0x180;
constexpr uint64_t kName = 0x01010003, kMinSdk = 0x0101020c, kTargetSdk = 0x01010270, kExtracts = 0x010104ea;
constexpr uint64_t kFirstInteger = 0x10, kBoolean = 0x12;
constexpr uint64_t kChunkHeaderBytes = 8, kAttributeBytes = 20, kLongestString = 256;

class Reader {
 public:
  absl::StatusOr<AndroidManifest> Read(absl::string_view bytes) && {
    const absl::Status damaged = absl::InvalidArgumentError("its AndroidManifest.xml is damaged, or is not compiled");
    if (LittleEndian(bytes, 0, 2) != kDocument) return damaged;
    for (bytes = absl::ClippedSubstr(bytes, LittleEndian(bytes, 2, 2)); !bytes.empty();) {
      const uint64_t size = LittleEndian(bytes, 4, 4);
      if (size < kChunkHeaderBytes || size > bytes.size()) return damaged;
      ReadChunk(bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
    if (!has_root_) return damaged;
    return std::move(manifest_);
  }

 private:
  void ReadChunk(absl::string_view chunk) {
    const absl::string_view body = absl::ClippedSubstr(chunk, LittleEndian(chunk, 2, 2));
    const uint64_t type = LittleEndian(chunk, 0, 2);
    if (type == kStrings) strings_ = chunk;
    if (type == kAttributeIds) ids_ = body;
    if (type == kEndOfElement && !open_.empty()) open_.pop_back();
    if (type != kElement) return;
    open_.push_back(String(LittleEndian(body, 4, 4)));
    has_root_ |= open_[0] == "manifest";
    const uint64_t each = std::max(LittleEndian(body, 10, 2), kAttributeBytes);
    absl::string_view attributes =
        absl::ClippedSubstr(body, LittleEndian(body, 8, 2), each * LittleEndian(body, 12, 2));
    for (; !attributes.empty(); attributes = absl::ClippedSubstr(attributes, each)) ReadAttribute(attributes);
  }

  void ReadAttribute(absl::string_view attribute) {
    const uint64_t name = LittleEndian(attribute, 4, 4);
    const uint64_t id = LittleEndian(ids_, 4 * name, 4);
    const uint64_t type = LittleEndian(attribute, 15, 1);
    const uint64_t value = LittleEndian(attribute, 16, 4);
    if (open_.size() == 1 && String(name) == "split") manifest_.is_split = true;
    if (open_.size() == 2 && open_[1] == "uses-sdk" && (id == kTargetSdk || (id == kMinSdk && !has_target_))) {
      has_target_ = id == kTargetSdk;
      manifest_.target_sdk = type == kFirstInteger ? std::optional(static_cast<int>(value)) : std::nullopt;
    }
    if (open_.size() < 2 || open_[1] != "application") return;
    if (open_.size() == 2 && id == kExtracts) {
      manifest_.extracts_libraries = type == kBoolean ? std::optional(value != 0) : std::nullopt;
    }
    if (open_.size() == 3 && open_[2] == "uses-native-library" && id == kName) {
      manifest_.native_libraries.insert(String(value));
    }
  }

  // Right only for one that is short and in ASCII, as all are that matter here.
  std::string String(uint64_t index) const {
    constexpr uint64_t kUtf8 = 0x100;
    if (index >= LittleEndian(strings_, 8, 4)) return "";
    const uint64_t start =
        LittleEndian(strings_, 20, 4) + LittleEndian(strings_, LittleEndian(strings_, 2, 2) + 4 * index, 4);
    const uint64_t width = (LittleEndian(strings_, 16, 4) & kUtf8) != 0 ? 1 : 2;
    std::string text;
    for (uint64_t i = 0; i < std::min(LittleEndian(strings_, start, width), kLongestString); ++i) {
      text += static_cast<char>(std::min<uint64_t>(LittleEndian(strings_, start + 2 + width * i, width), 0x7f));
    }
    return text;
  }

  absl::string_view strings_;
  absl::string_view ids_;
  // The elements around the one that is being read, and that one.
  std::vector<std::string> open_;
  bool has_root_ = false;
  bool has_target_ = false;
  AndroidManifest manifest_;
};

}  // namespace

absl::StatusOr<AndroidManifest> AndroidManifest::Read(absl::string_view bytes) { return Reader().Read(bytes); }

}  // namespace hexforge
