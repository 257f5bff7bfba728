#include "common/qnn/models/raw_samples.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/npy_header.h"
#include "common/qnn/models/problem.h"

namespace hexforge {
namespace {

constexpr absl::string_view kEndings[] = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm"};
constexpr char kOtherwise[] = "Preprocess the samples as your app does, and save them as an .npz.";

bool TakesPictures(const v1::Tensor& input) {
  const int rank = input.shape_size();
  const auto has_channels = [&](int axis) { return input.shape(axis) == 1 || input.shape(axis) == 3; };
  return (rank == 3 || rank == 4) && (has_channels(rank - 3) || has_channels(rank - 1)) &&
         (absl::StartsWith(input.dtype(), "float") || input.dtype() == "uint8");
}

}  // namespace

bool IsPicture(absl::string_view path) {
  const bool hidden = absl::StartsWith(path, ".") || absl::StrContains(path, "/.");
  return !hidden && absl::c_any_of(kEndings, [&](auto ending) { return absl::EndsWithIgnoreCase(path, ending); });
}

bool HasPictures(const ZipArchive& archive) {
  return absl::c_any_of(archive.entries(), [](const ZipEntry& entry) { return IsPicture(entry.name); });
}

SampleForm FormOfSamples(absl::string_view bytes) {
  if (!ZipArchive::HasMagic(bytes)) return HasNpyMagic(bytes) ? SampleForm::kArrays : SampleForm::kText;
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxSamplesInflatedBytes);
  const auto is_array = [](const ZipEntry& entry) { return absl::EndsWith(entry.name, ".npy"); };
  return archive.ok() && absl::c_none_of(archive->entries(), is_array) ? SampleForm::kPictures : SampleForm::kArrays;
}

std::optional<v1::Diagnosis> CheckPictures(absl::string_view file, const std::vector<v1::Tensor>& inputs,
                                           bool has_mean_and_std) {
  if (inputs.size() != 1) {
    return MakeDiagnosis(Cause::kSampleName,
                         absl::StrCat(file, " holds pictures, and the model has ", inputs.size(), " inputs."),
                         kOtherwise);
  }
  const v1::Tensor& input = inputs[0];
  const std::string takes = absl::StrCat(file, " holds pictures, and the input ", Quoted(input.name()), " takes ",
                                         input.dtype(), " of ", FormatShape(input.shape()));
  if (!TakesPictures(input)) return MakeDiagnosis(Cause::kSampleShape, takes + ".", kOtherwise);
  if (input.dtype() == "uint8") {
    if (!has_mean_and_std) return std::nullopt;
    return MakeDiagnosis(Cause::kSampleType, takes + ", which are plain pixels.", "Drop --mean and --std.");
  }
  if (has_mean_and_std) return std::nullopt;
  return MakeDiagnosis(Cause::kSampleType, takes + ", but nothing says how to normalize them.",
                       "Give what the model was trained with: --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 for "
                       "most ImageNet models, or --mean 0 --std 1 for pixels from 0 to 1.");
}

std::optional<v1::Diagnosis> CheckSentences(absl::string_view file, const std::vector<v1::Tensor>& inputs) {
  const auto odd =
      absl::c_find_if(inputs, [](const v1::Tensor& input) { return input.shape_size() < 1 || input.shape_size() > 2; });
  if (odd == inputs.end()) return std::nullopt;
  return MakeDiagnosis(Cause::kSampleShape,
                       absl::StrCat(file, " is taken for text, and the input ", Quoted(odd->name()), " takes ",
                                    FormatShape(odd->shape()), ", which is no row of tokens."),
                       kOtherwise);
}

}  // namespace hexforge
