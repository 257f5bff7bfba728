// Runs preflight for the Python tests, as the server does.
//
// Reads four lines for each request: the model's path, the samples' path or nothing, a Graph and a Toolchain in JSON.
// The samples are for calibration if the Graph has that field, and otherwise for validation.
// Answers with one line of JSON: the ModelInfo, with fixed inputs and the problems of every check.
#include <algorithm>
#include <iostream>
#include <string>

#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/model_info.h"
#include "common/text/json.h"

namespace hexforge {
namespace {

absl::Status Answer(const std::string& model_path) {
  std::string samples_path, graph_json, toolchain_json;
  for (std::string* line : {&samples_path, &graph_json, &toolchain_json}) std::getline(std::cin, *line);
  v1::Graph graph;
  v1::Toolchain toolchain;
  HF_RETURN_IF_ERROR(FromJson(graph_json, graph));
  HF_RETURN_IF_ERROR(FromJson(toolchain_json, toolchain));
  HF_ASSIGN_OR_RETURN(const MappedFile model, MappedFile::Open(model_path));

  v1::ModelInfo info = ReadModelInfo(model.bytes());
  const FixedInputs fixed = FixInputs(info, graph);
  const auto add = [&](const std::vector<v1::Diagnosis>& found) {
    info.mutable_problems()->Add(found.begin(), found.end());
  };
  add(fixed.problems);
  add(CheckExternalData(info, graph));
  add(CheckLoadable(info, toolchain));
  if (!samples_path.empty()) {
    HF_ASSIGN_OR_RETURN(const MappedFile samples, MappedFile::Open(samples_path));
    const SampleUse use = {
        .calibrates = graph.has_calibration(), .validates = !graph.has_calibration(), .has_float_model = true};
    add(CheckSamples("samples.npz", samples.bytes(), fixed.inputs, use));
  }
  info.mutable_inputs()->Assign(fixed.inputs.begin(), fixed.inputs.end());
  std::string json = ToJson(info);
  std::replace(json.begin(), json.end(), '\n', ' ');
  std::cout << json << std::endl;
  return absl::OkStatus();
}

}  // namespace
}  // namespace hexforge

int main() {
  for (std::string model_path; std::getline(std::cin, model_path);) {
    if (const absl::Status answered = hexforge::Answer(model_path); !answered.ok()) {
      std::cerr << answered << "\n";
      return 1;
    }
  }
}
