// Preflight for binaries that were built elsewhere.
#pragma once

#include "common/qnn/socs/catalogue.h"
#include "server/jobs/kind/device_run.h"
#include "server/store/blob_store.h"

namespace hexforge {

// Fills in the job's `binaries`, its one graph and its one target, or adds to its problems.
absl::Status CheckBinaries(Database& database, BlobStore& store, const SocCatalogue& socs, records::Job& job);

// The method called `name`. `forward` also stands for a binary's only method.
const v1::Method* FindMethod(const v1::BinaryInfo& binary, const std::string& name);

// False also where the binary does not tell, as one from ONNX does not.
bool IsFp16(const v1::BinaryInfo& binary);

// Of a job without problems, whose binaries agree in format and backend.
BinaryTraits TraitsOf(const records::Job& job);

}  // namespace hexforge
