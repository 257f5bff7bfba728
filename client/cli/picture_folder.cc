#include "client/cli/picture_folder.h"

#include <zip.h>

#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/os/status.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/raw_samples.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// The first of January 1980.
constexpr zip_uint16_t kDosDate = 33;

absl::Status Refuse(const fs::path& folder, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("the folder ", folder.string(), " ", why));
}

absl::StatusOr<std::set<std::string>> ListPictures(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  // A ring of links ends where the system stops following them.
  for (fs::recursive_directory_iterator next(folder, fs::directory_options::follow_directory_symlink, error), end;
       !error && next != end; next.increment(error)) {
    const std::string name = next->path().lexically_relative(folder);
    if (IsPicture(name) && !next->is_directory(error)) names.insert(name);
    if (error) return Refuse(folder, absl::StrCat("has ", name, ", which cannot be read: ", error.message()));
    if (std::ssize(names) > kMaxValidationTensors) {
      return Refuse(folder, absl::StrCat("has more than ", kMaxValidationTensors, " pictures: a few hundred will do"));
    }
  }
  if (error) return Refuse(folder, "cannot be read: " + error.message());
  if (names.empty()) return Refuse(folder, "has no pictures, such as .jpg or .png files");
  return names;
}

bool AddPicture(zip_t* archive, const fs::path& file, const std::string& name) {
  zip_source_t* source = zip_source_file(archive, file.c_str(), 0, -1);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kDosDate, 0) == 0 &&
         zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_DOS, 0) == 0;
}

}  // namespace

absl::Status PackPictures(const fs::path& folder, const fs::path& zip) {
  HF_ASSIGN_OR_RETURN(const std::set<std::string> names, ListPictures(folder));
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(zip.c_str(), ZIP_CREATE, nullptr), zip_discard);
  if (archive == nullptr) return Refuse(folder, "cannot be packed into " + zip.string());
  for (const std::string& name : names) {
    if (AddPicture(archive.get(), folder / name, name)) continue;
    return Refuse(folder, absl::StrCat("has ", name, ", which cannot be packed: ", zip_strerror(archive.get())));
  }
  if (zip_close(archive.get()) != 0)
    return Refuse(folder, absl::StrCat("cannot be packed: ", zip_strerror(archive.get())));
  // Closing has freed it.
  std::ignore = archive.release();
  return absl::OkStatus();
}

}  // namespace hexforge
