// `hexforge socs`.

#include "absl/strings/str_join.h"
#include "client/cli/registry.h"
#include "common/os/status.h"
#include "common/qnn/socs/catalogue.h"
#include "common/text/table.h"

namespace hexforge {
namespace {

struct SocsFlags {
  std::string name;
  std::string soc_file;
};

void AddFlags(const FlagGroup& group, SocsFlags& flags) {
  group.Add("NAME", "", flags.name, "Any name of a SoC");
  group.Add("--soc-file", "FILE", flags.soc_file, "A TOML file that adds SoCs").OrVariable("HEXFORGE_SOC_FILE");
}

std::string FormatSocs(const google::protobuf::RepeatedPtrField<v1::Soc>& socs) {
  Rows rows = {{"SOC", "ID", "HTP", "LPAI", "VTCM", "CAPABILITIES", "ALSO CALLED"}};
  for (const v1::Soc& soc : socs) {
    rows.push_back({soc.name(), absl::StrCat(soc.id()), absl::StrCat("v", soc.htp_version()),
                    soc.lpai_version() == 0 ? "" : absl::StrCat("v", soc.lpai_version()),
                    absl::StrCat(soc.vtcm_mb(), " MB"), absl::StrJoin(soc.capabilities(), ","),
                    absl::StrJoin(soc.aliases(), ", ")});
  }
  return FormatTable(rows);
}

Outcome ListSocs(const Context& context, const SocsFlags& flags) {
  HF_ASSIGN_OR_RETURN(const SocCatalogue catalogue, AsWrongInput(SocCatalogue::Load(flags.soc_file)));
  if (flags.name.empty()) {
    return PrintResult(context, catalogue.list(), [&] { return FormatSocs(catalogue.list().socs()); });
  }
  v1::SocList one;
  HF_ASSIGN_OR_RETURN(*one.add_socs(), catalogue.Find(flags.name));
  return PrintResult(context, one.socs(0), [&] { return FormatSocs(one.socs()); });
}

const Registration kSocs({.name = "socs",
                          .summary = "List the SoCs, or look one up",
                          .examples = {"socs \"Snapdragon 8 Gen 3\""},
                          .uses_server = false},
                         AddFlags, ListSocs);

}  // namespace
}  // namespace hexforge
