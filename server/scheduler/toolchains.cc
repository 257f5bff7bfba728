#include "server/scheduler/toolchains.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text/printable.h"
#include "common/text/version.h"
#include "google/protobuf/util/message_differencer.h"

namespace hexforge {
namespace {

// Longer than a reboot. After it, a forgotten machine that comes back does not take its name back.
constexpr absl::Duration kRetiredAfter = absl::Minutes(15);

// Whether the one name only adds, as in "-torch-2.15.0", versions that the other toolchain has too.
bool SpellsOut(const v1::Toolchain& longer, const v1::Toolchain& shorter) {
  absl::string_view added = longer.name();
  if (!absl::ConsumePrefix(&added, shorter.name() + "-")) return false;
  const std::vector<absl::string_view> parts = absl::StrSplit(added, '-');
  if (parts.size() % 2 != 0) return false;
  for (size_t i = 1; i < parts.size(); i += 2) {
    const auto is_it = [&](const auto& version) {
      return version.second.substr(0, version.second.find('+')) == parts[i];
    };
    if (absl::c_none_of(shorter.versions(), is_it)) return false;
  }
  return true;
}

// Those of the workers that do not drain.
std::vector<const v1::Toolchain*> OfferedBuilds(const Fleet& fleet) {
  std::vector<const v1::Toolchain*> builds;
  for (const v1::Worker& worker : fleet.workers()) {
    if (worker.draining()) continue;
    for (const v1::Toolchain& toolchain : worker.toolchains()) builds.push_back(&toolchain);
  }
  return builds;
}

bool IsRetired(Transaction& tx, const v1::Toolchain& build) {
  const Fleet lately(tx, tx.Now() - kRetiredAfter);
  return absl::c_none_of(lately.workers(),
                         [&](const v1::Worker& worker) { return HasToolchain(worker, build.fingerprint()); });
}

}  // namespace

std::vector<std::string> KnownToolchains::Names() const {
  std::vector<std::string> names;
  names.reserve(list.size());
  for (const v1::Toolchain& toolchain : list) names.push_back(toolchain.name());
  return names;
}

std::string KnownToolchains::CurrentName(const std::string& stored) const {
  const auto found = renamed.find(stored);
  return found == renamed.end() ? stored : found->second;
}

absl::StatusOr<std::string> KnownToolchains::Resolve(const std::string& typed) const {
  if (IsQnnVersion(typed)) return ForQnn(typed);
  const std::string start = CurrentName(typed) + "-";
  std::map<int64_t, std::vector<std::string>> by_hyphens;
  for (const std::string& name : Names()) {
    if (absl::StartsWithIgnoreCase(name + "-", start)) by_hyphens[absl::c_count(name, '-')].push_back(name);
  }
  if (by_hyphens.empty()) {
    return absl::NotFoundError(absl::StrCat("no worker has ever offered the toolchain '", Printable(typed, 200),
                                            "'; there is ", list.empty() ? "none yet" : absl::StrJoin(Names(), ", ")));
  }
  const std::vector<std::string>& fitting = by_hyphens.begin()->second;
  if (fitting.size() == 1) return fitting[0];
  if (absl::c_linear_search(fitting, default_name)) return default_name;
  return absl::InvalidArgumentError(absl::StrCat("the toolchain '", Printable(typed, 200), "' could be ",
                                                 absl::StrJoin(fitting, " or "), ": give more of its name"));
}

absl::StatusOr<std::string> KnownToolchains::ForQnn(const std::string& runtime) const {
  const auto is_worse = [&](const v1::Toolchain& a, const v1::Toolchain& b) {
    if (offered.contains(a.name()) != offered.contains(b.name())) return offered.contains(b.name());
    return QnnOf(a) == QnnOf(b) ? b.name() == default_name : IsOlderVersion(QnnOf(a), QnnOf(b));
  };
  const v1::Toolchain* best = nullptr;
  std::set<std::string> versions;
  for (const v1::Toolchain& toolchain : list) {
    versions.insert(QnnOf(toolchain));
    if (LoadsBinariesOf(runtime, toolchain) && (best == nullptr || is_worse(*best, toolchain))) best = &toolchain;
  }
  if (best != nullptr) return best->name();
  return absl::NotFoundError(absl::StrCat("a runtime with QNN ", runtime,
                                          " loads no binary from a newer one, and the workers have ",
                                          versions.empty() ? "none yet" : absl::StrJoin(versions, ", "),
                                          ". On a worker's machine, run `hexforge setup --qnn ", runtime,
                                          "` for that version or an older one, and start the worker again"));
}

bool IsQnnVersion(const std::string& text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  return parts.size() >= 2 && parts.size() <= 4 && absl::c_all_of(parts, [](absl::string_view part) {
           return !part.empty() && part.size() <= 12 && absl::c_all_of(part, absl::ascii_isdigit);
         });
}

std::string QnnOf(const v1::Toolchain& toolchain) {
  return toolchain.versions().contains("qnn") ? toolchain.versions().at("qnn") : "";
}

bool LoadsBinariesOf(const std::string& runtime, const v1::Toolchain& toolchain) {
  return !QnnOf(toolchain).empty() && !IsOlderVersion(runtime + ".999999", QnnOf(toolchain));
}

KnownToolchains LoadToolchains(Transaction& tx, const Fleet& fleet) {
  KnownToolchains known;
  std::vector<v1::Toolchain> stored;
  for (const Row& row : tx.Run("SELECT record, is_default FROM toolchains ORDER BY name")) {
    stored.push_back(tx.Parse<v1::Toolchain>(row[0]));
    if (row[1].integer != 0) known.default_name = stored.back().name();
  }
  const std::vector<const v1::Toolchain*> offered = OfferedBuilds(fleet);
  for (const v1::Toolchain* build : offered) known.offered.insert(build->name());
  for (const v1::Toolchain& own : stored) {
    const auto namesake =
        absl::c_find_if(offered, [&](const v1::Toolchain* build) { return build->name() == own.name(); });
    const auto fuller = absl::c_find_if(stored, [&](const v1::Toolchain& other) { return SpellsOut(other, own); });
    if (namesake != offered.end()) {
      known.list.push_back(fleet.Offers(own.fingerprint()) ? own : **namesake);
    } else if (fuller != stored.end()) {
      known.renamed[own.name()] = fuller->name();
    } else {
      known.list.push_back(own);
    }
  }
  known.default_name = known.CurrentName(known.default_name);
  return known;
}

std::optional<v1::Toolchain> ChooseBuild(const KnownToolchains& known, const Fleet& fleet, const std::string& name,
                                         const std::vector<std::string>& socs) {
  const absl::StatusOr<std::string> full = name.empty() ? known.default_name : known.Resolve(name);
  const auto own =
      absl::c_find_if(known.list, [&](const v1::Toolchain& each) { return full.ok() && each.name() == *full; });
  if (own == known.list.end()) return std::nullopt;
  const auto served = [&](const v1::Toolchain& build) {
    return absl::c_count_if(socs, [&](const std::string& soc) { return fleet.Offers(build.fingerprint(), soc); });
  };
  const v1::Toolchain* best = &*own;
  for (const v1::Toolchain* build : OfferedBuilds(fleet)) {
    if (build->fingerprint() == best->fingerprint()) continue;
    if ((build->name() == own->name() || SpellsOut(*build, *own)) && served(*build) > served(*best)) best = build;
  }
  return *best;
}

bool IsServed(const Fleet& fleet, const records::Needs& needs) {
  return absl::c_any_of(fleet.Able(needs), [](const Runner& runner) { return !runner.worker->draining(); });
}

std::optional<v1::Toolchain> FindSuccessor(const KnownToolchains& known, const Fleet& fleet, records::Needs needs) {
  const std::optional<v1::Toolchain> chosen = ChooseBuild(known, fleet, needs.worker().toolchain(), {needs.pool()});
  if (!chosen) return std::nullopt;
  const bool stranded = !fleet.Offers(needs.worker().fingerprint(), needs.pool());
  std::vector<const v1::Toolchain*> builds = OfferedBuilds(fleet);
  builds.insert(builds.begin(), &*chosen);
  for (const v1::Toolchain* build : builds) {
    needs.mutable_worker()->set_fingerprint(build->fingerprint());
    if ((build->name() == chosen->name() || SpellsOut(*build, *chosen)) && IsServed(fleet, needs)) return *build;
  }
  return stranded && fleet.Offers(chosen->fingerprint(), needs.pool()) ? chosen : std::nullopt;
}

void RememberToolchain(Transaction& tx, const v1::Toolchain& offered) {
  const std::vector<Row> rows = tx.Run("SELECT record, is_default FROM toolchains");
  tx.Run("INSERT INTO toolchains (name, is_default, record) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
         {offered.name(), rows.empty(), offered});
  for (const Row& row : rows) {
    const auto stored = tx.Parse<v1::Toolchain>(row[0]);
    if (stored.name() == offered.name()) {
      if (google::protobuf::util::MessageDifferencer::Equals(stored, offered)) continue;
      if (stored.fingerprint() != offered.fingerprint() && !IsRetired(tx, stored)) continue;
      tx.Run("UPDATE toolchains SET record = ? WHERE name = ?", {offered, offered.name()});
    } else if (row[1].integer != 0 && SpellsOut(offered, stored) && IsRetired(tx, stored)) {
      StoreDefaultToolchain(tx, offered.name());
    }
  }
}

void StoreDefaultToolchain(Transaction& tx, const std::string& name) {
  tx.Run("UPDATE toolchains SET is_default = CASE WHEN name = ? THEN 1 ELSE 0 END", {name});
}

}  // namespace hexforge
