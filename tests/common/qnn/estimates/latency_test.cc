#include "common/qnn/estimates/latency.h"

#include <gmock/gmock.h>

namespace hexforge {
namespace {

using ::testing::HasSubstr;

v1::Estimate On(const std::string& soc, int64_t cycles, const std::vector<MeasuredModel>& lab = {}) {
  v1::Estimate estimate;
  estimate.set_cycles(cycles);
  AddMilliseconds(soc, lab, estimate);
  return estimate;
}

// Models that each take `times` as long as the published fit of `soc` says.
std::vector<MeasuredModel> Lab(const std::string& soc, int count, double times) {
  std::vector<MeasuredModel> lab;
  for (int64_t i = 1; i <= count; ++i)
    lab.push_back({On(soc, i * 1'000'000), times * On(soc, i * 1'000'000).latency_ms()});
  return lab;
}

TEST(AddMilliseconds, ALabsModelsPullTheFitTowardsThem) {
  const double published = On("SM8650", 5'000'000).latency_ms();
  // Two of a lab's count as much as the published fit.
  const v1::Estimate pulled = On("SM8650", 5'000'000, Lab("SM8650", 2, 4));
  EXPECT_NEAR(pulled.latency_ms(), 2 * published, 1e-9);
  EXPECT_THAT(pulled.basis(), HasSubstr("scaled by 2.00 to the 2 measured on your devices"));
  EXPECT_NEAR(On("SM8650", 5'000'000, Lab("SM8650", 98, 2)).latency_ms(), 2 * published, 0.03 * published);
}

TEST(AddMilliseconds, OneModelCountsOnceAndOnlyForItsKind) {
  const std::vector<MeasuredModel> one = Lab("SM8650", 1, 8);
  std::vector<MeasuredModel> lab(50, one[0]);
  lab.push_back(Lab("SM8650", 2, 100)[1]);
  lab.back().estimate.set_quantized(true);
  EXPECT_NEAR(On("SM8650", 7'000'000, lab).latency_ms(), 2 * On("SM8650", 7'000'000).latency_ms(), 1e-9);
}

TEST(AddMilliseconds, ASocWithoutPublishedTimesNeedsTenOfALabs) {
  const v1::Estimate withheld = On("SW6100", 3'000'000, Lab(kPredictedSoc, 9, 5));
  EXPECT_FALSE(withheld.has_latency_ms());
  EXPECT_THAT(withheld.withheld(), HasSubstr("no fp16 times for SW6100"));
  EXPECT_NEAR(On("SW6100", 3'000'000, Lab(kPredictedSoc, 10, 5)).latency_ms(),
              5 * On(kPredictedSoc, 3'000'000).latency_ms(), 1e-9);
}

TEST(AddMilliseconds, WhatHasNoCyclesGetsNoTime) {
  v1::Estimate estimate;
  estimate.set_withheld("why");
  estimate.add_other_graphs()->set_cycles(1000);
  AddMilliseconds("SM8650", {}, estimate);
  EXPECT_FALSE(estimate.has_latency_ms());
  EXPECT_EQ(estimate.withheld(), "why");
  EXPECT_TRUE(estimate.other_graphs(0).has_latency_ms());
  EXPECT_EQ(TotalCycles(estimate), std::nullopt);
  estimate.set_cycles(5);
  EXPECT_EQ(TotalCycles(estimate), 1005);
}

}  // namespace
}  // namespace hexforge
