#include "client/cli/job_summary.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/estimate_text.h"
#include "client/cli/job_text.h"
#include "client/cli/llm_text.h"
#include "client/cli/profile_text.h"
#include "client/cli/validation_text.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

constexpr size_t kOperatorsShown = 3;

std::string Placement(const v1::CompileReport& report) {
  if (report.fallbacks().empty()) return "none of it on the CPU";
  std::set<std::string> operators;
  for (const v1::Fallback& fallback : report.fallbacks()) operators.insert(fallback.operator_());
  const auto end = std::next(operators.begin(), static_cast<int>(std::min(operators.size(), kOperatorsShown)));
  return absl::StrCat(Count(report.fallbacks_size(), "node"),
                      " on the CPU: ", absl::StrJoin(operators.begin(), end, ", "),
                      end == operators.end() ? "" : " and others");
}

void AddBinary(const v1::CompileReport& report, Rows& rows) {
  rows.push_back({"size", absl::StrCat(FormatBytes(report.size_bytes()), " at ", report.precision(), ", with ",
                                       Placement(report))});
  const auto named = [](std::string* text, const v1::Repair& repair) {
    absl::StrAppend(text, repair.name(), " in ", Count(repair.count(), "place"));
  };
  if (!report.repairs().empty()) rows.push_back({"repaired", absl::StrJoin(report.repairs(), ", ", named)});
}

void AddFilesToShip(const v1::Job& job, const v1::Target& target, const std::optional<std::string>& folder,
                    Rows& rows) {
  std::set<std::string> names = {target.report().binary()};
  for (const v1::Signature& graph : target.report().signatures()) names.insert(graph.file());
  const auto saved = [&](std::string* text, const std::string& name) {
    *text += folder ? (std::filesystem::path(*folder) / target.soc() / name).string() : name;
  };
  rows.push_back({"ship", absl::StrCat(absl::StrJoin(names, ", ", saved),
                                       folder ? "" : ", from hexforge fetch " + job.id() + " -o DIR")});
}

}  // namespace

std::string SummarizeJob(const v1::Job& job, const std::optional<std::string>& folder) {
  return FormatJob(job, [&](const v1::Target& target) {
    Rows rows;
    AddValidationSummary(target, rows);
    AddLanguageModel(job, target, rows);
    if (job.compile().validation().debug_accuracy() || job.run().validation().debug_accuracy()) {
      AddLayers(target.layers(), rows);
    }
    AddEstimateSummary(target, rows);
    AddProfiles(job, target, rows);
    if (!target.has_report()) return rows;
    AddBinary(target.report(), rows);
    if (target.state() == v1::STATE_SUCCEEDED) AddFilesToShip(job, target, folder, rows);
    return rows;
  });
}

}  // namespace hexforge
