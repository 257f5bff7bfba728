#include <gtest/gtest.h>

#include <array>

#include "server/jobs/llm/sizing.h"

namespace hexforge {
namespace {

struct Measured {
  int64_t parameters;
  int layers;
  double calibration_gib;
  double compile_gib;
};

// The peaks in docs/llm.md: SmolLM2-135M, and Llama 3.2 1B's shape.
constexpr std::array<Measured, 2> kMeasured = {{{162'791'424, 30, 3.07, 3.52}, {1'498'415'104, 16, 14.3, 19.2}}};

TEST(LlmSizing, TheStatedNeedsCoverWhatWasMeasuredWithoutWaste) {
  v1::LlmBuild build;
  build.set_prefill_len(32);
  build.set_context_len(128);
  for (const Measured& measured : kMeasured) {
    records::LlmModel model;
    model.set_parameters(measured.parameters);
    model.set_layers(measured.layers);
    for (const auto& [stated, peak] : {std::pair(CalibrationMemory(model, build), measured.calibration_gib),
                                       std::pair(CompileMemory(model, build), measured.compile_gib)}) {
      const double margin = static_cast<double>(stated) / (1 << 30) / peak;
      EXPECT_GT(margin, 1.08) << peak;
      EXPECT_LT(margin, 1.5) << peak;
    }
  }
}

}  // namespace
}  // namespace hexforge
