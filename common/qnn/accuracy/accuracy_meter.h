// How close a binary's output is to the float model's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/qnn/accuracy/choice_meter.h"
#include "common/qnn/accuracy/element_type.h"
#include "common/qnn/accuracy/part_finder.h"
#include "hexforge/v1/model.pb.h"
#include "hexforge/v1/report.pb.h"
#include "hexforge/v1/task.pb.h"

namespace hexforge {

inline constexpr double kSqnrLimitDb = 200;

// From sums of squares. Within the limit.
double SqnrDb(long double golden_energy, long double error_energy);

// Adds a run's samples to a validation, which is only as good as its weakest reference.
void CountSamples(const v1::Reference& reference, v1::Validation& validation);

// Compares one output with its golden values, over any number of samples, in bounded memory. Not thread-safe.
//
// Every figure is finite:
//
//                                            SQNR   cosine   largest error
//   equal                                     200     1      0
//   both all zero, or empty (`all_zero`)        0     0      0
//   only the golden values are all zero      -200     0      as measured
//   only the output is all zero                 0     0      as measured
//   any NaN, or an infinity on one side      -200     0      the largest double
//
// An infinity that both have in one place, as in a mask, is left out.
class AccuracyMeter {
 public:
  // The golden values have the output's type, or are float32 if the output is quantized (it has a scale). Top-1
  // agreement is measured if they are floats of shape [rows, classes], and agreement if they are no floats.
  static absl::StatusOr<AccuracyMeter> Create(const v1::Tensor& output);
  // For an output of a reference whose files are in `folder`. That also knows which are a classifier's, and the labels.
  static absl::StatusOr<AccuracyMeter> Create(const v1::Reference& reference, int index,
                                              const std::filesystem::path& folder);

  // The size of the output that goes with golden values of this size.
  int64_t OutputBytes(int64_t golden_bytes) const;

  // Add one sample, as raw bytes or files. INVALID_ARGUMENT, and nothing is added, if the sizes do not match.
  absl::Status Add(absl::string_view golden, absl::string_view output);
  absl::Status AddFiles(const std::filesystem::path& golden, const std::filesystem::path& output);

  // All but its `graph`.
  v1::OutputAccuracy Result() const;
  // What makes the figures say little, such as a NaN. Empty if nothing does.
  absl::string_view Caveat() const;
  // Adds the result, and any caveat as a notice.
  void AddResult(const std::string& graph, v1::Validation& validation) const;

 private:
  AccuracyMeter(v1::Tensor tensor, ElementType golden_type, ElementType output_type);
  absl::Status CheckSizes(int64_t golden_bytes, int64_t output_bytes) const;
  void AddElements(const char* golden, const char* output, int64_t count);
  void EndSample();
  void AddInteger(long double golden, long double output);
  void SetAgreement(v1::OutputAccuracy& result) const;
  void SetIntervals(v1::OutputAccuracy& result) const;

  v1::Tensor tensor_;
  ElementType golden_type_;
  ElementType output_type_;

  // Wide enough for the square of any double.
  struct Sums {
    void Add(long double golden, long double output);
    double Cosine() const;

    long double golden_energy = 0;
    long double output_energy = 0;
    long double dot_product = 0;
  };
  Sums sums_;
  Sums sample_;
  long double error_energy_ = 0;
  long double largest_error_ = 0;
  bool golden_has_nan_ = false;
  bool incomparable_ = false;
  PartFinder parts_;

  // Of integers: all, and those where either side is not zero.
  struct Matches {
    int64_t values = 0;
    int64_t equal = 0;
  };
  Matches all_;
  Matches not_zero_;

  int64_t samples_ = 0;
  // Of the samples' own cosines.
  double mean_cosine_ = 0;
  double squared_distances_ = 0;

  // Set if the output may be a classifier's.
  std::optional<ChoiceMeter> choices_;
  bool classifier_ = false;
};

}  // namespace hexforge
