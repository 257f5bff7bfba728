// Receiving a file whose digest must be checked.
#pragma once

#include "common/os/digest.h"
#include "common/os/file.h"

namespace hexforge {

// WriteAll and `hash.Update`. They take about as long as each other, so a large piece is hashed on a second thread.
absl::Status WriteAndHash(const Fd& file, absl::string_view bytes, Sha256& hash);
// The same, beside any work that leaves `bytes` as they are.
absl::Status HashDuring(absl::string_view bytes, Sha256& hash, absl::FunctionRef<absl::Status()> work);

}  // namespace hexforge
