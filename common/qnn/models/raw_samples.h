// Samples that are not arrays yet: a zip of pictures, or lines of text. The toolchain decodes them, in its sandbox.
#pragma once

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/qnn/models/zip_archive.h"
#include "hexforge/v1/diagnosis.pb.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

// By its path in a folder or a zip. What is hidden, or is a Mac's note beside a file, is none.
bool IsPicture(absl::string_view path);
bool HasPictures(const ZipArchive& archive);

enum class SampleForm { kArrays, kPictures, kText };
// For a file that `CheckSamples` has passed.
SampleForm FormOfSamples(absl::string_view bytes);

// These give why `file`, in quotes, cannot feed these inputs.
std::optional<v1::Diagnosis> CheckPictures(absl::string_view file, const std::vector<v1::Tensor>& inputs,
                                           bool has_mean_and_std);
std::optional<v1::Diagnosis> CheckSentences(absl::string_view file, const std::vector<v1::Tensor>& inputs);

}  // namespace hexforge
