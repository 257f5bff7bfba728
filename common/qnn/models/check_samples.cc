#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/foreign_file.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/npy_header.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/raw_samples.h"
#include "common/qnn/models/sample_values.h"
#include "common/qnn/models/zip_archive.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

using Sizes = absl::Span<const int64_t>;

// Checksums and values are checked for this much, which keeps preflight quick. The step that loads the rest checks it.
constexpr uint64_t kVerifiedBytes = 64 << 20;

bool Matches(Sizes array, Sizes input) {
  return std::equal(array.begin(), array.end(), input.begin(), input.end(),
                    [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; });
}

// Nothing if the array does not fit. -1 if it does, but the count depends on a dynamic dimension.
std::optional<int64_t> CountSamples(Sizes array, Sizes input) {
  if (array.empty()) return input.empty() ? std::optional<int64_t>(1) : std::nullopt;
  if (Matches(array.subspan(1), input)) return array[0];
  if (input.empty() || !Matches(array.subspan(1), input.subspan(1))) return std::nullopt;
  if (input[0] < 0) return array[0] == 0 ? 0 : -1;
  if (array[0] == input[0]) return 1;
  if (input[0] == 0 || array[0] % input[0] != 0) return std::nullopt;
  return array[0] / input[0];
}

// The shape that the toolchain cuts it to.
std::vector<int64_t> CutDown(Sizes array, Sizes input) {
  std::vector<int64_t> cut(array.begin(), array.end());
  if (input.empty() || input[0] < 1) return cut;
  if (cut.size() == input.size() + 1) {
    cut[1] = static_cast<int64_t>(std::min(0x1p62, static_cast<double>(cut[0]) * static_cast<double>(cut[1])));
    cut.erase(cut.begin());
  }
  if (cut.size() != input.size()) return cut;
  if (cut[0] > input[0]) cut[0] -= cut[0] % input[0];
  for (size_t axis = 1; axis < cut.size(); ++axis) cut[axis] = std::min(cut[axis], input[axis]);
  return cut;
}

// How to make `array` fit, where that is a known slip.
std::string ShapeHint(Sizes array, Sizes input) {
  if (!input.empty() && input[0] == 1 && Matches(array, input.subspan(1))) {
    return "It lacks the batch dimension: save array[None].";
  }
  if (input.size() == 4 && array.size() >= 3) {
    std::vector<int64_t> first(array.begin(), array.end());
    if (array.size() == 3) first.insert(first.begin(), 1);
    std::vector<int64_t> last = first;
    std::rotate(first.end() - 3, first.end() - 1, first.end());
    std::rotate(last.end() - 3, last.end() - 2, last.end());
    const absl::string_view end = array.size() == 3 ? "[None]." : ".";
    if (CountSamples(first, input)) {
      return absl::StrCat("It looks channels-last (NHWC), and the model is NCHW: save np.moveaxis(array, -1, -3)", end);
    }
    if (CountSamples(last, input)) {
      return absl::StrCat("It looks channels-first (NCHW), and the model is NHWC: save np.moveaxis(array, -3, -1)",
                          end);
    }
  }
  return absl::StrCat("Save one sample (", FormatShape(input), "), or np.stack or np.concatenate of several.");
}

enum class Family { kFloat, kInteger, kOther };

Family FamilyOf(absl::string_view dtype) {
  if (absl::StrContains(dtype, "float")) return Family::kFloat;
  return absl::StrContains(dtype, "int") || dtype == "bool" ? Family::kInteger : Family::kOther;
}

// The array that the toolchain will take for the input. torch.export writes the names of inputs in lower case.
const ZipEntry* FindArray(const ZipArchive& archive, const std::string& input, size_t position) {
  const std::string name = input + ".npy";
  if (const ZipEntry* entry = archive.Find(name)) return entry;
  for (const ZipEntry& entry : archive.entries()) {
    if (absl::EqualsIgnoreCase(entry.name, name)) return &entry;
  }
  return archive.Find(absl::StrCat("arr_", position, ".npy"));
}

std::vector<std::string> ArrayNames(const ZipArchive& archive) {
  std::vector<std::string> names;
  for (const ZipEntry& entry : archive.entries()) {
    if (absl::EndsWith(entry.name, ".npy")) names.emplace_back(absl::StripSuffix(entry.name, ".npy"));
  }
  return names;
}

std::string TypeHint(const NpyHeader& array, const v1::Tensor& input) {
  if (array.dtype == "object") {
    return "Python objects are never unpickled. Give all samples one shape, and save np.stack(samples); save a dict "
           "with np.savez(file, **arrays).";
  }
  if (FamilyOf(array.dtype) == Family::kInteger && FamilyOf(input.dtype()) == Family::kFloat) {
    return "Preprocess the samples as your app does (for images, scale and normalize them), and save them as float32.";
  }
  return absl::StrCat("Save the values that the model is really given, as ", input.dtype(), ".");
}

class SampleChecker {
 public:
  SampleChecker(absl::string_view name, const std::vector<v1::Tensor>& inputs, const SampleUse& use)
      : file_(Quoted(name)), inputs_(inputs), use_(use) {}

  std::vector<v1::Diagnosis> Check(absl::string_view bytes) && {
    if (HasNpyMagic(bytes)) {
      CheckNpy(bytes);
      CheckLabels({});
    } else if (ZipArchive::HasMagic(bytes)) {
      CheckNpz(bytes);
    } else if (const ForeignFile file = *RecognizeForeignFile(bytes); use_.has_tokenizer && !file.failed_download) {
      Add(CheckSentences(file_, inputs_));
    } else {
      ReportForeign(file);
    }
    CheckCounts();
    CheckTotal();
    return std::move(problems_);
  }

 private:
  void Report(Cause cause, absl::string_view summary, absl::string_view fix) {
    problems_.push_back(MakeDiagnosis(cause, summary, fix));
  }

  void Add(const std::optional<v1::Diagnosis>& problem) {
    if (problem) problems_.push_back(*problem);
  }

  void CheckLabels(const std::vector<std::string>& arrays) {
    const auto has_labels = [](const std::string& name) {
      return absl::EqualsIgnoreCase(name, "labels") || absl::EqualsIgnoreCase(name, "label");
    };
    if (!use_.needs_labels || std::ranges::any_of(arrays, has_labels)) return;
    Report(Cause::kNoLabels, absl::StrCat(file_, " has no array 'labels', which --max-accuracy-drop needs."),
           "Save each sample's class under that name with np.savez, or use --min-agreement.");
  }

  std::string HowToSave() const {
    std::vector<std::string> names;
    for (const v1::Tensor& input : inputs_) names.push_back(input.name());
    return absl::StrCat(
        "Save one array for each input with np.savez, in order or under these names: ", QuotedList(names), ".");
  }

  void ReportForeign(const ForeignFile& file) {
    if (file.failed_download) return Report(file.cause, absl::StrCat(file_, " is ", file.what, "."), file.fix);
    Report(Cause::kNotSamples, absl::StrCat(file_, " is no .npz or .npy file: it is ", file.what, "."),
           HowToSave() + " Pictures go in a folder, and text needs --tokenizer.");
  }

  void ReportUnreadable(absl::string_view subject, const absl::Status& error) {
    if (absl::IsResourceExhausted(error)) {
      return Report(Cause::kSamplesTooLarge, absl::StrCat(subject, " is past a limit: ", error.message(), "."),
                    "Save fewer samples, in one array for each input. A few hundred are enough to calibrate.");
    }
    Report(Cause::kCorruptSamples, absl::StrCat(subject, " is cut off or damaged: ", error.message(), "."),
           "Save or download it again.");
  }

  void CheckNpy(absl::string_view bytes) {
    const absl::StatusOr<NpyHeader> array = ReadNpyHeader(bytes, bytes.size());
    if (inputs_.size() == 1) {
      CheckArray(file_, array, inputs_.front());
      if (array.ok()) CheckValues(file_, bytes.substr(0, kVerifiedBytes), *array, inputs_.front());
      return;
    }
    if (inputs_.empty()) return;
    Report(Cause::kSampleName, absl::StrCat(file_, " holds one array, and the model has ", inputs_.size(), " inputs."),
           HowToSave());
  }

  void CheckNpz(absl::string_view bytes) {
    const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxSamplesInflatedBytes);
    if (!archive.ok()) return ReportUnreadable(file_, archive.status());
    const std::vector<std::string> arrays = ArrayNames(*archive);
    std::vector<std::string> missing;
    if (arrays.empty() && HasPictures(*archive)) return Add(CheckPictures(file_, inputs_, use_.has_mean_and_std));
    if (arrays.empty() && !archive->entries().empty()) return ReportForeign(RecognizeArchive(*archive));
    CheckLabels(arrays);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const ZipEntry* entry = FindArray(*archive, inputs_[i].name(), i);
      if (entry == nullptr) {
        missing.push_back(inputs_[i].name());
      } else {
        CheckEntry(*entry, inputs_[i]);
      }
    }
    if (!missing.empty()) ReportMissing(missing, arrays);
  }

  void CheckEntry(const ZipEntry& entry, const v1::Tensor& input) {
    const std::string subject = absl::StrCat("Array ", Quoted(absl::StripSuffix(entry.name, ".npy")), " of ", file_);
    const absl::StatusOr<NpyHeader> array = ReadEntry(entry);
    CheckArray(subject, array, input);
    if (!array.ok() || FamilyOf(array->dtype) != Family::kFloat) return;
    const uint64_t share = kVerifiedBytes / inputs_.size();
    if (!entry.deflated) return CheckValues(subject, entry.packed.substr(0, share), *array, input);
    const absl::StatusOr<std::string> start = entry.Head(share);
    start.ok() ? CheckValues(subject, *start, *array, input) : ReportUnreadable(subject, start.status());
  }

  void CheckValues(absl::string_view subject, absl::string_view start, const NpyHeader& array,
                   const v1::Tensor& input) {
    if (FamilyOf(input.dtype()) != Family::kFloat) return;
    const std::optional<UnfitValue> unfit = FindUnfitValue(start, array, input.dtype(), use_.calibrates);
    if (!unfit) return;
    const auto refuse = [&](absl::string_view what, absl::string_view why, absl::string_view fix) {
      Report(Cause::kSampleValue, absl::StrCat(subject, " holds ", what, " at ", unfit->place, why, "."), fix);
    };
    if (std::isnan(unfit->value)) return refuse("NaN", "", "Remove that sample, or mend the step that made it.");
    const absl::string_view fix =
        unfit->value < 0 ? "Remove that sample, or clip its values: an attention mask needs no less than -100."
                         : "Remove that sample, or clip its values.";
    if (std::isinf(unfit->value)) {
      return refuse(unfit->value < 0 ? "minus infinity" : "infinity", ", which no quantized range can hold", fix);
    }
    refuse(absl::StrCat(unfit->value),
           absl::StrCat(", which is infinity in the ", input.dtype(), " of the input ", Quoted(input.name())), fix);
  }

  absl::StatusOr<NpyHeader> ReadEntry(const ZipEntry& entry) {
    if (entry.size <= bytes_to_verify_) {
      bytes_to_verify_ -= entry.size;
      HF_RETURN_IF_ERROR(entry.Stream([](absl::string_view) {}));
    }
    HF_ASSIGN_OR_RETURN(const std::string head, entry.Head(kMaxNpyHeaderBytes));
    return ReadNpyHeader(head, entry.size);
  }

  void ReportMissing(const std::vector<std::string>& missing, const std::vector<std::string>& arrays) {
    std::vector<std::string> spare;
    for (size_t i = 0; i < arrays.size() && spare.size() < 100; ++i) {
      const auto same = [&](const v1::Tensor& input) { return input.name() == arrays[i]; };
      if (arrays[i].size() <= 200 && std::none_of(inputs_.begin(), inputs_.end(), same)) spare.push_back(arrays[i]);
    }
    const std::vector<std::string> near = NearestChoices(missing.front(), spare);
    Report(
        Cause::kSampleName,
        absl::StrCat(file_, " has no array for the input", missing.size() > 1 ? "s " : " ", QuotedList(missing),
                     ". Its arrays: ", QuotedList(arrays), "."),
        absl::StrCat(
            near.empty() ? "" : absl::StrCat("Is ", Quoted(near.front()), " meant for ", Quoted(missing.front()), "? "),
            HowToSave()));
  }

  void CheckArray(absl::string_view subject, const absl::StatusOr<NpyHeader>& array, const v1::Tensor& input) {
    if (!array.ok()) return ReportUnreadable(subject, array.status());
    // The model has a problem of its own for that.
    if (input.dtype().empty()) return;
    const std::string takes = absl::StrCat(", and the input ", Quoted(input.name()), " takes ");
    if (FamilyOf(array->dtype) != FamilyOf(input.dtype())) {
      Report(Cause::kSampleType, absl::StrCat(subject, " has the type ", array->dtype, takes, input.dtype(), "."),
             TypeHint(*array, input));
    }
    // The shape of an array of objects says nothing of what is in them.
    if (array->dtype == "object") return;
    const std::optional<int64_t> count =
        CountSamples(use_.are_cut_down ? CutDown(array->shape, input.shape()) : array->shape, input.shape());
    if (count == 0 || (!count && !array->shape.empty() && array->shape[0] == 0)) {
      Report(Cause::kNoSamples, absl::StrCat(subject, " holds no samples."), "Save at least one sample.");
    } else if (!count) {
      Report(Cause::kSampleShape,
             absl::StrCat(subject, " is ", FormatShape(array->shape), takes, FormatShape(input.shape()), "."),
             use_.are_cut_down ? "Save the samples at the largest size: they are cut down for the others."
                               : ShapeHint(array->shape, input.shape()));
    } else if (*count > 0) {
      counts_.emplace_back(input.name(), *count);
    }
  }

  void CheckCounts() {
    const auto differs = [&](const auto& count) { return count.second != counts_.front().second; };
    const auto odd = std::find_if(counts_.begin(), counts_.end(), differs);
    if (odd == counts_.end()) return;
    Report(Cause::kSampleCount,
           absl::StrCat(file_, " has unequal numbers of samples: ", counts_.front().second, " for ",
                        Quoted(counts_.front().first), " and ", odd->second, " for ", Quoted(odd->first), "."),
           "Save as many samples for each input. Repeat an input that never changes.");
  }

  // A model has at least one output. The step that runs it knows how many.
  void CheckTotal() {
    if (!use_.validates || counts_.empty()) return;
    const int64_t count = counts_.front().second;
    const int64_t most = kMaxValidationTensors / (std::ssize(inputs_) + (use_.has_float_model ? 1 : 0));
    if (count <= most) return;
    Report(Cause::kTooManySamples,
           absl::StrCat(file_, " has ", count,
                        " samples to validate on, whose inputs and outputs together pass the limit of ",
                        kMaxValidationTensors, " tensors."),
           absl::StrCat("Keep at most ", most, " samples",
                        use_.has_float_model ? ", and fewer if the model has several outputs." : "."));
  }

  const std::string file_;
  const std::vector<v1::Tensor>& inputs_;
  const SampleUse use_;
  uint64_t bytes_to_verify_ = kVerifiedBytes;
  std::vector<std::pair<std::string, int64_t>> counts_;
  std::vector<v1::Diagnosis> problems_;
};

}  // namespace

std::vector<v1::Diagnosis> CheckSamples(absl::string_view name, absl::string_view bytes,
                                        const std::vector<v1::Tensor>& inputs, const SampleUse& use) {
  return SampleChecker(name, inputs, use).Check(bytes);
}

std::vector<std::string> SampleNames(absl::string_view bytes) {
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxSamplesInflatedBytes);
  std::vector<std::string> names = archive.ok() ? ArrayNames(*archive) : std::vector<std::string>();
  for (std::string& name : names) name = Printable(name);
  return names;
}

}  // namespace hexforge
