// What loads a binary in an app, and the programs that run one on a device. Each runtime has a folder below this one,
// and a place in runtime.cc.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/qnn/binaries/binary.h"
#include "common/qnn/kits/recipe.h"
#include "hexforge/v1/model.pb.h"

namespace hexforge {

class Contents;

// ExecuTorch alone exports language models.
inline constexpr v1::ModelFormat kLanguageModelFormat = v1::MODEL_FORMAT_PT2;

// A runner and its command line. Each of the `flags` is words, with {placeholders} for AppendFlags.
struct RunnerProgram {
  enum class Record { kNone, kEtDump, kQnnLog, kPrinted };

  // In kits.toml.
  const char* name = "";
  // What loads the binary, as a result names it.
  const char* runtime = "";
  // The toolchain's module that does its work on the built-in emulator, if no kit does.
  const char* python_module = nullptr;
  // Runs the {binary}, or its {method} by number, on the samples that {input_list} names. For each it writes
  // output_<sample>_<index>.raw in {output_folder}.
  const char* flags = "";
  // Those of them that it can do without, and then writes nothing.
  const char* output_flags = "";
  // It is given the binary's one context binary instead, and names its outputs as qnn-net-run does.
  bool takes_context = false;
  // It is given the model that WrapContext makes of the binary.
  bool takes_wrapper = false;
  bool on_hexagon = false;

  // What it can record of its speed, and the flags that every measurement has: they may name the {record}.
  Record record = Record::kNone;
  const char* record_flags = "";
  // These set the HTP's {mode_name} or {mode_number}, time whole inferences, and count each operator's cycles after
  // {warm_up} inferences. Empty for what it cannot be asked.
  const char* mode_flags = "";
  const char* timing_flags = "";
  const char* cycle_flags = "";
  // Given no `output_flags`, or an output folder that is not there, it writes nothing between its inferences.
  bool can_drop_outputs = false;
  // It sets the mode only if the kit has this file.
  const char* mode_library = nullptr;
};

using FlagPlaceholders = std::map<std::string, std::string>;
void AppendFlags(absl::string_view flags, const FlagPlaceholders& values, std::vector<std::string>& argv);

struct Runtime {
  // The first that the kit has, else the one that is the easiest to get.
  const RunnerProgram& RunnerFor(v1::Backend backend, bool direct,
                                 absl::FunctionRef<bool(const RunnerProgram&)> kit_has) const;

  v1::BinaryFormat id;
  // What its binary is, and what follows the model's name in that file's.
  const char* binary_kind;
  const char* binary_ending;
  // These take any bytes. `stem` starts the names of embedded payloads in a dump. An error is INVALID_ARGUMENT.
  bool (*recognizes)(absl::string_view bytes);
  absl::Status (*read)(absl::string_view bytes, absl::string_view stem, NeighbourReader read_neighbour,
                       Contents& contents);
  // Its runners. All but the first may be null, and the second serves only the HTP.
  const RunnerProgram* runner;
  const RunnerProgram* stand_in = nullptr;
  const RunnerProgram* in_direct_mode = nullptr;
  const RunnerProgram* for_language_models = nullptr;
  // Several graphs then get a file each, which may all load one context binary.
  bool has_one_graph = false;
};

// Qualcomm's own files and runner, for a runtime to build on. No format compiles to it, so it is not among Runtimes().
extern const Runtime kBareQnn;
extern const RunnerProgram kNetRun;

// hexforge_runner, for a binary that ONNX Runtime loads as it is, or only `wrapped`.
constexpr RunnerProgram SmallRunner(bool wrapped) {
  return {.name = kSmallRunner,
          .runtime = "ONNX Runtime",
          .flags = "--model_path {binary} --input_list_path {input_list}",
          .output_flags = "--output_folder_path {output_folder}",
          .takes_wrapper = wrapped,
          .record = RunnerProgram::Record::kPrinted,
          .mode_flags = "--performance_mode {mode_name}",
          .timing_flags = "--print_times",
          .cycle_flags = "--profile_path {record} --warm_up {warm_up}",
          .can_drop_outputs = true};
}

std::span<const Runtime* const> Runtimes();
// kBareQnn for an id that no runtime has.
const Runtime& RuntimeOf(v1::BinaryFormat id);
const Runtime& RuntimeOf(v1::ModelFormat format);

// What a step calls the binary that it has compiled.
std::string BinaryName(v1::ModelFormat format);

}  // namespace hexforge
