#include "client/cli/external_data.h"

#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

bool IsInside(const fs::path& file, const fs::path& folder) {
  return IsSafeRelativePath(file.lexically_relative(folder).string());
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindExternalData(const fs::path& model) {
  HF_ASSIGN_OR_RETURN(const MappedFile mapped, MappedFile::Open(model));
  std::vector<std::string> found;
  const SourceFormat* format = RecognizeFormat(mapped.bytes());
  if (format == nullptr || format->external_data == nullptr) return found;
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  // Download caches link both the model and its data into one other folder.
  const fs::path real_folder = fs::canonical(model, error).parent_path();
  for (const std::string& name : format->external_data(mapped.bytes())) {
    if (!IsSafeRelativePath(name) || !fs::is_regular_file(folder / name, error)) continue;
    const fs::path real = fs::canonical(folder / name, error);
    if (!IsInside(real, folder) && real.parent_path() != real_folder) {
      return absl::InvalidArgumentError(absl::StrCat("the external data '", name, "' of ", model.string(),
                                                     " is a link out of the model's folder: copy it there"));
    }
    found.push_back(name);
  }
  return found;
}

}  // namespace hexforge
