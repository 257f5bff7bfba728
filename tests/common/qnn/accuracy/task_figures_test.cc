// Intervals, accuracy on labels, and the mean cosine.

#include <vector>

#include "common/os/file.h"
#include "common/qnn/accuracy/accuracy_meter.h"
#include "common/qnn/accuracy/gates.h"
#include "common/qnn/accuracy/intervals.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

v1::Reference ReferenceOf(const std::string& dtype, const std::vector<int64_t>& shape) {
  v1::Reference reference;
  v1::Tensor& output = *reference.add_outputs();
  output.set_dtype(dtype);
  output.mutable_shape()->Add(shape.begin(), shape.end());
  return reference;
}

AccuracyMeter WithLabels(v1::Reference reference, const std::vector<int64_t>& labels) {
  const TempFolder folder = TempFolder::Create().value();
  EXPECT_OK(WriteFileAtomically(folder.path() / "labels.raw", Bytes(labels)));
  reference.set_labelled_output(0);
  return AccuracyMeter::Create(reference, 0, folder.path()).value();
}

// The first is Newcombe's example (Statistics in Medicine 17, 1998). The second is n / (n + z^2).
TEST(IntervalsTest, AShareHasWilsonsInterval) {
  EXPECT_NEAR(ShareInterval(81.0 / 263, 263).low(), 0.2553, 1e-4);
  EXPECT_NEAR(ShareInterval(81.0 / 263, 263).high(), 0.3662, 1e-4);
  EXPECT_NEAR(ShareInterval(1, 4).low(), 0.5101, 1e-4);
  EXPECT_EQ(ShareInterval(1, 4).high(), 1);
}

// The values 1 to 5, and the table's t of 2.776 for four degrees.
TEST(IntervalsTest, AMeanHasStudentsInterval) { EXPECT_NEAR(MeanInterval(3, 10, 5).high(), 3 + 2.776 * 0.70711, 1e-3); }

TEST(IntervalsTest, NoChangeOnFewSamplesLeavesADropPossible) {
  EXPECT_NEAR(DropInterval(0, 0, 18).high(), 9.8, 0.01);
  EXPECT_NEAR(DropInterval(12, 4, 498).low(), 1.6 - 1.96 * 0.8215, 0.01);
}

TEST(TaskFiguresTest, AccuracyCountsLabelledRowsOnBothSides) {
  v1::Reference reference = ReferenceOf("float32", {1, 2, 1, 1});
  reference.add_classifiers(0);
  AccuracyMeter meter = WithLabels(reference, {0, 0, 0, 1, -100});
  const std::string first = Bytes<float>({2, 1});
  const std::string second = Bytes<float>({1, 2});
  for (const auto& [golden, output] :
       {std::pair(first, first), {first, second}, {first, second}, {first, second}, {first, first}}) {
    EXPECT_OK(meter.Add(golden, output));
  }
  const v1::OutputAccuracy result = meter.Result();
  EXPECT_EQ(result.accuracy().float_percent(), 75);
  EXPECT_EQ(result.accuracy().percent(), 50);
  EXPECT_EQ(result.accuracy().drop_interval().count(), 4);
  EXPECT_EQ(result.top1_agreement(), 0.4);
  EXPECT_EQ(result.agreement_interval().count(), 5);
  EXPECT_EQ(FindMiss(result, {.sqnr_db = -200, .accuracy_drop = 24.9}), Miss::kAccuracyDrop);
  EXPECT_EQ(FindMiss(result, {.sqnr_db = -200, .accuracy_drop = 25}), Miss::kNone);
}

TEST(TaskFiguresTest, AnIntegerOutputIsTheClassItself) {
  AccuracyMeter meter = WithLabels(ReferenceOf("int64", {2}), {7, 3});
  EXPECT_OK(meter.Add(Bytes<int64_t>({7, 3}), Bytes<int64_t>({7, 4})));
  EXPECT_EQ(DropOf(meter.Result().accuracy()), 50);
  EXPECT_FALSE(meter.Result().has_top1_agreement());
}

TEST(TaskFiguresTest, ALargeSampleDoesNotHideASmallOnesCosine) {
  AccuracyMeter meter = AccuracyMeter::Create(ReferenceOf("float32", {2}).outputs(0)).value();
  EXPECT_OK(meter.Add(Bytes<float>({1000, 0}), Bytes<float>({1000, 0})));
  EXPECT_OK(meter.Add(Bytes<float>({1, 0}), Bytes<float>({3, 4})));
  EXPECT_GT(meter.Result().cosine(), 0.9999);
  EXPECT_NEAR(meter.Result().mean_cosine(), 0.8, 1e-9);
  EXPECT_EQ(FindMiss(meter.Result(), {.cosine = 0.9}), Miss::kCosine);
}

}  // namespace
}  // namespace hexforge
