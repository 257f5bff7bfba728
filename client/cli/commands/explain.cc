// `hexforge explain`.

#include <fcntl.h>
#include <unistd.h>

#include "client/cli/job_text.h"
#include "client/cli/registry.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/diagnosis/diagnose.h"
#include "common/text/table.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr size_t kMaxPipedLogBytes = size_t{1} << 30;

struct ExplainFlags {
  std::string file;
};

void AddFlags(const FlagGroup& group, ExplainFlags& flags) {
  group.Add("LOG", "", flags.file, "A compiler's or a runner's log, or logcat; - for stdin").Required();
}

absl::StatusOr<v1::Diagnosis> DiagnoseFile(const std::string& name) {
  if (std::error_code error; name != "-" && std::filesystem::is_regular_file(name, error)) {
    HF_ASSIGN_OR_RETURN(const MappedFile mapped, MappedFile::Open(name));
    return Diagnose(mapped.bytes());
  }
  HF_ASSIGN_OR_RETURN(const Fd pipe, name == "-" ? Fd(dup(STDIN_FILENO)) : OpenFile(name, O_RDONLY));
  std::string log;
  const absl::Status read = ReadPieces(pipe, [&](absl::string_view piece) {
    if (log.size() + piece.size() > kMaxPipedLogBytes) {
      return absl::OutOfRangeError(absl::StrCat("a log over ", FormatBytes(kMaxPipedLogBytes), " must be in a file"));
    }
    log.append(piece.data(), piece.size());
    return absl::OkStatus();
  });
  HF_RETURN_IF_ERROR(Annotate(read, name));
  return Diagnose(log);
}

std::string FormatExplanation(const v1::Diagnosis& diagnosis) {
  Rows rows;
  for (const v1::LogLine& line : diagnosis.echoes()) {
    rows.push_back({"only an echo:", absl::StrCat("line ", line.line(), ":"), line.text()});
  }
  for (const v1::LogLine& line : diagnosis.noise()) {
    rows.push_back({"harmless:", absl::StrCat("line ", line.line(), ":"), line.text()});
  }
  Rows notices;
  for (const v1::Notice& notice : diagnosis.notices()) notices.push_back({"Notice: " + notice.text()});
  return FormatDiagnosis(diagnosis) + FormatTable(rows, "  ") + FormatTable(notices);
}

Outcome Explain(const Context& context, const ExplainFlags& flags) {
  HF_ASSIGN_OR_RETURN(const v1::Diagnosis diagnosis, AsWrongInput(DiagnoseFile(flags.file)));
  return PrintResult(context, diagnosis, [&] { return FormatExplanation(diagnosis); });
}

const Registration kExplain({.name = "explain",
                             .summary = "Find the cause of a failure in a log",
                             .examples = {"explain export.log", "explain - < logcat.txt"},
                             .uses_server = false},
                            AddFlags, Explain);

}  // namespace
}  // namespace hexforge
