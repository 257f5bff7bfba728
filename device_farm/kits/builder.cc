#include "device_farm/kits/builder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/qnn/kits/library.h"
#include "common/qnn/kits/shelf.h"
#include "common/qnn/socs/catalogue.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "device_farm/kits/sources.h"
#include "device_farm/kits/vendor_tools.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;
using Phrases = std::vector<std::string>;

absl::Status Listed(absl::StatusCode code, absl::string_view heading, const Phrases& phrases) {
  if (phrases.empty()) return absl::OkStatus();
  std::string text = absl::StrCat(heading, ":");
  std::set<std::string> seen;
  for (const std::string& phrase : phrases) {
    if (seen.insert(phrase).second) absl::StrAppend(&text, "\n  ", Printable(phrase));
  }
  return absl::Status(code, text);
}

absl::Status Refusal(absl::string_view heading, const Phrases& phrases) {
  return Listed(absl::StatusCode::kInvalidArgument, heading, phrases);
}

absl::StatusOr<KitQuery> ReadQuery(const KitOrder& order, const v1::Soc& soc) {
  KitQuery query{.abi = order.abi, .htp_version = soc.htp_version(), .direct = order.direct};
  if (query.abi != kPhoneAbi && query.abi != kBoardAbi) {
    return absl::InvalidArgumentError(
        absl::StrCat("--abi is ", kPhoneAbi, " or ", kBoardAbi, ", not '", Printable(order.abi, 40), "'"));
  }
  if (!v1::Backend_Parse("BACKEND_" + absl::AsciiStrToUpper(order.backend), &query.backend)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--backend is htp, gpu or lpai, not '", Printable(order.backend, 40), "'"));
  }
  if (query.backend == v1::BACKEND_LPAI && soc.lpai_version() == 0) {
    return absl::InvalidArgumentError(absl::StrCat(soc.name(), " has no LPAI: see hexforge socs"));
  }
  const Phrases runners = order.runner.empty() ? Phrases{query.Runner()} : order.runner;
  for (const std::string& runner : runners) {
    query.runner = runner;
    if (const auto recipe = FindRecipe(query); !recipe.ok())
      return absl::InvalidArgumentError(recipe.status().message());
  }
  return query;
}

// A farm that looks meanwhile finds the old kit or the new one. Afterwards the old one is beside or at `staged`.
absl::Status Install(const fs::path& staged, const fs::path& target) {
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) return absl::OkStatus();
  // There is no old kit, or the file system cannot exchange.
  const fs::path aside = staged.parent_path() / "old";
  const bool moved = std::rename(target.c_str(), aside.c_str()) == 0;
  if (std::rename(staged.c_str(), target.c_str()) == 0) return absl::OkStatus();
  absl::Status error = ErrnoError(absl::StrCat("cannot make ", target.string()));
  if (moved) std::rename(aside.c_str(), target.c_str());
  return error;
}

class Builder {
 public:
  Builder(const KitOrder& order, const v1::Soc& soc, KitQuery query, Recipe recipe, std::stop_token stop)
      : order_(order),
        query_(std::move(query)),
        recipe_(std::move(recipe)),
        sources_(order, soc, order.update ? order.kits / recipe_.name : fs::path()),
        stop_(stop) {}

  absl::StatusOr<std::string> Build() {
    const fs::path target = order_.kits / recipe_.name;
    HF_RETURN_IF_ERROR(sources_.OpenPackage());
    HF_RETURN_IF_ERROR(Refusal("cannot make " + recipe_.name, LacksAtStart(target)));
    HF_ASSIGN_OR_RETURN(const TempFolder staging, TempFolder::Create(order_.kits));
    if (!order_.executorch.empty()) {
      HF_RETURN_IF_ERROR(CrossBuild(order_, query_, stop_));
      HF_RETURN_IF_ERROR(Refusal("the build did not make all of " + recipe_.name, Lacks(Required())));
    }
    const fs::path staged = staging.path() / recipe_.name;
    HF_RETURN_IF_ERROR(Gather(staged));
    if (order_.update) HF_RETURN_IF_ERROR(KeepOldFiles(staged, target));
    HF_RETURN_IF_ERROR(Check(staging.path()).status());
    HF_RETURN_IF_ERROR(SignAll(staged));
    HF_ASSIGN_OR_RETURN(const std::string summary, Check(staging.path()));
    if (stop_.stop_requested()) return absl::CancelledError("interrupted");
    HF_RETURN_IF_ERROR(Install(staged, target));
    return summary + (order_.update ? "" : left_out_) + Caveats(target);
  }

  absl::StatusOr<std::string> Check(const fs::path& kits) const {
    // Runners that an update only keeps are not held against the toolchain.
    const bool only_keeps = order_.update && sources_.ExecutorchVersion().empty();
    KitShelf shelf(only_keeps ? fs::path() : DefaultToolchainFolder(), kits);
    Phrases problems;
    for (KitQuery query = query_; const std::string& runner : RequiredRunners()) {
      query.runner = runner;
      for (std::string& problem : shelf.Check(query)) problems.push_back(std::move(problem));
    }
    HF_RETURN_IF_ERROR(Refusal(recipe_.name + " fails its check", problems));
    HF_ASSIGN_OR_RETURN(const ShelvedKit kit, shelf.Find(query_));
    int64_t bytes = 0;
    for (const v1::File& file : kit.info.files()) bytes += file.size_bytes();
    return absl::StrCat(Printable((order_.kits / recipe_.name).string()), ": ", kit.info.files_size(), " files, ",
                        FormatBytes(bytes), ", QNN ",
                        kit.info.qnn_version().empty() ? "of unknown version" : kit.info.qnn_version(),
                        "\n  runners: ", absl::StrJoin(kit.info.runners(), ", "), "\n");
  }

 private:
  Phrases RequiredRunners() const { return order_.runner.empty() ? Phrases{query_.runner} : order_.runner; }

  std::vector<Ingredient> Required() const {
    std::vector<Ingredient> files = recipe_.libraries;
    for (const std::string& runner : RequiredRunners()) {
      const std::vector<Ingredient>& own = recipe_.runners.at(runner).files;
      files.insert(files.end(), own.begin(), own.end());
    }
    return files;
  }

  Phrases Lacks(const std::vector<Ingredient>& files) const {
    Phrases lacks;
    for (const Ingredient& file : files) lacks.push_back(sources_.Lack(file));
    std::erase(lacks, "");
    return lacks;
  }

  // A build takes long, so all that can be known is said before it.
  Phrases LacksAtStart(const fs::path& target) const {
    std::vector<Ingredient> files = Required();
    const bool signs = std::ranges::any_of(files, &Ingredient::needs_signing);
    const bool builds = !order_.executorch.empty();
    if (builds) std::erase_if(files, [](const Ingredient& file) { return Sources::IsFrom(file, "{executorch}"); });
    Phrases lacks = Lacks(files);
    const auto add = [&](const Phrases& more) { lacks.insert(lacks.end(), more.begin(), more.end()); };
    if (builds) add(LacksForCrossBuild(order_));
    if (signs) add(LacksForSigning(order_));
    if (builds && !order_.prebuilt.empty()) lacks.emplace_back("give --prebuilt or --executorch, not both");
    add({KitShelf(DefaultToolchainFolder(), {}).CheckExecutorch(sources_.ExecutorchVersion())});
    std::erase(lacks, "");
    for (const fs::path& file : order_.add) {
      if (!IsFilledFile(file)) lacks.push_back(absl::StrCat("--add: ", file.string(), " is no file, or is empty"));
    }
    if (std::error_code error; !order_.replace && !order_.update && fs::exists(target, error)) {
      lacks.push_back(absl::StrCat(target.string(), " exists: add --replace, or --update to keep its other files"));
    }
    return lacks;
  }

  absl::Status Gather(const fs::path& folder) {
    HF_RETURN_IF_ERROR(MakeFolder(folder));
    std::map<std::string, Ingredient> files;
    for (const Ingredient& file : recipe_.libraries) files.emplace(file.name, file);
    for (const Ingredient& file : recipe_.extras) {
      if (sources_.Lack(file).empty()) files.emplace(file.name, file);
    }
    for (const auto& [name, runner] : recipe_.runners) {
      if (const Phrases lacks = Lacks(runner.files); !lacks.empty()) {
        absl::StrAppend(&left_out_, "  left out: ", Printable(lacks.front()), "\n");
        continue;
      }
      for (const Ingredient& file : runner.files) files.emplace(file.name, file);
    }
    for (const auto& [name, file] : files) HF_RETURN_IF_ERROR(sources_.Place(file, folder));
    for (const fs::path& file : order_.add) {
      const absl::Status copied = CopyIntoKit(file, folder / file.filename());
      if (!copied.ok()) return absl::InvalidArgumentError(absl::StrCat("--add: ", copied.message()));
    }
    // Without it, nothing that the runner logs on the DSP reaches logcat.
    if (query_.direct) HF_RETURN_IF_ERROR(WriteFileAtomically(folder / (query_.Runner() + ".farf"), "0x0C\n"));
    const std::string version = sources_.ExecutorchVersion();
    return version.empty() ? absl::OkStatus() : WriteFileAtomically(folder / kExecutorchVersionFile, version);
  }

  // Its other runners were built for its QNN, so that stays too unless it is older.
  absl::Status KeepOldFiles(const fs::path& staged, const fs::path& target) const {
    std::error_code error;
    if (!fs::exists(target, error)) return absl::OkStatus();
    const auto version = [&](const fs::path& kit) {
      return KitShelf({}, kit.parent_path()).FindWithAnyRunner(recipe_).value_or(ShelvedKit()).info.qnn_version();
    };
    const std::string given = version(staged);
    const std::string kept = version(target);
    const bool is_newer = IsOlderQnn(given, kept);
    const bool is_older = IsOlderQnn(kept, given);
    for (fs::directory_iterator old(target, error), end; !error && old != end; old.increment(error)) {
      const fs::path path = staged / old->path().filename();
      const std::string name = path.filename();
      const bool is_qnns = name.starts_with("libQnn") || name.starts_with("qnn-");
      if (is_qnns && is_older) continue;
      if (is_qnns && is_newer) fs::remove(path, error);
      if (!fs::exists(path, error)) fs::copy(*old, path, fs::copy_options::recursive, error);
      if (error) break;
    }
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot keep the files of ", target.string()));
  }

  std::string Caveats(const fs::path& kit) const {
    std::string text;
    if (!order_.prebuilt.empty() && !IsFilledFile(kit / kExecutorchVersionFile)) {
      text +=
          "  not checked: whether the runners are as new as the toolchain's ExecuTorch, since --prebuilt has no "
          "version.txt\n";
    }
    if (order_.signer.empty() && std::ranges::any_of(recipe_.libraries, &Ingredient::needs_signing)) {
      text +=
          "  signed with the Hexagon SDK's test key, which a retail phone refuses: that takes its maker's key, and "
          "--signer\n";
    }
    return text;
  }

  absl::Status SignAll(const fs::path& folder) const {
    Phrases failures;
    for (const Ingredient& file : recipe_.libraries) {
      if (!file.needs_signing) continue;
      HF_ASSIGN_OR_RETURN(const TempFolder scratch, TempFolder::Create(folder.parent_path()));
      const absl::Status status = Sign(order_, folder / file.name, scratch.path(), stop_);
      if (absl::IsCancelled(status)) return status;
      if (!status.ok()) failures.push_back(absl::StrCat(file.name, ": ", status.message()));
    }
    return Listed(absl::StatusCode::kUnknown, "the signer failed", failures);
  }

  const KitOrder& order_;
  const KitQuery query_;
  const Recipe recipe_;
  Sources sources_;
  const std::stop_token stop_;
  std::string left_out_;
};

}  // namespace

absl::StatusOr<std::string> BuildKit(KitOrder order, std::stop_token stop) {
  if (order.kits.empty()) return absl::InvalidArgumentError("--kits needs the name of a folder");
  const absl::StatusOr<SocCatalogue> socs = SocCatalogue::Load(order.soc_file);
  if (!socs.ok()) return absl::InvalidArgumentError(absl::StrCat("--soc-file: ", socs.status().message()));
  HF_ASSIGN_OR_RETURN(const v1::Soc soc, socs->Find(order.soc));
  order.soc = soc.name();
  // The build script runs in another folder.
  for (fs::path* path : {&order.qnn, &order.executorch, &order.ndk, &order.hexagon_sdk, &order.hexagon_tools}) {
    std::error_code error;
    const fs::path real = path->empty() ? *path : fs::weakly_canonical(fs::absolute(*path, error), error);
    if (!error) *path = real;
  }
  HF_ASSIGN_OR_RETURN(KitQuery query, ReadQuery(order, soc));
  if (order.runner.empty() && (order.check || (order.update && order.prebuilt.empty() && order.executorch.empty()))) {
    query = KitShelf({}, order.kits).WithRunnerAtHand(query);
  }
  HF_ASSIGN_OR_RETURN(Recipe recipe, FindRecipe(query));
  Builder builder(order, soc, query, std::move(recipe), stop);
  return order.check ? builder.Check(order.kits) : builder.Build();
}

}  // namespace hexforge
