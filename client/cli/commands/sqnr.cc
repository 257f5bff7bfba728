// `hexforge sqnr`.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "common/ids/ids.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/accuracy_meter.h"
#include "common/qnn/accuracy/encodings.h"
#include "common/text/printable.h"
#include "common/text/table.h"

namespace hexforge {
namespace {

constexpr int64_t kMaxEncodingBytes = 1 << 20;

struct SqnrFlags {
  std::vector<std::string> golden;
  std::vector<std::string> output;
  std::optional<std::string> encoding;
  std::optional<std::string> dtype;
  std::optional<std::string> min_sqnr;
};

void AddFlags(const FlagGroup& group, SqnrFlags& flags) {
  group.Add("-g,--golden", "FILE...", flags.golden, "The right values: raw float32 files").Required();
  group.Add("-o,--output", "FILE...", flags.output, "A raw file for each, in order").Required();
  group.Add("-e,--encoding", "FILE", flags.encoding, "For quantized outputs: a 'scale zero_point' line for each");
  group.Add("-d,--dtype", "TYPE", flags.dtype, "The outputs' type, such as uint8 (default: float32)");
  group.Add("--min-sqnr", "DB", flags.min_sqnr, "Exit with 1 if any output is below this");
}

absl::StatusOr<std::vector<v1::Tensor>> ReadEncodings(const std::string& file, size_t outputs) {
  HF_ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxEncodingBytes));
  HF_ASSIGN_OR_RETURN(std::vector<v1::Tensor> tensors, Annotate(ParseEncodings(text), file));
  if (tensors.size() == outputs) return tensors;
  return absl::InvalidArgumentError(
      absl::StrCat(file, " needs one 'scale zero_point' line for each output: ", outputs, ", not ", tensors.size()));
}

absl::StatusOr<std::vector<v1::Tensor>> DescribeOutputs(const SqnrFlags& flags) {
  if (flags.golden.size() != flags.output.size()) {
    return absl::InvalidArgumentError(absl::StrCat("--golden and --output must name as many files, not ",
                                                   flags.golden.size(), " and ", flags.output.size()));
  }
  const std::string dtype = absl::AsciiStrToLower(Typed(flags.dtype.value_or("float32")));
  HF_ASSIGN_OR_RETURN(const ElementType type, FindElementType(dtype));
  if (flags.encoding && type.is_float) {
    return absl::InvalidArgumentError("--encoding is for quantized outputs: give their type, such as --dtype uint8");
  }
  std::vector<v1::Tensor> tensors(flags.output.size());
  if (flags.encoding) {
    HF_ASSIGN_OR_RETURN(tensors, ReadEncodings(*flags.encoding, tensors.size()));
  }
  for (size_t index = 0; v1::Tensor & tensor : tensors) {
    tensor.set_name(Printable(flags.output[index++]));
    tensor.set_dtype(dtype);
    // A scale tells the meter that the golden values are float32, whatever the output's type.
    if (!flags.encoding) tensor.set_scale(1);
  }
  return tensors;
}

absl::Status Measure(const std::string& golden, const std::string& output, const v1::Tensor& tensor,
                     v1::Validation& result) {
  HF_ASSIGN_OR_RETURN(AccuracyMeter meter, AccuracyMeter::Create(tensor));
  HF_RETURN_IF_ERROR(meter.AddFiles(golden, output));
  if (std::error_code error; std::filesystem::is_empty(golden, error)) {
    return absl::InvalidArgumentError("both files are empty");
  }
  *result.add_outputs() = meter.Result();
  const std::string lead = tensor.name() + ": ";
  if (!meter.Caveat().empty()) AddNotice(Notice::kDegenerateOutput, absl::StrCat(lead, meter.Caveat()), result);
  if (tensor.zero_point() < 0 && tensor.dtype().starts_with("uint")) {
    AddNotice(Notice::kNegativeZeroPoint, lead + "its zero point is negative: if that is QNN's offset, drop the sign",
              result);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Validation> Compare(const SqnrFlags& flags) {
  v1::Validation result;
  HF_ASSIGN_OR_RETURN(const double gate, flags.min_sqnr ? ParseDecibels(*flags.min_sqnr) : -kSqnrLimitDb);
  HF_ASSIGN_OR_RETURN(const std::vector<v1::Tensor> tensors, DescribeOutputs(flags));
  for (size_t index = 0; index < tensors.size(); ++index) {
    HF_RETURN_IF_ERROR(Annotate(Measure(flags.golden[index], flags.output[index], tensors[index], result),
                                absl::StrCat(flags.output[index], " against ", flags.golden[index])));
  }
  result.set_samples(1);
  result.set_min_sqnr_db(gate);
  result.set_passed(std::ranges::all_of(result.outputs(), [&](const auto& one) { return one.sqnr_db() >= gate; }));
  return result;
}

std::string Format(const v1::Validation& result) {
  Rows rows = {{"OUTPUT", "SQNR", "COSINE", "LARGEST ERROR"}};
  for (const v1::OutputAccuracy& output : result.outputs()) {
    rows.push_back({output.name(), absl::StrFormat("%.2f dB", output.sqnr_db()),
                    absl::StrFormat("%.6f", output.cosine()), absl::StrFormat("%.4g", output.max_abs_error())});
    if (output.sqnr_db() < result.min_sqnr_db()) {
      rows.back().push_back(absl::StrCat("below the gate of ", result.min_sqnr_db(), " dB"));
    }
  }
  std::string text = FormatTable(rows);
  for (const v1::Notice& notice : result.notices()) absl::StrAppend(&text, "Notice: ", notice.text(), "\n");
  return text;
}

Outcome Sqnr(const Context& context, const SqnrFlags& flags) {
  HF_ASSIGN_OR_RETURN(const v1::Validation result, AsWrongInput(Compare(flags)));
  PrintResult(context, result, [&] { return Format(result); });
  return result.passed() ? Exit::kPassed : Exit::kFailed;
}

const Registration kSqnr({.name = "sqnr",
                          .summary = "Compare raw outputs with their golden values",
                          .examples = {"sqnr --golden golden_0.raw --output output_0_0.raw --min-sqnr 20",
                                       "sqnr -g a.raw b.raw -o qa.raw qb.raw --encoding encoding.txt --dtype uint8"},
                          .uses_server = false},
                         AddFlags, Sqnr);

}  // namespace
}  // namespace hexforge
