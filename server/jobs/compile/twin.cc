#include "server/jobs/compile/twin.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "server/jobs/compile/options.h"

namespace hexforge {
namespace {

// It has every precision.
constexpr char kStandInSoc[] = "SM8650";

}  // namespace

std::optional<Twin> FindTwin(const v1::CompileOptions& options, const v1::Soc& soc, bool several_socs,
                             const SocCatalogue& catalogue) {
  Twin twin{options, soc};
  std::vector<std::string> differences;
  if (options.backend() != v1::BACKEND_HTP) {
    twin.options.set_backend(v1::BACKEND_HTP);
    twin.options.clear_lpai();
    twin.options.clear_online_prepare();
    if (!SettleForSocs(twin.options, {soc}).problems.empty()) twin.soc = catalogue.Find(kStandInSoc).value_or(soc);
    differences.push_back(absl::StrCat("for the HTP of ", twin.soc.name(), " instead of the ",
                                       options.backend() == v1::BACKEND_GPU ? "GPU" : "LPAI"));
  }
  if (several_socs) differences.push_back(absl::StrCat("for ", soc.name(), " alone"));
  if (options.htp().weight_sharing()) differences.emplace_back("without shared weights");
  if (options.htp().slc_allocator()) differences.emplace_back("without the system-level cache");
  if (options.direct()) differences.emplace_back("without direct mode");
  if (differences.empty()) return std::nullopt;
  twin.options.mutable_htp()->set_weight_sharing(false);
  twin.options.mutable_htp()->clear_slc_allocator();
  twin.options.clear_direct();
  twin.difference = absl::StrJoin(differences, " and ");
  return twin;
}

}  // namespace hexforge
