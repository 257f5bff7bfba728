// The toolchains that workers have offered: their names, the default, and which build a name stands for.
//
// A name gives the vendors' versions. Builds of one name differ in their fingerprint, as after an upgrade of Hexforge.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/scheduler/fleet.h"

namespace hexforge {

struct KnownToolchains {
  // By name. Each is the build that its name stands for now.
  std::vector<v1::Toolchain> list;
  // Empty if none is known.
  std::string default_name;
  // From a stored name that gave fewer of a toolchain's versions, to the name that its workers now give it.
  std::map<std::string, std::string> renamed;
  // Those that a live worker offers.
  std::set<std::string> offered;

  std::vector<std::string> Names() const;
  // For a name that was stored.
  std::string CurrentName(const std::string& stored) const;
  // The full name for one that may be cut short at a hyphen. Of several that fit, it takes the one with the fewest
  // parts, and then the default. NOT_FOUND if none fits, and INVALID_ARGUMENT if that leaves several. A version of QNN
  // goes to ForQnn.
  absl::StatusOr<std::string> Resolve(const std::string& typed) const;
  // The one with the newest QNN whose binaries a runtime of that version loads, among those that have workers if any
  // has. NOT_FOUND says how to get one.
  absl::StatusOr<std::string> ForQnn(const std::string& runtime) const;
};

// Such as "2.49" or "2.49.0".
bool IsQnnVersion(const std::string& text);
// Empty if it does not say.
std::string QnnOf(const v1::Toolchain& toolchain);
// Without a patch number, `runtime` stands for the last of its release.
bool LoadsBinariesOf(const std::string& runtime, const v1::Toolchain& toolchain);

KnownToolchains LoadToolchains(Transaction& tx, const Fleet& fleet);

// The build to plan with. An empty name is the default. It is the one that the name stands for, unless another build of
// it has workers for more of `socs`.
std::optional<v1::Toolchain> ChooseBuild(const KnownToolchains& known, const Fleet& fleet, const std::string& name,
                                         const std::vector<std::string>& socs);

// For each announcement of a live worker. The first toolchain ever announced becomes the default, and no later one
// does. A name passes to another build for good only once the workers of its own have been replaced, or are long gone.
void RememberToolchain(Transaction& tx, const v1::Toolchain& offered);
// For a name in `KnownToolchains::list`.
void StoreDefaultToolchain(Transaction& tx, const std::string& name);

// Whether a worker that does not drain can run such a step.
bool IsServed(const Fleet& fleet, const records::Needs& needs);
// For a step that is not served: another build of its toolchain that would serve it, or else has taken over its pool.
std::optional<v1::Toolchain> FindSuccessor(const KnownToolchains& known, const Fleet& fleet, records::Needs needs);

}  // namespace hexforge
