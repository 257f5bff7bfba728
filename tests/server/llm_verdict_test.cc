// What a language model's results come to.
#include <gtest/gtest.h>

#include "server/jobs/llm/llm_kind.h"

namespace hexforge {
namespace {

v1::Target Shown(const records::Node& node) {
  v1::Target target;
  LlmKind().Show(records::Job(), node, target);
  return target;
}

v1::Target Generated(int compared, int same) {
  records::Node node;
  node.mutable_work()->mutable_task()->mutable_llm_generate();
  v1::Generation& generation = *node.mutable_result()->mutable_generation();
  generation.set_compared_tokens(compared);
  generation.set_agreement(compared == 0 ? 1 : static_cast<double>(same) / compared);
  return Shown(node);
}

TEST(LlmVerdict, HalfOfTheTokensMustAgreeByDefault) {
  EXPECT_EQ(Generated(8, 0).diagnosis().cause(), "agreement_below_gate");
  EXPECT_EQ(Generated(8, 3).diagnosis().cause(), "agreement_below_gate");
  EXPECT_FALSE(Generated(8, 4).has_diagnosis());
  EXPECT_TRUE(Generated(8, 4).generation().passed());
}

TEST(LlmVerdict, ComparingNoTokenProvesNothing) {
  EXPECT_EQ(Generated(0, 0).diagnosis().cause(), "nothing_proven");
  EXPECT_FALSE(Generated(0, 0).generation().passed());
}

TEST(LlmVerdict, ABinaryThatAPhoneCannotUseFails) {
  records::Node node;
  node.mutable_work()->mutable_task()->mutable_llm_compile();
  v1::CompileReport& report = *node.mutable_result()->mutable_compile();
  EXPECT_EQ(Shown(node).diagnosis().cause(), "nothing_on_npu");
  report.set_partitions(1);
  EXPECT_FALSE(Shown(node).has_diagnosis());
  report.add_missing_kernels("aten::linear.out");
  EXPECT_EQ(Shown(node).diagnosis().cause(), "missing_kernel");
}

}  // namespace
}  // namespace hexforge
