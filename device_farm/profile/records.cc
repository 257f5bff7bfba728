#include "device_farm/profile/records.h"

#include <re2/re2.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/text/printable.h"
#include "etdump_schema_flatcc_generated.h"

namespace hexforge {
namespace {

constexpr size_t kMaxNameBytes = 300;

re2::StringPiece Piece(absl::string_view text) { return {text.data(), text.size()}; }

absl::string_view Text(const flatbuffers::String* text) {
  return text == nullptr ? absl::string_view() : absl::string_view(text->data(), text->size());
}

// QNN's totals for a graph come among its nodes, which alone have an id: "aten_mean_dim:OpId_65 (cycles)".
void AddIfNode(absl::string_view event, uint64_t value, RunnerRecord& record) {
  static const RE2& node = *new RE2(R"((.*?):?\s*OpId_\d+(?: \((\w+)\))?)", RE2::Latin1);
  std::string name;
  std::string unit;
  if (!RE2::FullMatch(Piece(event), node, &name, &unit)) return;
  v1::OperatorCost& cost = record.operators.emplace_back();
  cost.set_node(Printable(name, kMaxNameBytes));
  if (unit == "cycles" && value <= std::numeric_limits<int64_t>::max()) cost.set_cycles(static_cast<int64_t>(value));
}

void AddEvent(const etdump::ProfileEvent& event, RunnerRecord& record) {
  if (event.delegate_debug_id_str() != nullptr) {
    AddIfNode(Text(event.delegate_debug_id_str()), event.end_time(), record);
    return;
  }
  if (event.end_time() < event.start_time()) return;
  const double ms = static_cast<double>(event.end_time() - event.start_time()) / 1e6;
  const absl::string_view name = Text(event.name());
  if (name == "Program::load_method") record.load_ms = ms;
  if (name == "Method::execute") record.inferences_ms.push_back(ms);
  if (constexpr absl::string_view kKernel = "native_call_"; absl::StartsWith(name, kKernel)) {
    record.operators.emplace_back().set_operator_(Printable(name.substr(kKernel.size()), kMaxNameBytes));
  }
}

}  // namespace

absl::StatusOr<RunnerRecord> ReadEtDump(const std::string& bytes) {
  constexpr int kMaxDepth = 16;
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(start, size, kMaxDepth, size / 4);
  if (!etdump::VerifySizePrefixedETDumpBuffer(verifier)) return absl::DataLossError("it is no ETDump, or is damaged");
  RunnerRecord record;
  const auto* blocks = etdump::GetSizePrefixedETDump(start)->run_data();
  if (blocks == nullptr) return record;
  for (const etdump::RunData* block : *blocks) {
    if (block->events() == nullptr) continue;
    record.operators.clear();
    for (const etdump::Event* event : *block->events()) {
      if (event->profile_event() != nullptr) AddEvent(*event->profile_event(), record);
    }
  }
  return record;
}

RunnerRecord ReadProfileCsv(absl::string_view text) {
  enum Column : uint8_t { kTimestamp, kPhase, kValue, kUnit, kSource, kLevel, kEvent };
  RunnerRecord record;
  absl::string_view first_node;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    std::vector<absl::string_view> row = absl::StrSplit(line, absl::MaxSplits(',', kEvent));
    for (absl::string_view& cell : row) cell = absl::StripAsciiWhitespace(cell);
    uint64_t value = 0;
    if (row.size() <= kEvent || !absl::SimpleAtoi(row[kValue], &value)) continue;
    if (row[kSource] == "NETRUN" && row[kLevel] == "ROOT" && row[kUnit] == "US") {
      const double ms = static_cast<double>(value) / 1e3;
      if (row[kPhase] == "INIT") record.load_ms = ms;
      if (row[kPhase] != "EXECUTE") continue;
      record.inferences_ms.push_back(ms);
      record.operators.clear();
    } else if (row[kPhase] == "EXECUTE" || row[kPhase] == "NODE") {
      // ONNX Runtime has no row of its own between two inferences.
      if (first_node == row[kEvent]) record.operators.clear();
      if (record.operators.empty()) first_node = row[kEvent];
      AddIfNode(row[kEvent], value, record);
    }
  }
  return record;
}

std::vector<double> ReadPrintedTimes(absl::string_view log) {
  // The bracket keeps out the last line, "Total 1 inference took".
  static const RE2& line = *new RE2(R"(\] 1 inference took (\d{1,12}\.\d+) ms)", RE2::Latin1);
  std::vector<double> times;
  re2::StringPiece rest = Piece(log);
  for (double ms = 0; RE2::FindAndConsume(&rest, line, &ms);) times.push_back(ms);
  return times;
}

std::optional<double> ReadPrintedLoad(absl::string_view log) {
  static const RE2& line = *new RE2(R"(\[hexforge_runner\] loading took (\d{1,12}\.\d+) ms)", RE2::Latin1);
  double ms = 0;
  return RE2::PartialMatch(Piece(log), line, &ms) ? std::optional(ms) : std::nullopt;
}

std::optional<double> ReadPrintedTotal(absl::string_view log) {
  static const RE2& line = *new RE2(R"(\] Method execution took a total of (\d{1,12}\.\d+) ms)", RE2::Latin1);
  double ms = 0;
  return RE2::PartialMatch(Piece(log), line, &ms) ? std::optional(ms) : std::nullopt;
}

int64_t ReadPeakMemory(absl::string_view log) {
  static const RE2& line = *new RE2(R"((?m)^Max RSS \(KiB\): (\d{1,12})\r?$)", RE2::Latin1);
  int64_t kibibytes = 0;
  return RE2::PartialMatch(Piece(log), line, &kibibytes) ? kibibytes << 10 : 0;
}

}  // namespace hexforge
