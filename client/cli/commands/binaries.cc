// The commands that look inside files: `inspect`, `dump` and `diff`.

#include "client/cli/estimate_text.h"
#include "client/cli/job_text.h"
#include "client/cli/registry.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "common/qnn/binaries/describe.h"
#include "common/qnn/binaries/diff.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/estimates/latency.h"
#include "common/qnn/models/model_info.h"
#include "common/text/enum_words.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "common/text/table.h"

namespace hexforge {
namespace {

struct FileFlags {
  std::string file;
  // For `diff`, the second file; for `dump`, the folder to write.
  std::string other;
};

void AddInspectFlags(const FlagGroup& group, FileFlags& flags) {
  group.Add("FILE", "", flags.file, "A .pte, a context binary, an .onnx, a .tflite or a .pt2").Required();
}

void AddDumpFlags(const FlagGroup& group, FileFlags& flags) {
  group.Add("FILE", "", flags.file, "A .pte, an EPContext .onnx or a compiled .tflite").Required();
  group.Add("-o,--output", "DIR", flags.other, "The folder to write").Required();
}

void AddDiffFlags(const FlagGroup& group, FileFlags& flags) {
  group.Add("A", "", flags.file, "A compiled file").Required();
  group.Add("B", "", flags.other, "Another").Required();
}

std::string FormatModel(const v1::ModelInfo& model) {
  std::string text;
  for (const v1::Diagnosis& problem : model.problems()) text += FormatDiagnosis(problem, "PROBLEM: ");
  Rows rows = {{"model", absl::StrCat(Word(model.format()), model.quantized() ? ", quantized" : "", ", not compiled")}};
  if (!model.torch_version().empty()) rows.push_back({"saved by", "PyTorch " + model.torch_version()});
  if (model.opset_version() != 0) rows.push_back({"opset", absl::StrCat(model.opset_version())});
  if (!model.content_sha256().empty()) rows.push_back({"content", model.content_sha256()});
  for (const v1::Tensor& input : model.inputs()) rows.push_back({"input", DescribeTensor(input)});
  for (const std::string& file : model.external_data()) rows.push_back({"external data", file});
  return text + FormatTable(rows);
}

Outcome Inspect(const Context& context, const FileFlags& flags) {
  const absl::StatusOr<v1::BinaryInfo> binary = AsWrongInput(InspectBinary(flags.file));
  if (binary.ok()) {
    return PrintResult(context, *binary, [&] { return Describe(*binary); });
  }
  HF_ASSIGN_OR_RETURN(const MappedFile mapped, AsWrongInput(MappedFile::Open(flags.file)));
  const v1::ModelInfo model = ReadModelInfo(mapped.bytes());
  if (model.format() == v1::MODEL_FORMAT_UNSPECIFIED) return binary.status();
  PrintResult(context, model, [&] { return FormatModel(model); });
  if (model.problems().empty()) return Exit::kPassed;
  // It may be a damaged binary that looks like a model, and then this is the reason that matters.
  if (RuntimeOf(model.format()).recognizes(mapped.bytes())) return binary.status();
  return Exit::kWrongInput;
}

Outcome Dump(const Context& context, const FileFlags& flags) {
  if (flags.other.empty()) return absl::InvalidArgumentError("-o needs the name of a folder");
  HF_ASSIGN_OR_RETURN(const v1::BinaryDump dump, AsWrongInput(DumpBinary(flags.file, flags.other)));
  return PrintResult(context, dump, [&] { return Describe(dump); });
}

// Empty if the binary has no sound one beside it.
std::optional<v1::Estimate> EstimateBeside(const std::string& binary, const v1::BinaryInfo& info) {
  const absl::StatusOr<std::string> text = ReadFile(binary + kCostsEnding);
  v1::Estimate estimate;
  if (!text.ok() || !FromJson(*text, estimate).ok()) return std::nullopt;
  estimate.set_binary(Printable(binary));
  estimate.clear_layers();
  for (v1::Estimate& other : *estimate.mutable_other_graphs()) other.clear_layers();
  AddMilliseconds(info.socs_size() == 1 ? info.socs(0) : "a binary that names no single SoC", {}, estimate);
  return estimate;
}

std::string FormatDiff(const v1::BinaryDiff& diff) {
  Rows rows;
  if (diff.has_first_estimate()) AddComparedEstimate(diff.first_estimate(), nullptr, rows);
  if (diff.has_second_estimate()) AddComparedEstimate(diff.second_estimate(), &diff.first_estimate(), rows);
  if (rows.empty()) return Describe(diff);
  return absl::StrCat(Describe(diff), "\nFrom the *", kCostsEnding, " beside each:\n", FormatTable(rows, "  "));
}

Outcome Diff(const Context& context, const FileFlags& flags) {
  HF_ASSIGN_OR_RETURN(const v1::BinaryInfo first, AsWrongInput(InspectBinary(flags.file)));
  HF_ASSIGN_OR_RETURN(const v1::BinaryInfo second, AsWrongInput(InspectBinary(flags.other)));
  v1::BinaryDiff diff = DiffBinaries(first, second);
  if (const auto estimate = EstimateBeside(flags.file, first)) *diff.mutable_first_estimate() = *estimate;
  if (const auto estimate = EstimateBeside(flags.other, second)) *diff.mutable_second_estimate() = *estimate;
  PrintResult(context, diff, [&] { return FormatDiff(diff); });
  return diff.verdict() == v1::DIFF_VERDICT_IDENTICAL ? Exit::kPassed : Exit::kFailed;
}

const Registration kInspect({.name = "inspect",
                             .summary = "Show what a compiled file or a model holds",
                             .examples = {"inspect out/SM8650/model.pte"},
                             .uses_server = false},
                            AddInspectFlags, Inspect);

const Registration kDump({.name = "dump",
                          .summary = "Write out the context binaries in a compiled file",
                          .examples = {"dump model.pte -o contexts"},
                          .uses_server = false},
                         AddDumpFlags, Dump);

const Registration kDiff({.name = "diff",
                          .summary = "Compare two compiled files; exit 1 if they differ",
                          .examples = {"diff old/model.pte new/model.pte"},
                          .uses_server = false},
                         AddDiffFlags, Diff);

}  // namespace
}  // namespace hexforge
