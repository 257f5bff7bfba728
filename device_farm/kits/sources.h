// Where the files of one kit come from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "common/os/file.h"
#include "common/qnn/kits/recipe.h"
#include "common/qnn/models/zip_archive.h"
#include "device_farm/kits/builder.h"
#include "hexforge/v1/soc.pb.h"

namespace hexforge {

// As a file that anyone may run.
absl::Status CopyIntoKit(const std::filesystem::path& from, const std::filesystem::path& to);

class Sources {
 public:
  // What no flag gives comes from `old_kit`, which may be empty.
  Sources(const KitOrder& order, const v1::Soc& soc, std::filesystem::path old_kit)
      : order_(order), soc_(soc), old_kit_(std::move(old_kit)) {}

  absl::Status OpenPackage();
  // Why it cannot be had. Empty if it can.
  std::string Lack(const Ingredient& file) const;
  absl::Status Place(const Ingredient& file, const std::filesystem::path& folder) const;
  // That of the checkout with the runners. Empty for a plain folder.
  std::string ExecutorchVersion() const;

  static bool IsFrom(const Ingredient& file, absl::string_view root);

 private:
  const ZipEntry* InPackage(const Ingredient& file) const;
  // Empty if no flag says where it is.
  std::filesystem::path PathOf(const Ingredient& file) const;

  const KitOrder& order_;
  const v1::Soc& soc_;
  const std::filesystem::path old_kit_;
  std::optional<MappedFile> package_file_;
  std::optional<ZipArchive> package_;
};

}  // namespace hexforge
