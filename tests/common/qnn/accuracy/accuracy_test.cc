#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "common/os/file.h"
#include "common/qnn/accuracy/accuracy_meter.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::HasSubstr;
using Floats = std::vector<float>;

constexpr double kLargest = std::numeric_limits<double>::max();

template <typename T>
std::string Raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

v1::Tensor TensorOf(const std::string& dtype, const std::vector<int64_t>& shape = {}) {
  v1::Tensor tensor;
  tensor.set_dtype(dtype);
  tensor.mutable_shape()->Add(shape.begin(), shape.end());
  return tensor;
}

template <typename T = float>
AccuracyMeter Measure(const std::vector<T>& golden, const std::vector<T>& output,
                      const v1::Tensor& tensor = TensorOf("float32")) {
  AccuracyMeter meter = AccuracyMeter::Create(tensor).value();
  EXPECT_OK(meter.Add(Raw(golden), Raw(output)));
  return meter;
}

MATCHER_P3(Measures, sqnr_db, cosine, largest_error, "") {
  const v1::OutputAccuracy result = arg.Result();
  *result_listener << result.ShortDebugString();
  return std::abs(result.sqnr_db() - sqnr_db) < 1e-4 && std::abs(result.cosine() - cosine) < 1e-6 &&
         result.max_abs_error() == largest_error;
}

TEST(Accuracy, AllSamplesCountTogether) {
  AccuracyMeter meter = Measure({3}, {3});
  ASSERT_OK(meter.Add(Raw(Floats{4}), Raw(Floats{4.5})));
  EXPECT_THAT(meter, Measures(20, 27 / (5 * std::hypot(3, 4.5)), 0.5));
  EXPECT_EQ(meter.Caveat(), "");
}

TEST(Accuracy, DegenerateTensorsHaveFiniteAnswers) {
  EXPECT_THAT(Measure({1, 2}, {1, 2}), Measures(200, 1, 0));
  EXPECT_THAT(Measure({}, {}), Measures(0, 0, 0));
  EXPECT_THAT(Measure({0, 0}, {0, 0}), Measures(0, 0, 0));
  EXPECT_TRUE(Measure({0, 0}, {0, 0}).Result().all_zero());
  EXPECT_FALSE(Measure({0, 0}, {0, 2}).Result().all_zero());
  EXPECT_THAT(Measure({0, 0}, {0, 2}), Measures(-200, 0, 2));
  EXPECT_THAT(Measure({0, 2}, {0, 0}), Measures(0, 0, 2));
  EXPECT_THAT(Measure({1, 2}, {1, NAN}), Measures(-200, 0, kLargest));
  EXPECT_THAT(Measure({NAN}, {NAN}), Measures(-200, 0, kLargest));
  EXPECT_THAT(Measure({1, INFINITY}, {1, -INFINITY}), Measures(-200, 0, kLargest));
  EXPECT_THAT(Measure({5, -INFINITY}, {5.5, -INFINITY}), Measures(20, 1, 0.5));
  EXPECT_THAT(Measure<double>({kLargest}, {-kLargest}, TensorOf("float64")), Measures(-6.0206, -1, kLargest));
}

TEST(Accuracy, ACaveatSaysWhichSideIsAtFault) {
  EXPECT_THAT(std::string(Measure({NAN}, {1}).Caveat()), HasSubstr("float model itself"));
  EXPECT_THAT(std::string(Measure({1}, {NAN}).Caveat()), HasSubstr("binary gives NaN"));
  EXPECT_THAT(std::string(Measure({0}, {0}).Caveat()), HasSubstr("but zero"));
}

TEST(Accuracy, EachTypeIsReadExactly) {
  const auto read = [](const char* dtype, auto bits) {
    return FindElementType(dtype)->read(reinterpret_cast<const char*>(&bits));
  };
  EXPECT_EQ(read("float16", uint16_t{0xc100}), -2.5);
  EXPECT_EQ(read("float16", uint16_t{0x7bff}), 65504);
  EXPECT_EQ(read("float16", uint16_t{1}), 0x1p-24);
  EXPECT_EQ(read("float16", uint16_t{0xfc00}), -INFINITY);
  EXPECT_TRUE(std::isnan(read("float16", uint16_t{0x7e00})));
  EXPECT_EQ(read("bfloat16", uint16_t{0xc020}), -2.5);
  EXPECT_EQ(read("bool", uint8_t{2}), 1);
  EXPECT_EQ(read("int8", uint8_t{255}), -1);
  EXPECT_EQ(read("uint16", uint16_t{65535}), 65535);
  EXPECT_THAT(Measure<int64_t>({INT64_MAX}, {INT64_MAX - 1}, TensorOf("int64")), Measures(200, 1, 1));
  EXPECT_THAT(FindElementType("complex64"), FailsWith(absl::StatusCode::kInvalidArgument, "float32"));
}

TEST(Accuracy, AQuantizedOutputIsComparedAsReals) {
  v1::Tensor tensor = TensorOf("uint8");
  tensor.set_scale(0.5);
  tensor.set_zero_point(128);
  ASSERT_OK_AND_ASSIGN(AccuracyMeter meter, AccuracyMeter::Create(tensor));
  ASSERT_OK(meter.Add(Raw(Floats{-5}), Raw(std::vector<uint8_t>{117})));
  EXPECT_THAT(meter, Measures(20, 1, 0.5));
}

TEST(Accuracy, AMisSizedSampleIsRefusedAndLeftOut) {
  AccuracyMeter meter = Measure({1}, {1});
  EXPECT_THAT(meter.Add(Raw(Floats{1, 2}), Raw(Floats{7})), FailsWith(absl::StatusCode::kInvalidArgument, "take 8"));
  EXPECT_THAT(meter.Add("12345", "12345"), FailsWith(absl::StatusCode::kInvalidArgument, "not whole"));
  EXPECT_THAT(meter, Measures(200, 1, 0));
}

TEST(Accuracy, OnlyAClassifiersOutputHasATopOne) {
  const Floats golden = {-1, -2, 1, 2, 3, 4, 5, 6};
  const Floats output = {-1, -3, 2, 1, 3, 9, NAN, 6};
  EXPECT_EQ(Measure(golden, output, TensorOf("float32", {4, 2})).Result().top1_agreement(), 0.5);
  EXPECT_FALSE(Measure(golden, output, TensorOf("float32", {8, 1})).Result().has_top1_agreement());
  EXPECT_FALSE(Measure(golden, output, TensorOf("float32", {1, 4, 2})).Result().has_top1_agreement());
  EXPECT_FALSE(Measure(golden, output, TensorOf("int32", {4, 2})).Result().has_top1_agreement());
}

TEST(Accuracy, FilesOfManyPiecesMeasureLikeTheirBytes) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  Floats golden(150'000);
  Floats output;
  for (float& value : golden) output.push_back((value = normal(random)) + normal(random) / 10);
  ASSERT_OK_AND_ASSIGN(const TempFolder folder, TempFolder::Create());
  ASSERT_OK(WriteFileAtomically(folder.path() / "golden", Raw(golden)));
  ASSERT_OK(WriteFileAtomically(folder.path() / "output", Raw(output)));
  const v1::Tensor tensor = TensorOf("float32", {150, 1000});
  ASSERT_OK_AND_ASSIGN(AccuracyMeter meter, AccuracyMeter::Create(tensor));
  ASSERT_OK(meter.AddFiles(folder.path() / "golden", folder.path() / "output"));
  EXPECT_NEAR(meter.Result().sqnr_db(), 20, 0.1);
  EXPECT_EQ(meter.Result().DebugString(), Measure(golden, output, tensor).Result().DebugString());
  EXPECT_THAT(meter.AddFiles(folder.path() / "golden", folder.path() / "absent"),
              FailsWith(absl::StatusCode::kNotFound, "absent"));
}

}  // namespace
}  // namespace hexforge
