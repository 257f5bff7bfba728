#include "device_farm/runs/run_plan.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "common/qnn/binaries/wrapper.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kBinaryFolder[] = "binary";
constexpr char kInputFolder[] = "inputs";

// toybox's `time` exits with the bare number of a signal, so a shell stands between, which adds the usual 128.
constexpr char kPeakMemoryScript[] = R"sh(#!/system/bin/sh
chmod 755 "$1" || exit 126
if /system/bin/time -v true >/dev/null 2>&1; then exec /system/bin/time -v /system/bin/sh -c '"$@"; exit $?' sh "$@"; fi
exec "$@"
)sh";

// A model without ExecuTorch's options names no other mode than burst.
constexpr char kHtpSettings[] = "inputs/htp_settings.json";
constexpr char kBurstSettings[] =
    R"({"devices": [{"cores": [{"core_id": 0, "perf_profile": "burst", "rpc_control_latency": 100}]}]})";

class TaskInputs {
 public:
  explicit TaskInputs(const Attempt& attempt) {
    for (const v1::File& file : attempt.lease.task().inputs()) {
      files_[file.name()] = {attempt.inputs / file.name(), {file.sha256(), file.size_bytes()}};
    }
  }

  absl::StatusOr<BundleFile> Find(const fs::path& name) const {
    if (const auto file = files_.find(name.string()); file != files_.end()) return file->second;
    return absl::InvalidArgumentError(absl::StrCat("the step's inputs lack ", name.string()));
  }

 private:
  std::map<std::string, BundleFile> files_;
};

std::string RawName(absl::string_view kind, int sample, int index) {
  return absl::StrCat(kind, "_", sample, "_", index, ".raw");
}

// A runner takes a method by its place in the file.
absl::StatusOr<int> MethodIndex(const v1::BinaryInfo& info, const v1::BinaryRun& run, const RunnerProgram& runner) {
  const bool has_methods = runner.takes_wrapper || absl::StrContains(runner.flags, "{method}");
  const std::string wanted = run.graph().empty() || !has_methods ? "forward" : run.graph();
  std::vector<std::string> names;
  for (const v1::Method& method : info.methods()) {
    if (method.name() == wanted) return static_cast<int>(names.size());
    names.push_back(method.name());
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the binary has no method '", wanted, "', only ", absl::StrJoin(names, ", ")));
}

// A dynamic dimension counts as 1.
absl::StatusOr<int64_t> LeastBytes(const v1::Tensor& tensor) {
  constexpr double kMostBytes = 1e12;
  HF_ASSIGN_OR_RETURN(const ElementType type, FindElementType(tensor.dtype()));
  auto bytes = static_cast<double>(type.bytes);
  for (const int64_t size : tensor.shape())
    bytes = std::min(kMostBytes, bytes * static_cast<double>(size < 0 ? 1 : size));
  return static_cast<int64_t>(bytes);
}

class Planner {
 public:
  Planner(const Attempt& attempt, const v1::BinaryRun& run, const RunnerProgram& runner, const Kit& kit,
          const fs::path& folder)
      : task_(attempt.lease.task().run()),
        run_(run),
        inputs_(attempt),
        reference_folder_(attempt.inputs / run.reference_folder()),
        plan_{.runner = &runner, .bundles = {kit.bundle}, .invocation = kit.runner, .folder = folder} {}

  absl::StatusOr<RunPlan> Plan() && {
    const v1::Reference& reference = run_.reference();
    if (reference.samples() < 1 || (reference.outputs().empty() && !reference.inputs_only())) {
      return absl::InvalidArgumentError("the reference has no sample or no output to compare");
    }
    HF_RETURN_IF_ERROR(AddBinary());
    HF_RETURN_IF_ERROR(AddOutputs());
    HF_RETURN_IF_ERROR(AddInputs());
    return std::move(plan_);
  }

 private:
  absl::Status AddBinary() {
    HF_ASSIGN_OR_RETURN(plan_.binary, inputs_.Find(run_.binary()));
    HF_ASSIGN_OR_RETURN(const v1::BinaryInfo info, InspectBinary(plan_.binary.path));
    HF_ASSIGN_OR_RETURN(const int index, MethodIndex(info, run_, *plan_.runner));
    plan_.method = info.methods(index);
    if (plan_.runner->takes_context) return AddContext(info);
    if (plan_.runner->takes_wrapper) return AddWrapper(info);

    Bundle bundle{kBinaryFolder, {plan_.binary}};
    for (const v1::Payload& payload : info.payloads()) {
      if (payload.file().empty()) continue;
      HF_ASSIGN_OR_RETURN(bundle.files.emplace_back(),
                          inputs_.Find(fs::path(run_.binary()).replace_filename(payload.file())));
    }
    plan_.bundles.push_back(std::move(bundle));
    plan_.values = {{"{binary}", kBinaryFolder / plan_.binary.path.filename()}, {"{method}", absl::StrCat(index)}};
    return absl::OkStatus();
  }

  absl::Status AddWrapper(const v1::BinaryInfo& info) {
    if (info.format() != RuntimeOf(run_.format()).id) return absl::InvalidArgumentError("it is of another format");
    const fs::path folder = plan_.folder / kBinaryFolder;
    HF_ASSIGN_OR_RETURN(const auto names, WrapContext(plan_.binary.path, info, plan_.method, folder));
    Bundle bundle{.folder = kBinaryFolder};
    for (const std::string& name : names) {
      HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFile(folder / name));
      bundle.files.push_back({folder / name, digest});
    }
    plan_.bundles.push_back(std::move(bundle));
    plan_.values = {{"{binary}", fs::path(kBinaryFolder) / names[0]}};
    return absl::OkStatus();
  }

  absl::Status AddContext(const v1::BinaryInfo& info) {
    const Runtime& runtime = RuntimeOf(run_.format());
    if (info.format() != runtime.id) return absl::InvalidArgumentError(absl::StrCat("it is no ", runtime.binary_kind));
    HF_ASSIGN_OR_RETURN(plan_.feed, PlanFeed(info));
    const v1::Reference& reference = run_.reference();
    if (reference.inputs_size() != plan_.method.inputs_size() ||
        (!reference.inputs_only() && reference.outputs_size() != plan_.method.outputs_size())) {
      return absl::InvalidArgumentError("it has another number of inputs or outputs than the reference");
    }
    HF_ASSIGN_OR_RETURN(const v1::BinaryDump dump, DumpBinary(plan_.binary.path, plan_.folder / kBinaryFolder));
    const v1::File& context = dump.files(0);
    const fs::path path = fs::path(kBinaryFolder) / context.name();
    plan_.bundles.push_back({kBinaryFolder, {{plan_.folder / path, {context.sha256(), context.size_bytes()}}}});
    plan_.values = {{"{binary}", path}};
    return absl::OkStatus();
  }

  absl::Status AddOutputs() {
    const v1::Reference& reference = run_.reference();
    const bool compares = !reference.inputs_only();
    const auto& tensors = compares ? reference.outputs() : plan_.method.outputs();
    for (int index = 0; compares && index < tensors.size(); ++index) {
      HF_ASSIGN_OR_RETURN(AccuracyMeter meter, AccuracyMeter::Create(reference, index, reference_folder_));
      plan_.meters.push_back(std::move(meter));
    }
    for (int sample = 0; sample < reference.samples(); ++sample) {
      for (int index = 0; index < tensors.size(); ++index) {
        ExpectedOutput output{.name = RawName("output", sample, index), .index = index, .sample = sample};
        if (compares) {
          HF_ASSIGN_OR_RETURN(const BundleFile golden, FindRaw("golden", sample, index));
          output.golden = golden.path;
          output.size_bytes = plan_.meters[index].OutputBytes(golden.digest.size_bytes);
        } else {
          HF_ASSIGN_OR_RETURN(output.size_bytes, LeastBytes(tensors[index]));
        }
        plan_.output_bytes += output.size_bytes;
        plan_.outputs.push_back(std::move(output));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddInputs() {
    Bundle bundle{.folder = kInputFolder};
    std::vector<std::string> lines(run_.reference().samples());
    for (int sample = 0; sample < run_.reference().samples(); ++sample) {
      for (int place = 0; place < run_.reference().inputs_size(); ++place) {
        HF_ASSIGN_OR_RETURN(bundle.files.emplace_back(), Input(sample, place));
        absl::StrAppend(&lines[sample], place == 0 ? "" : " ", kInputFolder, "/",
                        bundle.files.back().path.filename().string());
      }
      lines[sample] += '\n';
    }
    HF_RETURN_IF_ERROR(plan_.AddFile(kAllSamples, absl::StrJoin(lines, ""), bundle));
    if (task_.has_profile()) {
      const std::vector<absl::string_view> repeated(task_.profile().warm_up() + task_.profile().iterations(), lines[0]);
      HF_RETURN_IF_ERROR(plan_.AddFile(kFirstSample, lines[0], bundle));
      HF_RETURN_IF_ERROR(plan_.AddFile(kRepeatedSample, absl::StrJoin(repeated, ""), bundle));
      HF_RETURN_IF_ERROR(plan_.AddFile(kWithPeakMemory, kPeakMemoryScript, bundle));
    }
    if (const char* library = plan_.runner->mode_library; library != nullptr && task_.has_profile()) {
      const std::string extension = absl::StrCat(R"({"backend_extensions": {"shared_library_path": ")", library,
                                                 R"(", "config_file_path": ")", kHtpSettings, R"("}})");
      HF_RETURN_IF_ERROR(plan_.AddFile(kModeFile, extension, bundle));
      HF_RETURN_IF_ERROR(plan_.AddFile(kHtpSettings, kBurstSettings, bundle));
    }
    plan_.bundles.push_back(std::move(bundle));
    return absl::OkStatus();
  }

  // The file that the runner takes at this place of a line.
  absl::StatusOr<BundleFile> Input(int sample, int place) const {
    if (!plan_.runner->takes_context) return FindRaw("input", sample, place);
    const Edge& edge = plan_.feed.inputs[place];
    HF_ASSIGN_OR_RETURN(const BundleFile file, FindRaw("input", sample, edge.index));
    // qnn-net-run takes a file of another size as part of a batch.
    HF_ASSIGN_OR_RETURN(const int64_t bytes, LeastBytes(plan_.method.inputs(edge.index)));
    if (file.digest.size_bytes != bytes) {
      return absl::InvalidArgumentError(absl::StrCat(file.path.filename().string(), " has ", file.digest.size_bytes,
                                                     " bytes, and the binary's input ", bytes));
    }
    if (!edge.Converts()) return file;
    BundleFile converted{.path = plan_.folder / file.path.filename()};
    HF_RETURN_IF_ERROR(edge.ToContext(file.path, converted.path));
    HF_ASSIGN_OR_RETURN(converted.digest, DigestFile(converted.path));
    return converted;
  }

  absl::StatusOr<BundleFile> FindRaw(absl::string_view kind, int sample, int index) const {
    return inputs_.Find(fs::path(run_.reference_folder()) / RawName(kind, sample, index));
  }

  const v1::RunTask& task_;
  const v1::BinaryRun& run_;
  const TaskInputs inputs_;
  const fs::path reference_folder_;
  RunPlan plan_;
};

}  // namespace

Invocation RunPlan::Command(absl::string_view input_list, absl::string_view output_folder) const {
  FlagPlaceholders all = values;
  all.emplace("{input_list}", input_list);
  all.emplace("{output_folder}", output_folder.empty() ? "nowhere" : output_folder);
  Invocation command = invocation;
  AppendFlags(runner->flags, all, command.argv);
  if (!output_folder.empty()) AppendFlags(runner->output_flags, all, command.argv);
  return command;
}

absl::Status RunPlan::AddFile(const fs::path& name, absl::string_view bytes, Bundle& bundle) const {
  bundle.files.push_back({folder / name.filename(), {Sha256Hex(bytes), std::ssize(bytes)}});
  return WriteFileAtomically(bundle.files.back().path, bytes);
}

absl::StatusOr<RunPlan> PlanRun(const Attempt& attempt, const v1::BinaryRun& run, const RunnerProgram& runner,
                                const Kit& kit, const fs::path& folder) {
  return Planner(attempt, run, runner, kit, folder).Plan();
}

}  // namespace hexforge
