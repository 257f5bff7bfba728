#include "common/os/digest.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/model_info.h"
#include "common/qnn/models/source_format.h"
#include "tests/fuzz/promises.h"

namespace hexforge {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const v1::ModelInfo info = ReadModelInfo(AsBytes(data, size));
  RequireSendable(info);
  Require(info.format() != v1::MODEL_FORMAT_UNSPECIFIED || !info.problems().empty(), "what is no model has a problem");
  for (const v1::Diagnosis& problem : FixInputs(info, {}).problems) RequireSendable(problem);
  for (const v1::Diagnosis& problem : CheckExternalData(info, {})) RequireSendable(problem);
  if (const auto digest = FormatOf(info.format()).code_digest) {
    const std::string code = digest(AsBytes(data, size));
    Require(code.empty() || IsSha256Hex(code), "a model's code has a digest or none");
  }
  return 0;
}

}  // namespace hexforge
