#include "common/qnn/accuracy/accuracy_meter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "common/ids/ids.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/intervals.h"

namespace hexforge {
namespace {

absl::StatusOr<int64_t> FileSize(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path.string()));
  return size;
}

absl::Status ReadExactly(std::ifstream& file, const std::filesystem::path& path, size_t bytes,
                         std::vector<char>& piece) {
  piece.resize(bytes);
  if (file.read(piece.data(), static_cast<std::streamsize>(bytes))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("cannot read all of ", path.string()));
}

double Clamp(long double value, double limit) {
  return static_cast<double>(std::clamp<long double>(value, -limit, limit));
}

}  // namespace

double SqnrDb(long double golden_energy, long double error_energy) {
  if (error_energy == 0) return kSqnrLimitDb;
  const long double decibels = 10 * std::log10(golden_energy / error_energy);
  return std::isnan(decibels) ? -kSqnrLimitDb : Clamp(decibels, kSqnrLimitDb);
}

void CountSamples(const v1::Reference& reference, v1::Validation& validation) {
  const auto weakness = [](v1::InputSource source) {
    constexpr v1::InputSource kBestFirst[] = {v1::INPUT_SOURCE_UNSPECIFIED, v1::INPUT_SOURCE_HELD_OUT,
                                              v1::INPUT_SOURCE_EXAMPLE_AND_RANDOM, v1::INPUT_SOURCE_EXAMPLE};
    return std::ranges::find(kBestFirst, source) - std::begin(kBestFirst);
  };
  const int before = validation.samples();
  validation.set_samples(before == 0 ? reference.samples() : std::min(before, reference.samples()));
  validation.set_input_source(std::ranges::max(validation.input_source(), reference.source(), {}, weakness));
}

absl::StatusOr<AccuracyMeter> AccuracyMeter::Create(const v1::Tensor& output) {
  if (!std::isfinite(output.scale()) || output.scale() < 0) {
    return absl::InvalidArgumentError(absl::StrCat("a scale must be above zero, not ", output.scale()));
  }
  HF_ASSIGN_OR_RETURN(const ElementType output_type, FindElementType(output.dtype()));
  HF_ASSIGN_OR_RETURN(const ElementType golden_type, FindElementType(output.scale() > 0 ? "float32" : output.dtype()));
  return AccuracyMeter(output, golden_type, output_type);
}

absl::StatusOr<AccuracyMeter> AccuracyMeter::Create(const v1::Reference& reference, int index,
                                                    const std::filesystem::path& folder) {
  HF_ASSIGN_OR_RETURN(AccuracyMeter meter, Create(reference.outputs(index)));
  std::vector<int64_t> labels;
  if (reference.has_labelled_output() && reference.labelled_output() == index) {
    HF_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(folder / "labels.raw"));
    labels.resize(bytes.size() / sizeof(int64_t));
    if (!labels.empty()) std::memcpy(labels.data(), bytes.data(), labels.size() * sizeof(int64_t));
  }
  meter.classifier_ = absl::c_linear_search(reference.classifiers(), index);
  int64_t classes = 1;
  for (const int64_t size : meter.tensor_.shape()) {
    if (meter.classifier_ && size > 1) classes = size;
  }
  if (meter.classifier_ || !labels.empty()) meter.choices_.emplace(classes, std::move(labels));
  return meter;
}

AccuracyMeter::AccuracyMeter(v1::Tensor tensor, ElementType golden_type, ElementType output_type)
    : tensor_(std::move(tensor)),
      golden_type_(golden_type),
      output_type_(output_type),
      parts_({tensor_.shape().begin(), tensor_.shape().end()}) {
  if (golden_type_.is_float && tensor_.shape_size() == 2 && tensor_.shape(1) > 1) choices_.emplace(tensor_.shape(1));
}

int64_t AccuracyMeter::OutputBytes(int64_t golden_bytes) const {
  return static_cast<int64_t>(golden_bytes / golden_type_.bytes * output_type_.bytes);
}

absl::Status AccuracyMeter::CheckSizes(int64_t golden_bytes, int64_t output_bytes) const {
  const int64_t row = choices_ ? choices_->classes() : 1;
  if (golden_bytes % golden_type_.bytes != 0 || golden_bytes / golden_type_.bytes % row != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the golden values' ", golden_bytes, " bytes are not whole ",
                                                   golden_type_.name, row > 1 ? " rows" : " elements"));
  }
  if (output_bytes != OutputBytes(golden_bytes)) {
    return absl::InvalidArgumentError(absl::StrCat("the output has ", output_bytes, " bytes, but ",
                                                   golden_bytes / golden_type_.bytes, " elements of ",
                                                   output_type_.name, " take ", OutputBytes(golden_bytes)));
  }
  return absl::OkStatus();
}

absl::Status AccuracyMeter::Add(absl::string_view golden, absl::string_view output) {
  HF_RETURN_IF_ERROR(CheckSizes(std::ssize(golden), std::ssize(output)));
  AddElements(golden.data(), output.data(), static_cast<int64_t>(golden.size() / golden_type_.bytes));
  EndSample();
  return absl::OkStatus();
}

absl::Status AccuracyMeter::AddFiles(const std::filesystem::path& golden, const std::filesystem::path& output) {
  constexpr int64_t kPieceElements = 1 << 16;
  HF_ASSIGN_OR_RETURN(const int64_t golden_bytes, FileSize(golden));
  HF_ASSIGN_OR_RETURN(const int64_t output_bytes, FileSize(output));
  HF_RETURN_IF_ERROR(CheckSizes(golden_bytes, output_bytes));
  std::ifstream golden_file(golden, std::ios::binary);
  std::ifstream output_file(output, std::ios::binary);
  std::vector<char> golden_piece;
  std::vector<char> output_piece;
  for (auto left = static_cast<int64_t>(golden_bytes / golden_type_.bytes); left > 0; left -= kPieceElements) {
    const int64_t count = std::min(left, kPieceElements);
    HF_RETURN_IF_ERROR(ReadExactly(golden_file, golden, count * golden_type_.bytes, golden_piece));
    HF_RETURN_IF_ERROR(ReadExactly(output_file, output, count * output_type_.bytes, output_piece));
    AddElements(golden_piece.data(), output_piece.data(), count);
  }
  EndSample();
  return absl::OkStatus();
}

void AccuracyMeter::AddElements(const char* golden, const char* output, int64_t count) {
  for (; count > 0; --count, golden += golden_type_.bytes, output += output_type_.bytes) {
    const long double expected = golden_type_.read(golden);
    long double actual = output_type_.read(output);
    if (tensor_.scale() > 0) actual = (actual - tensor_.zero_point()) * tensor_.scale();
    if (choices_) choices_->Add(expected, actual);
    if (!std::isfinite(expected) || !std::isfinite(actual)) {
      golden_has_nan_ |= std::isnan(expected);
      incomparable_ |= expected != actual;
      parts_.Add(0, 0);
      continue;
    }
    const long double error = std::abs(expected - actual);
    if (golden_type_.is_float) {
      parts_.Add(static_cast<double>(expected), static_cast<double>(error));
    } else {
      AddInteger(expected, actual);
    }
    sums_.Add(expected, actual);
    sample_.Add(expected, actual);
    error_energy_ += error * error;
    largest_error_ = std::max(largest_error_, error);
  }
}

void AccuracyMeter::AddInteger(long double golden, long double output) {
  const int equal = golden == output ? 1 : 0;
  all_ = {all_.values + 1, all_.equal + equal};
  if (golden != 0 || output != 0) not_zero_ = {not_zero_.values + 1, not_zero_.equal + equal};
}

void AccuracyMeter::Sums::Add(long double golden, long double output) {
  golden_energy += golden * golden;
  output_energy += output * output;
  dot_product += golden * output;
}

double AccuracyMeter::Sums::Cosine() const {
  const long double norms = std::sqrt(golden_energy) * std::sqrt(output_energy);
  if (norms > 0) return Clamp(dot_product / norms, 1);
  return golden_energy == output_energy ? 1 : 0;
}

void AccuracyMeter::EndSample() {
  const double cosine = std::exchange(sample_, {}).Cosine();
  const double distance = cosine - mean_cosine_;
  mean_cosine_ += distance / static_cast<double>(++samples_);
  squared_distances_ += distance * (cosine - mean_cosine_);
}

// The values of one sample go together, so it counts once. Only the rows of a batch of scores count each.
void AccuracyMeter::SetIntervals(v1::OutputAccuracy& result) const {
  if (result.has_agreement()) {
    *result.mutable_agreement_interval() = ShareInterval(result.agreement(), samples_);
    return;
  }
  if (result.has_top1_agreement()) {
    const int64_t batch = tensor_.shape_size() == 2 ? std::max<int64_t>(tensor_.shape(0), 1) : 1;
    *result.mutable_agreement_interval() = ShareInterval(result.top1_agreement(), samples_ * batch);
  }
  result.set_mean_cosine(incomparable_ ? 0 : mean_cosine_);
  if (samples_ < 2 || incomparable_) return;
  v1::Interval& interval = *result.mutable_cosine_interval() = MeanInterval(mean_cosine_, squared_distances_, samples_);
  interval.set_low(std::max(interval.low(), -1.0));
  interval.set_high(std::min(interval.high(), 1.0));
}

// A mask or a map of classes that is mostly zero would agree well with a binary that gives nothing else.
void AccuracyMeter::SetAgreement(v1::OutputAccuracy& result) const {
  result.set_agreement(static_cast<double>(all_.equal) / static_cast<double>(all_.values));
  if (2 * not_zero_.equal >= not_zero_.values) return;
  result.mutable_weakest_part()->set_place("the values that are not zero");
  result.mutable_weakest_part()->set_sqnr_db(SqnrDb(sums_.golden_energy, error_energy_));
}

v1::OutputAccuracy AccuracyMeter::Result() const {
  v1::OutputAccuracy result;
  result.set_name(tensor_.name());
  result.set_dtype(tensor_.dtype());
  result.set_float_model_nan(golden_has_nan_);
  result.set_all_zero(!incomparable_ && sums_.golden_energy == 0 && sums_.output_energy == 0);
  if (result.all_zero()) return result;
  result.set_classifier(classifier_);
  if (choices_) choices_->Report(result);
  if (all_.values > 0) SetAgreement(result);
  SetIntervals(result);
  if (incomparable_) {
    result.set_sqnr_db(-kSqnrLimitDb);
    result.set_max_abs_error(std::numeric_limits<double>::max());
  } else if (error_energy_ == 0) {
    result.set_sqnr_db(kSqnrLimitDb);
    result.set_cosine(1);
  } else {
    result.set_sqnr_db(SqnrDb(sums_.golden_energy, error_energy_));
    if (std::optional<v1::OutputPart> part = parts_.Weakest()) *result.mutable_weakest_part() = *std::move(part);
    result.set_cosine(sums_.Cosine());
    result.set_max_abs_error(Clamp(largest_error_, std::numeric_limits<double>::max()));
  }
  return result;
}

absl::string_view AccuracyMeter::Caveat() const {
  if (golden_has_nan_) return "the float model itself gives NaN on these inputs";
  if (incomparable_) return "the binary gives NaN, or it and the float model differ in an infinity";
  if (sums_.golden_energy > 0) return "";
  return sums_.output_energy > 0 ? "the float model gives no finite value but zero on these inputs"
                                 : "both sides give no finite value but zero on these inputs, which proves nothing";
}

void AccuracyMeter::AddResult(const std::string& graph, v1::Validation& validation) const {
  (*validation.add_outputs() = Result()).set_graph(graph);
  if (Caveat().empty()) return;
  AddNotice(Notice::kDegenerateOutput, absl::StrCat("Output '", tensor_.name(), "': ", Caveat(), "."), validation);
}

}  // namespace hexforge
