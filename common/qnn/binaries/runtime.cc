#include "common/qnn/binaries/runtime.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {

extern const Runtime kExecuTorch, kOnnxRuntime, kLiteRt;

std::span<const Runtime* const> Runtimes() {
  static constexpr const Runtime* kAll[] = {&kExecuTorch, &kOnnxRuntime, &kLiteRt};
  return kAll;
}

const Runtime& RuntimeOf(v1::BinaryFormat id) {
  const auto found = std::ranges::find_if(Runtimes(), [&](const Runtime* runtime) { return runtime->id == id; });
  return found == Runtimes().end() ? kBareQnn : **found;
}

const Runtime& RuntimeOf(v1::ModelFormat format) { return RuntimeOf(FormatOf(format).runtime); }

std::string BinaryName(v1::ModelFormat format) { return absl::StrCat("model", RuntimeOf(format).binary_ending); }

const RunnerProgram& Runtime::RunnerFor(v1::Backend backend, bool direct,
                                        absl::FunctionRef<bool(const RunnerProgram&)> kit_has) const {
  if (direct && in_direct_mode != nullptr) return *in_direct_mode;
  if (stand_in == nullptr || backend == v1::BACKEND_GPU || backend == v1::BACKEND_LPAI || kit_has(*runner)) {
    return *runner;
  }
  return kit_has(*stand_in) || stand_in->name == absl::string_view(kSmallRunner) ? *stand_in : *runner;
}

void AppendFlags(absl::string_view flags, const FlagPlaceholders& values, std::vector<std::string>& argv) {
  for (const absl::string_view word : absl::StrSplit(flags, ' ', absl::SkipEmpty())) {
    argv.push_back(absl::StrReplaceAll(word, values));
  }
}

}  // namespace hexforge
