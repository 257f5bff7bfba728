#include "common/qnn/binaries/describe.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/qnn/binaries/runtime.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

// Leaves out a row with no value.
void AddRow(std::string& text, int indent, absl::string_view label, absl::string_view value) {
  constexpr int kValueColumn = 16;
  if (!value.empty()) absl::StrAppendFormat(&text, "%*s%-*s %s\n", indent, "", kValueColumn - indent - 1, label, value);
}

void AddTensors(std::string& text, int indent, const Tensors& inputs, const Tensors& outputs) {
  for (int i = 0; i < inputs.size(); ++i) AddRow(text, indent, absl::StrCat("input ", i), DescribeTensor(inputs[i]));
  for (int i = 0; i < outputs.size(); ++i) AddRow(text, indent, absl::StrCat("output ", i), DescribeTensor(outputs[i]));
}

void AddOptions(std::string& text, const std::map<std::string, std::string>& options) {
  constexpr size_t kWidth = 84;
  std::string line;
  absl::string_view label = "options";
  for (const auto& [name, value] : options) {
    if (!line.empty() && line.size() + name.size() + value.size() + 2 > kWidth) {
      AddRow(text, 4, std::exchange(label, ""), std::exchange(line, ""));
    }
    absl::StrAppend(&line, line.empty() ? "" : " ", name, "=", value);
  }
  AddRow(text, 4, label, line);
}

// `shown` holds the options that were listed last.
void AddMethod(std::string& text, const v1::Method& method, std::map<std::string, std::string>& shown) {
  absl::StrAppend(&text, "\nMethod ", method.name(), "\n");
  AddTensors(text, 2, method.inputs(), method.outputs());
  if (method.planned_bytes() > 0) AddRow(text, 2, "memory", FormatBytes(method.planned_bytes()));
  for (const v1::OperatorCount& entry : method.cpu_operators()) {
    AddRow(text, 2, "on the CPU", absl::StrCat(entry.name(), " x", entry.count()));
  }
  for (int i = 0; i < method.delegates_size(); ++i) {
    const v1::Delegate& delegate = method.delegates(i);
    AddRow(text, 2, absl::StrCat("delegate ", i), absl::StrCat(delegate.id(), ", payload ", delegate.payload()));
    const std::map<std::string, std::string> options(delegate.options().begin(), delegate.options().end());
    if (options.empty()) continue;
    if (options == shown) {
      AddRow(text, 4, "options", "as above");
    } else {
      AddOptions(text, options);
      shown = options;
    }
  }
}

void AddPayload(std::string& text, int index, const v1::Payload& payload) {
  absl::StrAppend(&text, "\nPayload ", index, ": ", DescribeKind(payload.kind()), "\n");
  AddRow(text, 2, "file", payload.file());
  if (!payload.sha256().empty()) AddRow(text, 2, "size", FormatBytes(payload.size_bytes()));
  AddRow(text, 2, "SHA-256", payload.sha256());
  AddRow(text, 2, "backend", payload.backend());
  AddRow(text, 2, "SoC", DescribeSocs(payload));
  AddRow(text, 2, "QNN", payload.qnn_build());
  for (const v1::ContextGraph& graph : payload.graphs()) {
    AddRow(text, 2, "graph", graph.name());
    AddTensors(text, 4, graph.inputs(), graph.outputs());
  }
}

void AddDifferences(std::string& text, absl::string_view title,
                    const google::protobuf::RepeatedPtrField<v1::Difference>& differences) {
  if (!differences.empty()) absl::StrAppend(&text, "\n", title, "\n");
  const auto side = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  for (const v1::Difference& entry : differences) {
    absl::StrAppend(&text, "  ", entry.property(), ": ", side(entry.first()), " -> ", side(entry.second()), "\n");
  }
}

}  // namespace

std::string DescribeTensor(const v1::Tensor& tensor) {
  const auto dimension = [](std::string* text, int64_t size) { *text += size < 0 ? "?" : absl::StrCat(size); };
  std::string text = absl::StrCat(tensor.name(), tensor.name().empty() ? "" : " ", tensor.dtype(), "[",
                                  absl::StrJoin(tensor.shape(), ",", dimension), "]");
  // Nine digits tell any two of QNN's 32-bit scales apart.
  if (tensor.scale() != 0)
    absl::StrAppendFormat(&text, " scale %.9g zero point %d", tensor.scale(), tensor.zero_point());
  if (tensor.channels_last()) text += ", channels last";
  if (!tensor.mean().empty()) {
    absl::StrAppend(&text, ", pixels with mean ", absl::StrJoin(tensor.mean(), ","), " and std ",
                    absl::StrJoin(tensor.std(), ","));
  }
  return text;
}

std::string DescribeSocs(const v1::Payload& payload) {
  return absl::StrJoin(payload.socs(), ", ", [](std::string* text, const v1::PayloadSoc& soc) {
    *text += soc.name();
    if (soc.htp_version() == 0) return;
    absl::StrAppend(text, " (HTP v", soc.htp_version());
    if (soc.vtcm_mb() != 0) absl::StrAppend(text, ", ", soc.vtcm_mb(), " MB VTCM");
    *text += ")";
  });
}

std::string DescribeKind(v1::PayloadKind kind) {
  switch (kind) {
    case v1::PAYLOAD_KIND_CONTEXT_BINARY:
      return "context binary";
    case v1::PAYLOAD_KIND_FLEXIBLE_CONTEXT_BINARY:
      return "flexible context binary";
    case v1::PAYLOAD_KIND_ONLINE_PREPARE:
      return "graph for online prepare";
    case v1::PAYLOAD_KIND_QCIR:
      return "QCIR graph for online prepare";
    default:
      return "another backend's data";
  }
}

std::string Describe(const v1::BinaryInfo& info) {
  std::string text = absl::StrCat(RuntimeOf(info.format()).binary_kind, "\n");
  AddRow(text, 2, "size", FormatBytes(info.size_bytes()));
  AddRow(text, 2, "SHA-256", info.sha256());
  AddRow(text, 2, "SoC", absl::StrJoin(info.socs(), ", "));
  AddRow(text, 2, "QNN", info.qnn_version());
  for (const std::string& note : info.notes()) AddRow(text, 2, "note", note);
  std::map<std::string, std::string> shown_options;
  std::string constants;
  for (const v1::Method& method : info.methods()) {
    if (!method.constants().empty()) {
      absl::StrAppend(&constants, "  ", method.name(), " = ", absl::StrJoin(method.constants(), ", "), "\n");
    } else if (info.format() != v1::BINARY_FORMAT_BARE) {  // Else it is listed below, as a graph.
      AddMethod(text, method, shown_options);
    }
  }
  if (!constants.empty()) absl::StrAppend(&text, "\nConstant methods\n", constants);
  for (int i = 0; i < info.payloads_size(); ++i) AddPayload(text, i, info.payloads(i));
  return text;
}

std::string Describe(const v1::BinaryDump& dump) {
  std::string text;
  for (const v1::File& file : dump.files())
    absl::StrAppend(&text, file.name(), "  ", FormatBytes(file.size_bytes()), "\n");
  return text;
}

std::string Describe(const v1::BinaryDiff& diff) {
  if (diff.verdict() == v1::DIFF_VERDICT_IDENTICAL) return "The files are identical.\n";
  std::string text = diff.verdict() == v1::DIFF_VERDICT_STRUCTURE
                         ? "The files differ in structure or options.\n"
                         : "The files differ in bytes only, as two compiles of one model do.\n"
                           "Other weights, or other layers inside a delegate, would look the same.\n";
  AddDifferences(text, "Structure and options", diff.structure());
  AddDifferences(text, "Bytes", diff.bytes());
  return text;
}

}  // namespace hexforge
