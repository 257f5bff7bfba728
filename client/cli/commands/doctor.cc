// `hexforge doctor`.

#include "client/cli/app/doctor.h"

#include "absl/strings/str_join.h"
#include "client/cli/flag_values.h"
#include "client/cli/job_text.h"
#include "client/cli/registry.h"
#include "common/os/environment.h"
#include "common/os/status.h"
#include "common/text/table.h"

namespace hexforge {
namespace {

struct DoctorFlags {
  std::vector<std::string> apks;
  std::vector<std::string> socs;
};

void AddFlags(const FlagGroup& group, DoctorFlags& flags) {
  group.Add("APK", "", flags.apks, "The app: its base APK, and any splits").Required();
  group.Add("--soc", "SOC[,SOC]", flags.socs, "Those that it must run on; by default, those of its binaries");
}

std::string Format(const v1::AppReport& report) {
  Rows rows;
  for (const auto& [name, version] : std::map(report.runtimes().begin(), report.runtimes().end()))
    rows.push_back({name, version});
  if (!report.htp_versions().empty()) rows.push_back({"skels", "v" + absl::StrJoin(report.htp_versions(), ", v")});
  for (const auto& [path, binary] : std::map(report.binaries().begin(), report.binaries().end())) {
    rows.push_back(
        {"binary", absl::StrCat(path, binary.socs().empty() ? "" : ", for ", absl::StrJoin(binary.socs(), ", "),
                                binary.qnn_version().empty() ? "" : ", from QNN ", binary.qnn_version())});
  }
  for (const std::string& note : report.notes()) rows.push_back({"note", note});
  std::string text = FormatTable(rows);
  for (const v1::Diagnosis& problem : report.problems()) text += FormatDiagnosis(problem, "problem: ");
  return report.problems().empty() ? text + "Nothing in its files keeps the NPU from starting.\n" : text;
}

Outcome Doctor(const Context& context, const DoctorFlags& flags) {
  HF_ASSIGN_OR_RETURN(const SocCatalogue catalogue, AsWrongInput(SocCatalogue::Load(Variable("HEXFORGE_SOC_FILE"))));
  std::vector<v1::Soc> socs;
  for (const std::string& name : SplitSocs(flags.socs)) {
    HF_ASSIGN_OR_RETURN(socs.emplace_back(), catalogue.Find(name));
  }
  HF_ASSIGN_OR_RETURN(const App app, AsWrongInput(App::Read({flags.apks.begin(), flags.apks.end()})));
  const v1::AppReport report = ExamineApp(app, socs, catalogue);
  PrintResult(context, report, [&] { return Format(report); });
  return report.problems().empty() ? Exit::kPassed : Exit::kFailed;
}

const Registration kDoctor(
    {.name = "doctor",
     .summary = "Check that an Android app's libraries, manifest and binaries fit; exit 1 if not",
     .examples = {"doctor app.apk", "doctor base.apk split_config.arm64_v8a.apk --soc SM8650"},
     .uses_server = false},
    AddFlags, Doctor);

}  // namespace
}  // namespace hexforge
