// From the flags of `hexforge compile` to a job and its files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/option_flags.h"
#include "client/cli/sample_flags.h"
#include "client/cli/submission.h"

namespace hexforge {

struct CompileFlags {
  std::string model;
  std::vector<std::string> socs;
  std::vector<std::string> graphs;
  // These three take a `GRAPH:` prefix.
  std::vector<std::string> calibration;
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  bool one_binary = false;
  bool require_npu = false;
  bool no_estimate = false;
  std::optional<std::string> repair_time;
  std::optional<std::string> search_time;
  std::optional<std::string> recipe;
  std::optional<std::string> encodings;
  // Unset for the default check.
  std::optional<bool> validate;
  bool debug_accuracy = false;
  SampleFlags samples;
  OptionFlags options;
  ValidationFlags validation;
  SubmissionFlags submission;
};

// Those that `compile` and `tune` share.
void AddCompileFlags(const FlagGroup& group, CompileFlags& flags);

// Hashes the files, and finds an ONNX model's external data. What only the server can judge is left to it.
absl::StatusOr<JobRequest> BuildCompileRequest(const Context& context, const CompileFlags& flags);

// Attaches a model, and the external data that it names.
absl::Status AttachModel(const std::filesystem::path& model, v1::Graph& graph, JobRequest& request);

}  // namespace hexforge
