#include "server/overview/soc_search.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/qnn/socs/soc_name.h"

namespace hexforge {

v1::SearchSocsResponse SearchSocs(const SocCatalogue& catalogue, absl::string_view search) {
  v1::SearchSocsResponse found;
  const absl::StatusOr<v1::Soc> named = catalogue.Find(search);
  if (named.ok()) *found.add_socs() = *named;
  const std::string key = SocNameKey(search);
  const auto fits = [&](const std::string& name) { return absl::StrContains(SocNameKey(name), key); };
  for (const v1::Soc& soc : catalogue.list().socs()) {
    if (named.ok() && soc.name() == named->name()) continue;
    if (fits(soc.name()) || absl::c_any_of(soc.aliases(), fits) || fits(absl::StrCat("v", soc.htp_version()))) {
      *found.add_socs() = soc;
    }
  }
  return found;
}

}  // namespace hexforge
