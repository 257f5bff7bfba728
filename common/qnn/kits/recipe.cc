#include "common/qnn/kits/recipe.h"

#include <toml++/toml.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"

namespace hexforge {

const char* BuiltInKitTable();

namespace {

using Node = toml::node_view<const toml::node>;

std::vector<std::string> Strings(Node list) {
  std::vector<std::string> strings;
  if (!list) return strings;
  for (const toml::node& item : *list.as_array()) strings.push_back(item.ref<std::string>());
  return strings;
}

std::string WithVersion(const std::string& text, int htp_version) {
  return absl::StrReplaceAll(text, {{"{htp}", absl::StrCat(htp_version)}});
}

std::vector<Ingredient> Ingredients(Node lists, int htp_version) {
  std::vector<Ingredient> ingredients;
  for (const std::string list : {"aarch64", "x86_64", "hexagon", "signed"}) {
    for (const std::string& path : Strings(lists[list])) {
      const std::filesystem::path source = WithVersion(path, htp_version);
      ingredients.push_back({source.filename(), source, list == "signed" ? "hexagon" : list, list == "signed"});
    }
  }
  return ingredients;
}

v1::Backend OrHtp(v1::Backend backend) { return backend == v1::BACKEND_UNSPECIFIED ? v1::BACKEND_HTP : backend; }

}  // namespace

std::string KitQuery::Runner() const {
  if (!runner.empty()) return runner;
  return direct ? kDirectRunner : abi == kBoardAbi ? kSmallRunner : kExecutorRunner;
}

std::vector<Recipe> RecipesFor(int htp_version) {
  static const auto& table = *new toml::table(toml::parse(std::string_view(BuiltInKitTable())));
  std::vector<Recipe> recipes;
  for (const toml::node& entry : *table["kit"].as_array()) {
    const Node kit(entry);
    const std::string name = kit["name"].value_or("");
    Recipe recipe{.name = WithVersion(name, htp_version),
                  .kit = {.abi = kit["abi"].ref<std::string>(),
                          .htp_version = absl::StrContains(name, "{htp}") ? htp_version : 0,
                          .direct = kit["direct"].value_or(false)},
                  .libraries = Ingredients(kit, htp_version),
                  .extras = Ingredients(kit["extras"], htp_version),
                  .also = Strings(kit["also"])};
    v1::Backend_Parse("BACKEND_" + kit["backend"].ref<std::string>(), &recipe.kit.backend);
    for (const auto& [runner, arguments] : *kit["runners"].as_table()) {
      recipe.runners[std::string(runner.str())] = {
          Ingredients(table["runner"][recipe.kit.abi][runner.str()], htp_version), Strings(Node(arguments))};
    }
    recipes.push_back(std::move(recipe));
  }
  return recipes;
}

absl::StatusOr<Recipe> FindRecipe(const KitQuery& query) {
  if (query.abi != kPhoneAbi && query.abi != kBoardAbi && query.abi != kEmulatorAbi) {
    return absl::NotFoundError(absl::StrCat("no kit for the ABI '", Printable(query.abi, 40), "': use a device with ",
                                            kPhoneAbi, ", ", kBoardAbi, " or ", kEmulatorAbi));
  }
  for (Recipe& recipe : RecipesFor(query.htp_version)) {
    if (recipe.kit.abi == query.abi && recipe.kit.backend == OrHtp(query.backend) &&
        recipe.kit.direct == query.direct && recipe.runners.contains(query.Runner())) {
      return std::move(recipe);
    }
  }
  return absl::NotFoundError(absl::StrCat("no kit for ", query.abi, " can run ", Printable(query.Runner(), 40),
                                          " with the backend ", Word(OrHtp(query.backend))));
}

std::string KitCommand(const KitQuery& query, const std::string& soc) {
  if (query.Runner() == kSmallRunner) {
    return absl::StrCat("hexforge kit --soc ", soc, query.abi == kPhoneAbi ? "" : " --abi " + query.abi);
  }
  return absl::StrCat("hexforge-farm kit --soc ", soc,
                      OrHtp(query.backend) == v1::BACKEND_HTP ? "" : " --backend " + Word(OrHtp(query.backend)),
                      query.direct ? " --direct" : "");
}

}  // namespace hexforge
