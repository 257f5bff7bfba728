#include "common/qnn/models/source_format.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/qnn/models/checks.h"
#include "re2/re2.h"

namespace hexforge {

extern const SourceFormat kPt2, kOnnx, kTflite, kTorchScript, kHub;

namespace {

// Those that are converted come last.
constexpr const SourceFormat* kAll[] = {&kPt2, &kOnnx, &kTflite, &kTorchScript, &kHub};

}  // namespace

std::span<const SourceFormat* const> SourceFormats() {
  return {kAll, std::ranges::find_if(kAll, [](const SourceFormat* format) {
            return format->converts_to != v1::MODEL_FORMAT_UNSPECIFIED;
          })};
}

const SourceFormat& FormatOf(v1::ModelFormat id) {
  const auto* const found = std::ranges::find(kAll, id, &SourceFormat::id);
  return found == std::end(kAll) ? *kAll[0] : **found;
}

const SourceFormat* RecognizeFormat(absl::string_view bytes) {
  for (const SourceFormat* format : kAll) {
    if (format->recognizes(bytes)) return format;
  }
  return nullptr;
}

std::string QuantizedModelName(v1::ModelFormat format) { return absl::StrCat("quantized", FormatOf(format).extension); }

std::optional<Release> ParseRelease(const std::string& version) {
  static const LazyRE2 kRelease = {R"(^(\d{1,6})\.(\d{1,6}))"};
  Release release;
  if (!RE2::PartialMatch(version, *kRelease, &release.first, &release.second)) return std::nullopt;
  return release;
}

std::string ReleaseText(const Release& release) { return absl::StrCat(release.first, ".", release.second); }

std::vector<v1::Diagnosis> CheckLoadable(const v1::ModelInfo& model, const v1::Toolchain& toolchain) {
  const SourceFormat& format = FormatOf(model.format());
  const auto version = toolchain.versions().find(format.loader);
  if (format.id != model.format() || version == toolchain.versions().end()) return {};
  const std::optional<Release> release = ParseRelease(version->second);
  return release ? format.check_loadable(model, *release) : std::vector<v1::Diagnosis>();
}

}  // namespace hexforge
