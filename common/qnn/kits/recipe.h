// What each kit holds. The knowledge is in kits.toml.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hexforge/v1/options.pb.h"

namespace hexforge {

inline constexpr char kPhoneAbi[] = "arm64-v8a";
inline constexpr char kBoardAbi[] = "aarch64-linux";
inline constexpr char kEmulatorAbi[] = "x86_64";

inline constexpr char kSmallRunner[] = "hexforge_runner";
inline constexpr char kExecutorRunner[] = "qnn_executor_runner";
inline constexpr char kDirectRunner[] = "qnn_executor_direct_runner";
inline constexpr char kLlamaRunner[] = "qnn_llama_runner";

// Names one kit, and one of its runners.
struct KitQuery {
  // `runner`, or else ExecuTorch's usual one for `direct`. A board has only the small one.
  std::string Runner() const;

  std::string abi;
  v1::Backend backend = v1::BACKEND_HTP;
  // The SoC's, for any backend.
  int htp_version = 0;
  bool direct = false;
  std::string runner;
};

struct Ingredient {
  // In the kit.
  std::string name;
  // Where it comes from, with the {placeholders} of kits.toml other than {htp}.
  std::string source;
  // `aarch64`, `hexagon` or `x86_64`.
  std::string machine;
  bool needs_signing = false;
};

struct RunnerRecipe {
  // The program comes first.
  std::vector<Ingredient> files;
  // The flags that it always takes with this kit.
  std::vector<std::string> arguments;
};

struct Recipe {
  // Its folder among a lab's kits. Empty for the emulator's.
  std::string name;
  // Its `htp_version` is 0 if it serves them all.
  KitQuery kit;
  std::vector<Ingredient> libraries;
  std::map<std::string, RunnerRecipe> runners;
  // It is whole without these.
  std::vector<Ingredient> extras;
  // Folders whose files come too.
  std::vector<std::string> also;
};

// Of every kit for one Hexagon version.
std::vector<Recipe> RecipesFor(int htp_version);
// NOT_FOUND if there can be no such kit, or it cannot have that runner.
absl::StatusOr<Recipe> FindRecipe(const KitQuery& query);

// The command that makes the kit, but for any sources: "hexforge kit --soc SOC" for the small runner, and
// otherwise such as "hexforge-farm kit --soc SOC --backend lpai".
std::string KitCommand(const KitQuery& query, const std::string& soc = "SOC");

}  // namespace hexforge
