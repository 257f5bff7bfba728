#include "common/qnn/socs/soc_table.h"

#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "common/qnn/socs/soc_name.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

constexpr absl::string_view kCapabilities[] = {"fp16", "weight_sharing", "sharing_on_request", "16a16w", "16a4w_block"};
constexpr size_t kMaxNameBytes = 100;

absl::Status ErrorAt(const toml::source_region& where, absl::string_view message) {
  return absl::InvalidArgumentError(Printable(absl::StrCat(*where.path, ":", where.begin.line, ": ", message)));
}

absl::StatusOr<int> Number(const toml::node& node, absl::string_view field, int least, int most) {
  const std::optional<int64_t> number = node.value_exact<int64_t>();
  if (number && *number >= least && *number <= most) return static_cast<int>(*number);
  return ErrorAt(node.source(),
                 absl::StrCat(field, " must be a whole number from ", least, " to ", most, ", without quotes"));
}

absl::StatusOr<std::vector<std::string>> Texts(const toml::node& node, absl::string_view field) {
  const toml::array* array = node.as_array();
  if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>())) {
    return ErrorAt(node.source(), absl::StrCat(field, R"( must be a list of quoted names, such as ["a", "b"])"));
  }
  std::vector<std::string> texts;
  for (const toml::node& item : *array) {
    texts.emplace_back(absl::StripAsciiWhitespace(Printable(item.as_string()->get(), kMaxNameBytes)));
  }
  return texts;
}

absl::Status SetCapabilities(const toml::node& node, v1::Soc& soc) {
  HF_ASSIGN_OR_RETURN(std::vector<std::string> names, Texts(node, "capabilities"));
  for (std::string& name : names) {
    absl::AsciiStrToLower(&name);
    if (absl::c_linear_search(kCapabilities, name)) continue;
    return ErrorAt(node.source(),
                   absl::StrCat("'", name, "' is no capability; they are ", absl::StrJoin(kCapabilities, ", ")));
  }
  soc.clear_capabilities();
  for (const absl::string_view known : kCapabilities) {
    if (absl::c_linear_search(names, known)) soc.add_capabilities(std::string(known));
  }
  return absl::OkStatus();
}

absl::Status SetField(const std::string& field, const toml::node& node, v1::Soc& soc) {
  if (field == "id") {
    HF_ASSIGN_OR_RETURN(const int id, Number(node, field, 1, 1'000'000));
    soc.set_id(id);
  } else if (field == "htp_version") {
    HF_ASSIGN_OR_RETURN(const int version, Number(node, field, 68, 999));
    soc.set_htp_version(version);
  } else if (field == "lpai_version") {
    HF_ASSIGN_OR_RETURN(const int version, Number(node, field, 0, 99));
    soc.set_lpai_version(version);
  } else if (field == "vtcm_mb") {
    HF_ASSIGN_OR_RETURN(const int size, Number(node, field, 1, 1024));
    soc.set_vtcm_mb(size);
  } else if (field == "aliases") {
    HF_ASSIGN_OR_RETURN(const std::vector<std::string> aliases, Texts(node, field));
    soc.mutable_aliases()->Assign(aliases.begin(), aliases.end());
  } else if (field == "capabilities") {
    return SetCapabilities(node, soc);
  } else {
    return ErrorAt(node.source(), absl::StrCat("'", field, "' is no field of a SoC; they are id, htp_version, ",
                                               "lpai_version, vtcm_mb, aliases and capabilities"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Soc*> MergeSoc(const std::string& name, const toml::node& node, v1::SocList& list) {
  const toml::table* fields = node.as_table();
  if (fields == nullptr) {
    return ErrorAt(node.source(), absl::StrCat("'", name, "' is not in a SoC's section; start one like [SM8735]"));
  }
  // The name becomes that of a pool and of a folder.
  static const LazyRE2 kPartNumber = {"[A-Za-z][A-Za-z0-9_-]{1,31}"};
  if (!RE2::FullMatch(name, *kPartNumber) || SocNameKey(name).empty()) {
    return ErrorAt(node.source(), absl::StrCat("'", name, "' is no part number like SM8735; put it under aliases"));
  }
  const std::string key = SocNameKey(name);
  const auto known =
      absl::c_find_if(*list.mutable_socs(), [&](const v1::Soc& soc) { return SocNameKey(soc.name()) == key; });
  const bool is_new = known == list.mutable_socs()->end();
  v1::Soc* soc = is_new ? list.add_socs() : &*known;
  if (is_new) soc->set_name(absl::AsciiStrToUpper(name));
  for (const auto& [field, value] : *fields) HF_RETURN_IF_ERROR(SetField(std::string(field.str()), value, *soc));
  for (const char* needed : {"id", "htp_version", "vtcm_mb", "capabilities"}) {
    if (is_new && !fields->contains(needed)) {
      return ErrorAt(node.source(), absl::StrCat(soc->name(), " is a new SoC, so it needs ", needed));
    }
  }
  return soc;
}

// The SoC that goes by each name's key.
using Owners = absl::flat_hash_map<std::string, std::string>;

absl::Status ClaimNames(const v1::Soc& soc, const toml::source_region& where, Owners& owners) {
  std::vector<std::string> names(soc.aliases().begin(), soc.aliases().end());
  names.push_back(soc.name());
  for (const std::string& name : names) {
    const std::string key = SocNameKey(name);
    if (key.empty()) return ErrorAt(where, absl::StrCat("the alias '", name, "' of ", soc.name(), " names no chip"));
    const std::string& owner = owners.emplace(key, soc.name()).first->second;
    if (owner != soc.name()) {
      return ErrorAt(where, absl::StrCat("'", name, "' would name both ", soc.name(), " and ", owner));
    }
  }
  return absl::OkStatus();
}

absl::Status MergeSections(const toml::table& root, v1::SocList& list) {
  std::vector<std::pair<std::string, const toml::node*>> sections;
  for (const auto& [name, node] : root) sections.emplace_back(name.str(), &node);
  absl::c_sort(sections, [](auto& a, auto& b) { return a.second->source().begin < b.second->source().begin; });

  std::vector<const v1::Soc*> merged;
  for (const auto& [name, node] : sections) {
    HF_ASSIGN_OR_RETURN(const v1::Soc* soc, MergeSoc(name, *node, list));
    if (absl::c_linear_search(merged, soc)) {
      return ErrorAt(node->source(), absl::StrCat(soc->name(), " has a section already"));
    }
    merged.push_back(soc);
  }
  // Only now, so that a file can move an alias; and the file's SoCs last, so that a clash is reported at their line.
  Owners owners;
  for (const v1::Soc& soc : list.socs()) {
    if (!absl::c_linear_search(merged, &soc)) HF_RETURN_IF_ERROR(ClaimNames(soc, root.source(), owners));
  }
  for (size_t i = 0; i < merged.size(); ++i) {
    HF_RETURN_IF_ERROR(ClaimNames(*merged[i], sections[i].second->source(), owners));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MergeSocTable(absl::string_view text, absl::string_view file, v1::SocList& list) {
  try {
    return MergeSections(toml::parse(std::string_view(text.data(), text.size()), std::string(file)), list);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        Printable(absl::StrCat(file, ":", error.source().begin.line, ": ", std::string(error.description()))));
  }
}

}  // namespace hexforge
