#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "common/qnn/accuracy/accuracy_meter.h"
#include "common/qnn/accuracy/gates.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using Random = std::mt19937;
// From a place in one sample.
using Values = std::function<float(int64_t, Random&)>;

float Uniform(Random& random, float least, float most) { return std::uniform_real_distribution(least, most)(random); }
float Normal(Random& random) { return std::normal_distribution<float>()(random); }

template <typename T>
v1::OutputAccuracy Compare(const char* dtype, const std::vector<int64_t>& shape, const std::vector<T>& golden,
                           const std::vector<T>& output) {
  v1::Tensor tensor;
  tensor.set_dtype(dtype);
  tensor.mutable_shape()->Add(shape.begin(), shape.end());
  AccuracyMeter meter = AccuracyMeter::Create(tensor).value();
  const auto raw = [](const std::vector<T>& values) {
    return absl::string_view(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  };
  EXPECT_OK(meter.Add(raw(golden), raw(output)));
  return meter.Result();
}

// Three samples, against themselves rounded to one range of so many steps.
v1::OutputAccuracy Quantized(const std::vector<int64_t>& shape, const Values& values, int steps = 255, int seed = 1) {
  Random random(seed);
  int64_t size = 1;
  for (const int64_t each : shape) size *= each;
  std::vector<float> golden(3 * size);
  for (int64_t i = 0; i < 3 * size; ++i) golden[i] = values(i % size, random);
  const float step = (std::ranges::max(golden) - std::min(0.0F, std::ranges::min(golden))) / static_cast<float>(steps);
  std::vector<float> output = golden;
  for (float& value : output) value = std::round(value / step) * step;
  return Compare("float32", shape, golden, output);
}

Miss MissOf(const v1::OutputAccuracy& output) { return FindMiss(output, Gates::Default(/*fp16=*/false)); }

Values Detector(const std::function<bool(int64_t)>& is_score) {
  return [=](int64_t i, Random& random) { return is_score(i) ? Uniform(random, 0, 1) : Uniform(random, 100, 640); };
}

TEST(Parts, ScoresJoinedToBoxesAreLostOnAnyAxis) {
  const v1::OutputAccuracy first = Quantized({1, 10, 64}, Detector([](int64_t i) { return i / 64 >= 4; }));
  EXPECT_GT(first.sqnr_db(), 40);
  EXPECT_EQ(first.weakest_part().place(), "indices 4 to 9 of axis 1");
  EXPECT_EQ(first.weakest_part().sqnr_db(), 0);
  EXPECT_EQ(MissOf(first), Miss::kPart);

  EXPECT_EQ(Quantized({300, 56}, Detector([](int64_t i) { return i % 56 == 4; })).weakest_part().place(),
            "index 4 of axis 1");
  EXPECT_EQ(MissOf(Quantized({1, 5}, Detector([](int64_t i) { return i == 4; }))), Miss::kPart);
  EXPECT_EQ(MissOf(Quantized({200'000}, Detector([](int64_t i) { return i >= 150'000; }))), Miss::kPart);
}

TEST(Parts, ScoresAreLostAlsoWhereNoSampleHoldsAnObject) {
  const Values nothing_seen = [](int64_t i, Random& random) { return Uniform(random, 0, i / 100 >= 4 ? 0.004F : 640); };
  EXPECT_EQ(MissOf(Quantized({1, 24, 100}, nothing_seen)), Miss::kPart);
  EXPECT_EQ(MissOf(Quantized({1, 5, 100}, nothing_seen)), Miss::kPart);
}

TEST(Parts, SixteenBitsKeepTheScores) {
  EXPECT_EQ(MissOf(Quantized({1, 10, 64}, Detector([](int64_t i) { return i / 64 >= 4; }), 65535)), Miss::kNone);
}

TEST(Parts, WhatIsSmallByNatureIsNotLost) {
  const Values confident = [](int64_t i, Random& random) { return i == 7 ? 0.9F : Uniform(random, 0, 2e-4); };
  EXPECT_EQ(MissOf(Quantized({1, 1000}, confident)), Miss::kNone);
  const Values nearly_dead = [](int64_t i, Random& random) {
    return std::max(0.0F, Normal(random)) * (i / 49 == 3 ? 1e-3F : 1);
  };
  EXPECT_EQ(MissOf(Quantized({1, 64, 7, 7}, nearly_dead)), Miss::kNone);
  const Values residue = [](int64_t i, Random& random) { return Normal(random) * (i % 2 == 0 ? 1 : 1e-7F); };
  EXPECT_EQ(MissOf(Quantized({64, 2}, residue)), Miss::kNone);
}

TEST(Parts, LogitsThatBarelyMoveFromSampleToSampleRaiseNoAlarm) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    std::vector<float> biases(2 + seed % 20);
    for (float& bias : biases) bias = Normal(random);
    const Values logits = [&](int64_t i, Random& noise) { return biases[i] + 0.01F * Normal(noise); };
    EXPECT_EQ(MissOf(Quantized({1, std::ssize(biases)}, logits, 255, seed)), Miss::kNone) << seed;
  }
}

TEST(Parts, OneWrongRowAmongAThousandIsFound) {
  std::vector<float> golden(32'000, 2);
  std::vector<float> output = golden;
  std::fill_n(output.begin(), 32, 0);
  const v1::OutputAccuracy accuracy = Compare("float32", {1000, 32}, golden, output);
  EXPECT_NEAR(accuracy.sqnr_db(), 30, 1e-6);
  EXPECT_EQ(accuracy.weakest_part().place(), "index 0 of axis 0");
  EXPECT_EQ(MissOf(accuracy), Miss::kPart);
}

TEST(Agreement, LargeIntegersThatAreAllWrongMissDespiteTheirSqnr) {
  const v1::OutputAccuracy ids = Compare<int64_t>("int64", {4}, {9000, 9001, 9002, 7}, {9001, 9002, 9003, 7});
  EXPECT_GT(ids.sqnr_db(), 70);
  EXPECT_EQ(ids.agreement(), 0.25);
  EXPECT_EQ(MissOf(ids), Miss::kAgreement);
}

TEST(Agreement, AMaskThatIsMostlyZeroIsNotMatchedByZeros) {
  std::vector<uint8_t> golden(100);
  golden[5] = 1;
  const v1::OutputAccuracy mask = Compare("bool", {100}, golden, std::vector<uint8_t>(100));
  EXPECT_EQ(mask.agreement(), 0.99);
  EXPECT_EQ(MissOf(mask), Miss::kPart);
  EXPECT_EQ(MissOf(Compare("bool", {100}, golden, golden)), Miss::kNone);
}

}  // namespace
}  // namespace hexforge
