// The kinds of model that users give. Each has a folder below this one, and a place in source_format.cc.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "hexforge/v1/binary.pb.h"
#include "hexforge/v1/model_info.pb.h"

namespace hexforge {

// Major and minor: a patch release changes no format.
using Release = std::pair<int, int>;
std::optional<Release> ParseRelease(const std::string& version);
std::string ReleaseText(const Release& release);

// Its functions take any bytes, run none of them, and are thread-safe.
struct SourceFormat {
  v1::ModelFormat id;
  // As in "ONNX models".
  const char* name;
  const char* extension;
  // The id of the runtime that compiles it.
  v1::BinaryFormat runtime;
  // Holds for a cut-off model too, where that can be told. No two formats take the same bytes.
  bool (*recognizes)(absl::string_view bytes);
  // Errors are RESOURCE_EXHAUSTED past a limit, else DATA_LOSS. Without `content_sha256`, a key covers every byte.
  absl::Status (*read)(absl::string_view bytes, v1::ModelInfo& info);
  // The component of a toolchain that loads it, and why that release of it cannot load this model.
  const char* loader = "";
  std::vector<v1::Diagnosis> (*check_loadable)(const v1::ModelInfo& model, const Release& loader) = nullptr;
  // The `external_data` that `read` would give, without reading any weight. Null if a model is always one file.
  std::vector<std::string> (*external_data)(absl::string_view bytes) = nullptr;
  // A digest of all but its weights and the numbers in its operators' arguments. So two models that share one run the
  // same code when they are loaded. Empty if that cannot be told.
  std::string (*code_digest)(absl::string_view bytes) = nullptr;
  // If set, `read` gives no inputs for another `format_version`.
  std::optional<int64_t> readable_version;
  // Dynamic dimensions have ranges, and not names that their author chose.
  bool has_ranges = false;
  // If set, a step makes a model of that format of it, which all later steps take for the user's.
  v1::ModelFormat converts_to = v1::MODEL_FORMAT_UNSPECIFIED;
  // What that step's model is called.
  const char* step_file = "";
  // It says neither the shapes nor the types of its inputs.
  bool is_untyped = false;
  // Inputs and outputs that it gives as floats may be quantized in the file, and so in its binary.
  bool has_quantized_ends = false;
};

// Those that are compiled as they are.
std::span<const SourceFormat* const> SourceFormats();
// An id that no format has gives the first.
const SourceFormat& FormatOf(v1::ModelFormat id);
// Null for what is no model.
const SourceFormat* RecognizeFormat(absl::string_view bytes);

// What a step calls the model that it has quantized.
std::string QuantizedModelName(v1::ModelFormat format);

}  // namespace hexforge
