#include "client/cli/bundle/bundled_kit.h"

#include "absl/algorithm/container.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/qnn/kits/library.h"
#include "common/qnn/kits/shelf.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

bool Fits(const v1::KitInfo& kit, const KitQuery& wanted, const std::string& runner) {
  return kit.abi() == wanted.abi && kit.backend() == wanted.backend && kit.direct() == wanted.direct &&
         kit.htp_version() == wanted.htp_version && absl::c_linear_search(kit.runners(), runner);
}

// Without paths: its files are on the server.
absl::StatusOr<ShelvedKit> FindOnFarms(Connection& connection, const Recipe& recipe, const KitQuery& query,
                                       const std::string& soc, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const auto listed, connection.Ask<v1::ListKitsResponse>(v1::ListKitsRequest(), stop));
  const v1::KitInfo* newest = nullptr;
  for (const v1::KitInfo& kit : listed.kits()) {
    if (!Fits(kit, recipe.kit, query.Runner())) continue;
    if (newest == nullptr || IsOlderQnn(newest->qnn_version(), kit.qnn_version())) newest = &kit;
  }
  if (newest != nullptr) return ShelvedKit{.info = *newest};
  return absl::NotFoundError(absl::StrCat("no farm has the kit ", recipe.name, " with ", query.Runner(),
                                          ": make it with ", KitCommand(query, soc)));
}

}  // namespace

absl::Status DownloadInto(Connection& connection, const v1::File& file, const fs::path& folder,
                          const Transfer& transfer) {
  if (!IsSafeRelativePath(file.name())) {
    return absl::InternalError(absl::StrCat("the server gave a file the unsafe name '", file.name(), "'"));
  }
  HF_RETURN_IF_ERROR(MakeFolder((folder / file.name()).parent_path()));
  const absl::Status status = DownloadFile(connection, file, folder / file.name(), transfer);
  if (!absl::IsNotFound(status)) return status;
  return absl::DataLossError(absl::StrCat("the server has evicted or lost ", file.name()));
}

absl::StatusOr<ShelvedKit> FindKit(Connection& connection, const KitQuery& query, const std::string& soc,
                                   const BundleOptions& options) {
  HF_ASSIGN_OR_RETURN(const Recipe recipe, FindRecipe(query));
  if (query.abi == kEmulatorAbi || !options.kits.empty()) {
    return KitShelf(DefaultToolchainFolder(), options.kits).Find(query);
  }
  absl::StatusOr<ShelvedKit> on_farm = FindOnFarms(connection, recipe, query, soc, options.transfer.stop);
  if (!absl::IsNotFound(on_farm.status())) return on_farm;
  absl::StatusOr<ShelvedKit> here = KitShelf({}, DefaultKitsFolder()).Find(query);
  return here.ok() ? here : on_farm;
}

absl::Status FetchKit(Connection& connection, const KitQuery& query, const std::string& soc,
                      const std::string& qnn_version, const BundleOptions& options, const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const Recipe recipe, FindRecipe(query));
  HF_ASSIGN_OR_RETURN(const ShelvedKit kit, FindKit(connection, query, soc, options));
  if (IsOlderQnn(kit.info.qnn_version(), qnn_version)) {
    return absl::NotFoundError(absl::StrCat("the binary needs QNN ", qnn_version, " or later, but the kit has ",
                                            kit.info.qnn_version(), ": make it anew with ", KitCommand(query, soc),
                                            query.Runner() == kSmallRunner ? "" : " --replace"));
  }
  for (int index = 0; index < kit.info.files_size(); ++index) {
    const v1::File& file = kit.info.files(index);
    const auto uses = [&](const auto& runner) {
      return std::ranges::count(runner.second.files, file.name(), &Ingredient::name) > 0;
    };
    if (absl::c_any_of(recipe.runners, uses) && !uses(*recipe.runners.find(query.Runner()))) continue;
    std::error_code error;
    if (!kit.paths.empty()) {
      fs::copy_file(kit.paths[index], folder / file.name(), error);
    } else {
      HF_RETURN_IF_ERROR(DownloadInto(connection, file, folder, options.transfer));
    }
    if (error) return absl::InvalidArgumentError(absl::StrCat("cannot copy ", file.name(), ": ", error.message()));
  }
  return absl::OkStatus();
}

}  // namespace hexforge
