#include "server/jobs/compile/io_options.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "common/ids/ids.h"
#include "common/qnn/models/problem.h"
#include "server/jobs/compile/options.h"

namespace hexforge {
namespace {

std::optional<v1::Diagnosis> CheckPixelInput(const v1::Tensor& input, const v1::PictureSpec& pictures) {
  const auto is_channels = [&](int axis) { return input.shape(axis) == 1 || input.shape(axis) == 3; };
  const std::string flag = "--pixels " + Quoted(input.name());
  if (!input.dtype().starts_with("float") || input.shape_size() != 4 || !(is_channels(1) || is_channels(3))) {
    return MakeDiagnosis(Cause::kOptionConflict,
                         absl::StrCat(flag, " is ", input.dtype(), " ", FormatShape(input.shape()),
                                      ", which is no batch of float pictures with 1 or 3 channels."),
                         "Leave it out.");
  }
  if (pictures.mean().empty()) {
    return MakeDiagnosis(Cause::kOptionConflict, flag + " needs to know how the model's pictures are normalized.",
                         "Give --mean and --std. For pixels from 0 to 1 as they are, that is --mean 0 --std 1.");
  }
  if (std::max(pictures.mean_size(), pictures.std_size()) <= input.shape(is_channels(1) ? 1 : 3)) return std::nullopt;
  return MakeDiagnosis(Cause::kOptionConflict, flag + " takes grey pictures.",
                       "Give one number as --mean and as --std.");
}

std::optional<v1::Diagnosis> CheckPixels(const records::Job& job, const std::string& name) {
  std::vector<std::string> names;
  for (int i = 0; i < job.graphs_size(); ++i) {
    for (const v1::Tensor& input : job.graphs(i).inputs()) {
      if (!absl::c_linear_search(names, input.name())) names.push_back(input.name());
      if (input.name() != name) continue;
      if (auto problem = CheckPixelInput(input, job.view().compile().graphs(i).pictures())) return problem;
    }
  }
  if (absl::c_linear_search(names, name)) return std::nullopt;
  return MakeDiagnosis(Cause::kUnknownInput,
                       absl::StrCat("--pixels names ", Quoted(name), ", which is no input of the model."),
                       absl::StrCat("The model's inputs: ", QuotedList(names), "."));
}

}  // namespace

std::vector<std::string> IoOptionsUsed(const v1::CompileOptions& options) {
  std::vector<std::string> used;
  if (options.quantize_io()) used.emplace_back("quantize_io");
  if (options.int32_io()) used.emplace_back("int32_io");
  if (!options.channels_last().empty()) used.emplace_back("channels_last");
  if (!options.pixels().empty()) used.emplace_back("pixels");
  return used;
}

std::vector<v1::Diagnosis> CheckIoOptions(const records::Job& job, const v1::CompileOptions& options) {
  std::vector<v1::Diagnosis> problems;
  if (options.quantize_io() && options.precision() == kFp16) {
    problems.push_back(MakeDiagnosis(Cause::kOptionConflict, "--quantize-io applies only to a quantized model.",
                                     "Give a --precision such as 8a8w, or drop it. --pixels works at fp16 too."));
  }
  if (options.backend() == v1::BACKEND_GPU && !options.pixels().empty()) {
    problems.push_back(MakeDiagnosis(Cause::kOptionConflict, "Pixels are a quantized tensor, which only the NPU takes.",
                                     "Drop --pixels, or use --backend htp."));
  }
  for (const std::string& name : options.pixels()) {
    if (std::optional<v1::Diagnosis> problem = CheckPixels(job, name)) problems.push_back(*std::move(problem));
  }
  return problems;
}

}  // namespace hexforge
