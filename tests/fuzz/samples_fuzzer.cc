#include <vector>

#include "common/qnn/models/checks.h"
#include "tests/fuzz/promises.h"

namespace hexforge {
namespace {

v1::Tensor Input(const char* name, const char* dtype) {
  v1::Tensor input;
  input.set_name(name);
  input.set_dtype(dtype);
  input.add_shape(1);
  input.add_shape(8);
  return input;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<v1::Tensor> inputs;
  for (const v1::Tensor& input : {Input("x", "float32"), Input("ids", "int64")}) {
    inputs.push_back(input);
    for (const v1::Diagnosis& problem :
         CheckSamples("samples.npz", AsBytes(data, size), inputs, {.calibrates = true, .validates = true})) {
      RequireSendable(problem);
    }
  }
  return 0;
}

}  // namespace hexforge
