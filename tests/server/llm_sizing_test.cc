#include <gtest/gtest.h>

#include "server/jobs/llm/sizing.h"

namespace hexforge {
namespace {

records::LlmModel Model(int64_t parameters, int layers) {
  records::LlmModel model;
  model.set_parameters(parameters);
  model.set_layers(layers);
  return model;
}

double GiB(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

class LlmSizingTest : public testing::Test {
 protected:
  LlmSizingTest() {
    build_.set_prefill_len(32);
    build_.set_context_len(128);
  }

  // The output layer counts apart from the embedding.
  const records::LlmModel smollm2_135m_ = Model(162'791'424, 30);
  const records::LlmModel llama_1b_ = Model(1'498'415'104, 16);
  const records::LlmModel llama_3b_ = Model(3'606'752'256, 28);
  v1::LlmBuild build_;
};

// The peaks were measured, and are in docs/llm.md.
TEST_F(LlmSizingTest, ANeedIsATwentiethToAQuarterAboveTheMeasuredPeak) {
  for (const auto& [need, peak_gib] : {std::pair(CalibrationMemory(smollm2_135m_, build_), 3.1),
                                       {CompileMemory(smollm2_135m_, build_), 3.4},
                                       {CalibrationMemory(llama_1b_, build_), 14.3},
                                       {CompileMemory(llama_1b_, build_), 19.2}}) {
    EXPECT_GT(GiB(need), 1.05 * peak_gib);
    EXPECT_LT(GiB(need), 1.25 * peak_gib);
  }
}

TEST_F(LlmSizingTest, The1BModelFitsTheWorkerThatTheDocsAdvise) {
  EXPECT_LE(GiB(CompileMemory(llama_1b_, build_)), 22);
}

// `num_sharding` in ExecuTorch's examples/qualcomm/oss_scripts/llama/__init__.py.
TEST_F(LlmSizingTest, Llama32HasAsManyShardsAsExecuTorchGivesIt) {
  EXPECT_EQ(ChooseShards(llama_1b_, "16a4w_block"), 1);
  EXPECT_EQ(ChooseShards(llama_3b_, "16a4w_block"), 3);
}

// Llama 3.2 3B keeps a key and a value of 8 heads of 128 values at 16 bits: 4 KiB for each of its 28 layers and 1,024
// tokens, or 112 MiB. With 2,048 MiB for Android and twice a binary of 2,500 MiB, that makes 7,160 MiB.
TEST_F(LlmSizingTest, APhoneNeedsRoomForAndroidTwiceTheBinaryAndTheCache) {
  EXPECT_EQ(PhoneMemory(int64_t{2500} << 20, 28, 1024), int64_t{7160} << 20);
}

}  // namespace
}  // namespace hexforge
