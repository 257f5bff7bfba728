// What QNN's own files say of themselves: context binaries, and DLCs, which are zip archives.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/qnn/binaries/contents.h"

namespace hexforge {

bool IsQnnFile(absl::string_view bytes);

// Sets the kind, and what it can of the backend, SoCs, QNN build and graphs. A layout that is unknown gets a note.
absl::Status ReadQnnPayload(absl::string_view bytes, v1::Payload& payload, Contents& contents);

// With the toolchain's name for that `soc_model` number.
v1::PayloadSoc SocWithId(int id);

}  // namespace hexforge
