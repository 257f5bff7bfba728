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

// For a file that is no zip archive. Nothing if its first bytes say nothing.
std::optional<ForeignFile> RecognizeFile(absl::string_view bytes);

// For an archive that holds no exported program.
ForeignFile RecognizeArchive(const ZipArchive& archive);

// For a file that nothing recognizes.
ForeignFile UnknownFile(absl::string_view bytes);

}  // namespace hexforge
