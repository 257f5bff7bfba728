#include "common/qnn/accuracy/choice_meter.h"

#include <cmath>

#include "common/qnn/accuracy/intervals.h"

namespace hexforge {

void ChoiceMeter::Top::See(long double candidate, int64_t candidate_column) {
  if (candidate_column == 0 || candidate > value) *this = {candidate, candidate_column};
}

void ChoiceMeter::Add(long double golden, long double output) {
  golden_top_.See(golden, column_);
  output_top_.See(output, column_);
  row_has_nan_ |= std::isnan(golden) || std::isnan(output);
  if (++column_ == classes_) EndRow();
}

void ChoiceMeter::EndRow() {
  const auto choice = [&](const Top& top) { return classes_ == 1 ? top.value : static_cast<long double>(top.column); };
  if (!row_has_nan_ && choice(golden_top_) == choice(output_top_)) ++agreeing_;
  if (rows_ < std::ssize(labels_) && labels_[rows_] >= 0) {
    const auto label = static_cast<long double>(labels_[rows_]);
    const bool before = choice(golden_top_) == label;
    const bool after = !row_has_nan_ && choice(output_top_) == label;
    ++labelled_;
    if (before) ++right_in_float_;
    if (before != after) ++(before ? lost_ : gained_);
  }
  ++rows_;
  column_ = 0;
  row_has_nan_ = false;
}

void ChoiceMeter::Report(v1::OutputAccuracy& result) const {
  if (classes_ > 1 && rows_ > 0) result.set_top1_agreement(static_cast<double>(agreeing_) / static_cast<double>(rows_));
  if (labelled_ == 0) return;
  const auto percent = [&](int64_t right) { return 100 * static_cast<double>(right) / static_cast<double>(labelled_); };
  v1::LabelAccuracy& accuracy = *result.mutable_accuracy();
  accuracy.set_float_percent(percent(right_in_float_));
  accuracy.set_percent(percent(right_in_float_ - lost_ + gained_));
  *accuracy.mutable_drop_interval() = DropInterval(lost_, gained_, labelled_);
}

}  // namespace hexforge
