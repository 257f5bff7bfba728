// How often a binary chooses the class that the float model does, and the class that is right.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "hexforge/v1/report.pb.h"

namespace hexforge {

// Takes an output's values in order. Not thread-safe.
class ChoiceMeter {
 public:
  // A row has a score for each class; or, if `classes` is 1, it is the class itself. `labels` has one for each row of
  // all samples, or none. A negative one is no label.
  explicit ChoiceMeter(int64_t classes, std::vector<int64_t> labels = {})
      : classes_(classes), labels_(std::move(labels)) {}

  int64_t classes() const { return classes_; }
  void Add(long double golden, long double output);
  // Sets `accuracy` and, for scores, `top1_agreement`.
  void Report(v1::OutputAccuracy& result) const;

 private:
  // The first of the largest values so far in a row.
  struct Top {
    void See(long double candidate, int64_t candidate_column);
    long double value = 0;
    int64_t column = 0;
  };

  void EndRow();

  int64_t classes_;
  std::vector<int64_t> labels_;
  int64_t column_ = 0;
  Top golden_top_;
  Top output_top_;
  bool row_has_nan_ = false;
  int64_t rows_ = 0;
  int64_t agreeing_ = 0;
  // Rows with a label: all, those that the float model gets right, and those that only one side does.
  int64_t labelled_ = 0;
  int64_t right_in_float_ = 0;
  int64_t lost_ = 0;
  int64_t gained_ = 0;
};

}  // namespace hexforge
