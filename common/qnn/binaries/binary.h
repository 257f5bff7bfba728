// Looking inside compiled files: a `.pte`, an EPContext `.onnx`, a `.tflite`, or a bare QNN context binary or DLC.
// Nothing in them is run. A file that is empty, cut off, damaged, past a limit or of another kind is INVALID_ARGUMENT.
// Thread-safe.
#pragma once

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

// An error names the file. If an EPContext model's context binary is not beside it, a note says so.
absl::StatusOr<v1::BinaryInfo> InspectBinary(const std::filesystem::path& path);

// Gives the bytes of a file that an EPContext model names by a path inside its folder, or NOT_FOUND. They must last
// until the call that was given this function returns.
using NeighbourReader = absl::FunctionRef<absl::StatusOr<absl::string_view>(absl::string_view name)>;

// Takes any bytes, at an address that is a multiple of 8. An error does not name the file.
absl::StatusOr<v1::BinaryInfo> InspectBinary(absl::string_view bytes, NeighbourReader read_neighbour);

// Writes what QNN loads into `folder`, which is made if need be, replacing files of the same names. From a `.pte`, that
// is `<method>_<delegate>.bin` or `.dlc`, as ExecuTorch's `dump_context_from_pte` gives. From an EPContext model, it is
// each context binary under its own name, or as `<model>_qnn.bin` if embedded. A file with no such payload is an error.
absl::StatusOr<v1::BinaryDump> DumpBinary(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace hexforge
