#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/exported_program.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

// Major and minor: a patch release changes no format.
using Release = std::pair<int, int>;

std::optional<Release> ParseRelease(const std::string& version) {
  static const LazyRE2 kRelease = {R"(^(\d{1,6})\.(\d{1,6}))"};
  Release release;
  if (!RE2::PartialMatch(version, *kRelease, &release.first, &release.second)) return std::nullopt;
  return release;
}

std::optional<Release> ReleaseOf(const v1::Toolchain& toolchain, const std::string& component) {
  const auto found = toolchain.versions().find(component);
  return found == toolchain.versions().end() ? std::nullopt : ParseRelease(found->second);
}

std::string Format(const Release& release) { return absl::StrCat(release.first, ".", release.second); }

std::vector<v1::Diagnosis> CheckPt2(const v1::ModelInfo& model, const v1::Toolchain& toolchain) {
  constexpr Release kFirstWithSchema{2, 6}, kLastKnownWithSchema{2, 15};
  const std::optional<Release> ours = ReleaseOf(toolchain, "torch"), theirs = ParseRelease(model.torch_version());
  if (!ours) return {};
  const std::string fix = absl::StrCat("Export the model again with PyTorch ", Format(*ours),
                                       " (pip install 'torch==", Format(*ours), ".*')");
  const std::string saver = theirs ? absl::StrCat(" (", model.torch_version(), ")") : "";
  if (theirs > ours || (model.format_version() > kProgramSchema && *ours <= kLastKnownWithSchema)) {
    return {MakeDiagnosis(
        Cause::kNewerPytorch,
        absl::StrCat("The model was saved by a newer PyTorch", saver, " than the toolchain's ", Format(*ours), "."),
        fix + ", or pick a newer toolchain with --toolchain.")};
  }
  if (model.format_version() < kProgramSchema && *ours >= kFirstWithSchema) {
    return {MakeDiagnosis(
        Cause::kOlderPytorch,
        absl::StrCat("The model was saved by an old PyTorch", saver, ", in a format (schema ", model.format_version(),
                     ") that the toolchain's ", Format(*ours), " no longer loads."),
        fix + ".")};
  }
  return {};
}

// The newest ONNX that a release of ONNX Runtime loads. An older release loads no more than that.
struct OnnxSupport {
  Release runtime;
  int64_t ir_version;
  int64_t opset;
};
constexpr OnnxSupport kOnnxSupport[] = {{{1, 32}, 14, 28}};

std::vector<v1::Diagnosis> CheckOnnx(const v1::ModelInfo& model, const v1::Toolchain& toolchain) {
  const std::optional<Release> ours = ReleaseOf(toolchain, "onnxruntime");
  if (!ours) return {};
  for (const OnnxSupport& support : kOnnxSupport) {
    if (*ours > support.runtime) continue;
    std::vector<v1::Diagnosis> problems;
    const auto check = [&](absl::string_view what, int64_t version, int64_t newest, absl::string_view how) {
      if (version <= newest) return;
      problems.push_back(
          MakeDiagnosis(Cause::kNewerOnnx,
                        absl::StrCat("The model has ONNX ", what, " ", version, ", and the toolchain's ONNX Runtime ",
                                     Format(*ours), " loads none past ", newest, "."),
                        absl::StrCat(how, newest, ", or pick a newer toolchain with --toolchain.")));
    };
    check("IR version", model.format_version(), support.ir_version, "Save it with model.ir_version = ");
    check("opset", model.opset_version(), support.opset, "Export it with opset_version=");
    return problems;
  }
  return {};
}

}  // namespace

std::vector<v1::Diagnosis> CheckLoadable(const v1::ModelInfo& model, const v1::Toolchain& toolchain) {
  if (model.format() == v1::MODEL_FORMAT_PT2) return CheckPt2(model, toolchain);
  if (model.format() == v1::MODEL_FORMAT_ONNX) return CheckOnnx(model, toolchain);
  return {};
}

}  // namespace hexforge
