#include "common/qnn/socs/catalogue.h"

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/os/status.h"
#include "common/qnn/socs/soc_name.h"
#include "common/qnn/socs/soc_table.h"
#include "common/text/encoding.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

constexpr int64_t kMaxFileBytes = 64 << 10;

std::string Describe(const v1::Soc& soc) {
  return soc.aliases().empty() ? soc.name() : absl::StrCat(soc.name(), " (", soc.aliases(0), ")");
}

}  // namespace

const SocCatalogue& SocCatalogue::BuiltIn() {
  static const SocCatalogue* const kBuiltIn = [] {
    auto* catalogue = new SocCatalogue;
    if (const absl::Status status = catalogue->Merge(BuiltInSocTable(), "socs.toml"); !status.ok()) {
      std::cerr << status << "\n";
      std::abort();
    }
    return catalogue;
  }();
  return *kBuiltIn;
}

absl::StatusOr<SocCatalogue> SocCatalogue::Load(const std::filesystem::path& file) {
  SocCatalogue catalogue = BuiltIn();
  if (file.empty()) return catalogue;
  HF_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxFileBytes));
  // TOML has neither lone carriage returns nor the no-break spaces of text copied from a web page.
  const std::string plain = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}});
  HF_RETURN_IF_ERROR(catalogue.Merge(plain, file.string()));
  return catalogue;
}

absl::Status SocCatalogue::Merge(absl::string_view text, absl::string_view file) {
  HF_RETURN_IF_ERROR(MergeSocTable(text, file, list_));
  index_by_key_.clear();
  for (int i = 0; i < list_.socs_size(); ++i) {
    index_by_key_[SocNameKey(list_.socs(i).name())] = i;
    for (const std::string& alias : list_.socs(i).aliases()) index_by_key_[SocNameKey(alias)] = i;
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Soc> SocCatalogue::Find(absl::string_view name) const {
  const std::string key = SocNameKey(name);
  if (const auto found = index_by_key_.find(key); found != index_by_key_.end()) return list_.socs(found->second);

  std::vector<std::string> keys;
  for (const auto& [known, index] : index_by_key_) keys.push_back(known);
  // A part number without its letters, such as 8650, is only suggested: other families use the same digits.
  std::vector<std::string> choices;
  absl::c_copy_if(keys, std::back_inserter(choices),
                  [&](const std::string& known) { return key.size() == 4 && absl::EndsWith(known, key); });
  if (choices.empty()) choices = NearestChoices(key, keys);
  std::vector<std::string> near;
  for (const std::string& choice : choices) {
    std::string soc = Describe(list_.socs(index_by_key_.at(choice)));
    if (!absl::c_linear_search(near, soc)) near.push_back(std::move(soc));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown SoC '", Printable(name, 100), "'. ",
                   near.empty() ? "" : absl::StrCat("Did you mean ", absl::StrJoin(near, " or "), "? "),
                   "`hexforge socs` lists them all."));
}

bool HasCapability(const v1::Soc& soc, absl::string_view capability) {
  return absl::c_linear_search(soc.capabilities(), capability);
}

}  // namespace hexforge
