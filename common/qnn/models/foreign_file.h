// Files that people give in place of a model or of samples.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "common/ids/ids.h"
#include "common/qnn/models/zip_archive.h"

namespace hexforge {

struct ForeignFile {
  Cause cause;
  // Follows "The file is".
  absl::string_view what;
  // How to come by a model.
  absl::string_view fix;
  // The right file was meant and never arrived, so `fix` holds for samples too.
  bool failed_download = false;
};

// What a file is that no format takes. An error, as ZipArchive's, if it is an archive that cannot be opened.
absl::StatusOr<ForeignFile> RecognizeForeignFile(absl::string_view bytes);
ForeignFile RecognizeArchive(const ZipArchive& archive);

// Nothing if its first bytes say nothing, as is so for a zip archive.
std::optional<ForeignFile> FindSignature(absl::string_view bytes);

}  // namespace hexforge
