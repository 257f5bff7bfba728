// Runs one method of a .pte on Qualcomm's x86 HTP emulator, with the flags and files of ExecuTorch's
// qnn_executor_runner. It prints no times, as the emulator's say nothing of a phone, and it exits 0 only if it has
// written every output.

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/runtime.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace hexforge {
namespace {

using executorch::etdump::ETDumpGen;
using executorch::extension::Module;
using executorch::extension::TensorPtr;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::MethodMeta;
using executorch::runtime::Result;
using executorch::runtime::TensorInfo;

struct Flags {
  std::string model_path = "model.pte";
  std::string input_list_path = "input_list.txt";
  std::string output_folder_path = "outputs";
  int method_index = 0;
  int iteration = 1;
  int warm_up = 0;
  // No ETDump is made unless it is given.
  std::string etdump_path;
  int profile_level = 0;
};

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  ((std::cerr << "qnn_executor_runner: error: ") << ... << parts) << '\n';
  std::exit(EXIT_FAILURE);
}

void Check(Error error, const std::string& what) {
  if (error != Error::Ok) Fail(what, " failed with status 0x", std::hex, static_cast<int>(error));
}

template <typename T>
T Take(Result<T> result, const std::string& what) {
  Check(result.error(), what);
  return std::move(*result);
}

TensorPtr AllocateTensor(const TensorInfo& info) {
  return executorch::extension::make_tensor_ptr(
      {info.sizes().begin(), info.sizes().end()}, std::vector<uint8_t>(info.nbytes()),
      {info.dim_order().begin(), info.dim_order().end()}, {}, info.scalar_type());
}

TensorPtr ReadInput(const MethodMeta& method, size_t index, const std::string& path) {
  const TensorInfo info = Take(method.input_tensor_meta(index), "Reading the type of input " + std::to_string(index));
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) Fail("cannot read ", path, ": ", std::strerror(errno));
  const std::streamsize size = file.tellg();
  if (size != static_cast<std::streamsize>(info.nbytes())) {
    Fail("Input(", index, ") size mismatch: ", path, " has ", size, " bytes, and the tensor ", info.nbytes());
  }
  TensorPtr tensor = AllocateTensor(info);
  if (!file.seekg(0).read(tensor->mutable_data_ptr<char>(), size)) Fail("cannot read ", path);
  return tensor;
}

// `line` names one file for each input.
std::vector<TensorPtr> ReadSample(const MethodMeta& method, const std::string& line) {
  std::vector<std::string> paths;
  std::istringstream words(line);
  for (std::string path; words >> path;) paths.push_back(path);
  if (paths.size() != method.num_inputs()) {
    Fail("method ", method.name(), " takes ", method.num_inputs(), " inputs, but the list names ", paths.size());
  }
  std::vector<TensorPtr> inputs;
  for (const std::string& path : paths) inputs.push_back(ReadInput(method, inputs.size(), path));
  return inputs;
}

// A binary may leave the memory of its outputs to its caller. The result owns that memory.
std::vector<TensorPtr> ProvideOutputs(Module& module, const MethodMeta& method) {
  std::vector<TensorPtr> outputs;
  for (size_t index = 0; index < method.num_outputs(); ++index) {
    const std::string output = "output " + std::to_string(index);
    const TensorInfo info = Take(method.output_tensor_meta(index), "Reading the type of " + output);
    if (info.is_memory_planned()) continue;
    outputs.push_back(AllocateTensor(info));
    Check(module.set_output(method.name(), *outputs.back(), index), "Providing memory for " + output);
  }
  return outputs;
}

void WriteFile(const void* bytes, size_t size, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  file.close();
  if (!file) Fail("cannot write ", path, ": ", std::strerror(errno));
}

void RunSample(Module& module, const MethodMeta& method, const Flags& flags, const std::string& line, int sample) {
  const std::vector<TensorPtr> tensors = ReadSample(method, line);
  std::vector<EValue> inputs;
  for (const TensorPtr& tensor : tensors) inputs.emplace_back(*tensor);
  std::vector<EValue> outputs;
  for (int64_t run = -flags.warm_up; run < flags.iteration; ++run) {
    outputs = Take(module.execute(method.name(), inputs), std::string("Execution of method ") + method.name());
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    const executorch::aten::Tensor& tensor = outputs[index].toTensor();
    WriteFile(tensor.const_data_ptr(), tensor.nbytes(),
              flags.output_folder_path + "/output_" + std::to_string(sample) + "_" + std::to_string(index) + ".raw");
  }
}

void SetProfileLevel(int level) {
  executorch::runtime::BackendOptions<1> options;
  Check(options.set_option("qnn_runtime_profile_level", level), "Naming the profile level");
  Check(executorch::runtime::set_option("QnnBackend", options.view()), "Setting the profile level");
}

void WriteEtDump(ETDumpGen& tracer, const std::string& path) {
  const executorch::etdump::ETDumpResult dump = tracer.get_etdump_data();
  const std::unique_ptr<void, decltype(&std::free)> owner(dump.buf, std::free);
  WriteFile(dump.buf, dump.size, path);
}

void Run(const Flags& flags) {
  std::ifstream list(flags.input_list_path);
  if (!list) Fail("cannot read ", flags.input_list_path, ": ", std::strerror(errno));
  if (flags.profile_level > 0) SetProfileLevel(flags.profile_level);
  Module module(flags.model_path, Module::LoadMode::File,
                flags.etdump_path.empty() ? nullptr : std::make_unique<ETDumpGen>());
  Check(module.load(executorch::runtime::Program::Verification::InternalConsistency), "Parsing " + flags.model_path);
  const std::string name = Take(module.program()->get_method_name(flags.method_index),
                                "Finding method " + std::to_string(flags.method_index));
  Check(module.load_method(name), "Loading of method " + name);
  const MethodMeta method = Take(module.method_meta(name), "Describing method " + name);
  const std::vector<TensorPtr> output_memory = ProvideOutputs(module, method);
  int samples = 0;
  for (std::string line; std::getline(list, line);) {
    const bool blank = line.find_first_not_of(" \t\r") == std::string::npos;
    if (!blank || method.num_inputs() == 0) RunSample(module, method, flags, line, samples++);
  }
  if (samples == 0) Fail(flags.input_list_path, " names no sample");
  if (auto* tracer = static_cast<ETDumpGen*>(module.event_tracer())) WriteEtDump(*tracer, flags.etdump_path);
  std::cerr << "Ran method " << name << " on the HTP emulator. Samples: " << samples << '\n';
}

}  // namespace
}  // namespace hexforge

int main(int argc, char** argv) {
  hexforge::Flags flags;
  CLI::App app;
  app.option_defaults()->take_last();
  app.add_option("--model_path", flags.model_path);
  app.add_option("--input_list_path", flags.input_list_path);
  app.add_option("--output_folder_path", flags.output_folder_path);
  app.add_option("--method_index", flags.method_index)->check(CLI::Range(0, INT_MAX));
  app.add_option("--iteration", flags.iteration)->check(CLI::Range(1, INT_MAX));
  app.add_option("--warm_up", flags.warm_up)->check(CLI::Range(0, INT_MAX));
  app.add_option("--etdump_path", flags.etdump_path);
  app.add_option("--profile_level", flags.profile_level)->check(CLI::Range(0, INT_MAX));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  executorch::runtime::runtime_init();
  hexforge::Run(flags);
}
