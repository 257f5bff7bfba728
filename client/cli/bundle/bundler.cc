#include "client/cli/bundle/bundler.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/cli/bundle/bundled_kit.h"
#include "client/cli/bundle/raw_inputs.h"
#include "client/cli/bundle/run_script.h"
#include "common/os/file.h"
#include "common/qnn/binaries/binary.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/binaries/signatures.h"
#include "common/qnn/binaries/wrapper.h"
#include "common/qnn/models/model_info.h"
#include "common/text/printable.h"
#include "common/text/shell.h"
#include "hexforge/v1/fleet_service.pb.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// A language model's artifact, which starts qnn_llama_runner on the phone with the flags that fit the binary.
constexpr char kLlmScript[] = "run.sh";
constexpr char kDefaultPrompt[] = "Once upon a time";

absl::StatusOr<v1::Soc> FindSoc(Connection& connection, const std::string& name, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const auto listed, connection.Ask<v1::ListSocsResponse>(v1::ListSocsRequest(), stop));
  for (const v1::Soc& soc : listed.socs()) {
    if (soc.name() == name) return soc;
  }
  return absl::NotFoundError("the server no longer knows this SoC");
}

class Bundler {
 public:
  Bundler(Connection& connection, const v1::Job& job, const v1::Target& target, const BundleOptions& options,
          const fs::path& staging)
      : connection_(connection), job_(job), target_(target), options_(options), staging_(staging) {}

  absl::StatusOr<RunScript> Fill() {
    HF_ASSIGN_OR_RETURN(script_.soc, FindSoc(connection_, target_.soc(), options_.transfer.stop));
    script_.abi = options_.abi;
    HF_RETURN_IF_ERROR(FetchBinary());
    ChooseKit();
    HF_RETURN_IF_ERROR(FetchCompanions());
    HF_RETURN_IF_ERROR(target_.has_llm_build()  ? PlanLanguageModel()
                       : Runner().takes_context ? PlanContextBinary()
                                                : PlanMethod());
    HF_RETURN_IF_ERROR(FetchKit(connection_, query_, target_.soc(), info_.qnn_version(), options_, Phone()));
    return script_;
  }

 private:
  fs::path Phone() const { return staging_ / "phone"; }
  const RunnerProgram& Runner() const { return *runner_; }

  absl::Status FetchBinary() {
    // Without a report, its artifacts are what a repair has left.
    if (target_.has_report() || job_.has_run()) files_.assign(target_.artifacts().begin(), target_.artifacts().end());
    if (files_.empty() && job_.run().binaries_size() > 0) files_ = {job_.run().binaries(0)};
    if (files_.empty()) return absl::FailedPreconditionError("it has no binary: see hexforge job " + job_.id());
    if (job_.run().has_tokenizer()) {
      return absl::FailedPreconditionError("bundle a language model from the job that exported it");
    }
    // Of several ONNX graphs each has a model, and they may share a context.
    const auto& graphs = target_.report().signatures();
    const auto graph = std::ranges::find(graphs, GraphName(), &v1::Signature::graph);
    const auto own = graph == graphs.end() ? files_.end() : std::ranges::find(files_, graph->file(), &v1::File::name);
    if (own != files_.end() && own != files_.begin()) {
      if (files_[0].name().ends_with(".bin"))
        HF_RETURN_IF_ERROR(DownloadInto(connection_, files_[0], Phone(), options_.transfer));
      std::swap(files_[0], *own);
    }
    HF_RETURN_IF_ERROR(DownloadInto(connection_, files_[0], Phone(), options_.transfer));
    HF_ASSIGN_OR_RETURN(info_, InspectBinary(Phone() / files_[0].name()));
    return absl::OkStatus();
  }

  // A language model's script and tokenizer. A `.pte` holds its contexts, and so does an ONNX model of ours.
  absl::Status FetchCompanions() {
    for (size_t index = 1; target_.has_llm_build() && index < files_.size(); ++index) {
      const auto is_it = [&](const v1::Payload& payload) { return payload.sha256() == files_[index].sha256(); };
      if (absl::c_any_of(info_.payloads(), is_it)) continue;
      HF_RETURN_IF_ERROR(DownloadInto(connection_, files_[index], Phone(), options_.transfer));
    }
    return absl::OkStatus();
  }

  void ChooseKit() {
    query_ = {.abi = options_.abi,
              .htp_version = script_.soc.htp_version(),
              .direct = job_.compile().options().direct() || job_.compile().validation().direct() ||
                        job_.run().validation().direct()};
    for (const v1::Payload& payload : info_.payloads()) {
      if (v1::Backend backend{}; v1::Backend_Parse("BACKEND_" + absl::AsciiStrToUpper(payload.backend()), &backend)) {
        query_.backend = backend;
      }
    }
    runner_ = &RuntimeOf(info_.format()).RunnerFor(query_.backend, query_.direct, [&](const RunnerProgram& runner) {
      query_.runner = runner.name;
      return FindKit(connection_, query_, target_.soc(), options_).ok();
    });
    query_.runner = target_.has_llm_build() ? kLlamaRunner : Runner().name;
  }

  absl::Status PlanLanguageModel() {
    if (absl::c_none_of(files_, [](const v1::File& file) { return file.name() == kLlmScript; })) {
      return absl::InternalError(absl::StrCat("its artifacts lack ", kLlmScript));
    }
    const std::string& prompt = job_.llm().generation().prompt();
    script_.prompt = prompt.empty() ? kDefaultPrompt : prompt;
    script_.command = absl::StrCat("sh ", kLlmScript, R"sh( "$(cat prompt.txt)" && mv outputs.txt outputs/)sh");
    script_.output_files = 1;
    return absl::OkStatus();
  }

  absl::Status PlanMethod() {
    const std::string wanted = GraphName();
    std::vector<std::string> names;
    for (const v1::Method& method : info_.methods()) {
      // Only a .pte knows its graphs by the job's names.
      const bool is_the_jobs = options_.graph.empty() || JobGraph().has_model();
      if (method.name() == wanted || (info_.format() != v1::BINARY_FORMAT_PTE && is_the_jobs)) {
        HF_RETURN_IF_ERROR(
            Feed({method.inputs().begin(), method.inputs().end()}, {method.outputs().begin(), method.outputs().end()}));
        return Runner().takes_wrapper ? PlanWrapper(method) : SetCommand(files_[0].name(), names.size());
      }
      names.push_back(method.name());
    }
    return absl::InvalidArgumentError(
        absl::StrCat("the binary has no graph '", wanted, "': give --graph one of ", absl::StrJoin(names, ", ")));
  }

  absl::Status PlanWrapper(const v1::Method& method) {
    const auto names = WrapContext(Phone() / files_[0].name(), info_, method, Phone());
    if (absl::IsUnimplemented(names.status()) && info_.format() == v1::BINARY_FORMAT_LITERT) {
      return absl::FailedPreconditionError(absl::StrCat("no kit has LiteRT, which it needs since ",
                                                        names.status().message(), ": see hexforge integrate"));
    }
    if (absl::IsUnimplemented(names.status())) {
      return absl::FailedPreconditionError(absl::StrCat("it needs ExecuTorch's own runner, since ",
                                                        names.status().message(), ": make a kit with ",
                                                        KitCommand({.abi = kPhoneAbi}, target_.soc()), " --update"));
    }
    HF_RETURN_IF_ERROR(names.status());
    RemoveTree(Phone() / files_[0].name());
    return SetCommand(names->front(), 0);
  }

  absl::Status PlanContextBinary() {
    const auto needs_cpu = [](const v1::Method& method) { return !method.cpu_operators().empty(); };
    if (absl::c_any_of(info_.methods(), needs_cpu) || info_.payloads_size() != 1 ||
        info_.payloads(0).graphs_size() != 1) {
      return absl::FailedPreconditionError(
          "qnn-net-run takes one graph that is wholly on the NPU, and this model has CPU partitions or several "
          "graphs: add ONNX Runtime to the kit with hexforge kit");
    }
    const v1::Payload& payload = info_.payloads(0);
    HF_ASSIGN_OR_RETURN(const v1::BinaryDump dump, DumpBinary(Phone() / files_[0].name(), Phone()));
    const v1::ContextGraph& graph = payload.graphs(0);
    HF_RETURN_IF_ERROR(
        Feed({graph.inputs().begin(), graph.inputs().end()}, {graph.outputs().begin(), graph.outputs().end()}));
    return SetCommand(dump.files(0).name(), 0);
  }

  absl::Status SetCommand(const std::string& binary, size_t method) {
    HF_ASSIGN_OR_RETURN(const Recipe recipe, FindRecipe(query_));
    std::vector<std::string> words = recipe.runners.at(query_.Runner()).arguments;
    AppendFlags(absl::StrCat(Runner().flags, " ", Runner().output_flags),
                {{"{binary}", "./" + binary},
                 {"{method}", absl::StrCat(method)},
                 {"{input_list}", kInputList},
                 {"{output_folder}", "outputs"}},
                words);
    script_.command = "./" + query_.Runner();
    for (const std::string& word : words) {
      const auto is_plain = [](char c) {
        return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.' || c == '/';
      };
      absl::StrAppend(&script_.command, " ", absl::c_all_of(word, is_plain) ? word : ShellQuote(word));
    }
    return absl::OkStatus();
  }

  static std::string NameOf(const v1::Graph& graph) { return graph.name().empty() ? "forward" : graph.name(); }

  std::string GraphName() const {
    if (!options_.graph.empty()) return options_.graph;
    return NameOf(job_.compile().graphs_size() > 0 ? job_.compile().graphs(0) : job_.run().graph());
  }

  v1::Graph JobGraph() const {
    for (const v1::Graph& graph : job_.compile().graphs()) {
      if (NameOf(graph) == GraphName()) return graph;
    }
    return NameOf(job_.run().graph()) == GraphName() ? job_.run().graph() : v1::Graph();
  }

  // A .pte from elsewhere has no names for its inputs. Empty if the model cannot be had.
  std::vector<std::string> InputNames(const v1::Graph& graph) const {
    const fs::path path = staging_ / "model";
    if (!graph.has_model() || !DownloadFile(connection_, graph.model(), path, options_.transfer).ok()) return {};
    const absl::StatusOr<MappedFile> model = MappedFile::Open(path);
    if (!model.ok()) return {};
    const v1::ModelInfo info = ReadModelInfo(model->bytes());
    std::vector<std::string> names;
    for (const v1::Tensor& input : info.inputs()) names.push_back(input.name());
    return names;
  }

  // The job's own samples are the model's, and not the binary's.
  absl::StatusOr<int64_t> WriteGoldenInputs(const std::vector<v1::Tensor>& inputs) {
    if (Runner().takes_context) return absl::NotFoundError("the job's samples are not in this runner's form");
    HF_RETURN_IF_ERROR(WriteZeroInputs(inputs, Phone()));
    for (size_t index = 0; index < inputs.size(); ++index) {
      const auto file = std::ranges::find(
          target_.golden_sample(), absl::StrCat("golden/", GraphName(), "/input_", index, ".raw"), &v1::File::name);
      if (file == target_.golden_sample().end())
        return absl::NotFoundError("no check has made a sample in the binary's form");
      HF_RETURN_IF_ERROR(DownloadFile(connection_, *file, Phone() / RawInputName(0, index), options_.transfer));
    }
    script_.note = "the inputs are the first sample of its check";
    return 1;
  }

  absl::StatusOr<int64_t> WriteJobInputs(const std::vector<v1::Tensor>& inputs) {
    const v1::Graph graph = JobGraph();
    const auto is_adapted = [](const v1::Method& method) { return absl::c_any_of(method.inputs(), IsAdapted); };
    if (!graph.size_of().empty() || (graph.has_model() && absl::c_any_of(info_.methods(), is_adapted)))
      return WriteGoldenInputs(inputs);
    if (!graph.has_inputs() && !graph.has_calibration()) return absl::NotFoundError("the job has no samples");
    const v1::File& file = graph.has_inputs() ? graph.inputs() : graph.calibration();
    const fs::path path = staging_ / "samples";
    HF_RETURN_IF_ERROR(Annotate(DownloadFile(connection_, file, path, options_.transfer), file.name()));
    const absl::StatusOr<int64_t> samples = WriteInputs(path, inputs, [&] { return InputNames(graph); }, Phone());
    HF_RETURN_IF_ERROR(Annotate(samples.status(), file.name()));
    script_.note = absl::StrCat("the inputs are ", *samples == kMaxBundledSamples ? "the first " : "", *samples,
                                *samples == 1 ? " sample" : " samples", " of ", Printable(file.name()));
    return samples;
  }

  absl::Status Feed(const std::vector<v1::Tensor>& inputs, const std::vector<v1::Tensor>& outputs) {
    const absl::StatusOr<int64_t> samples = WriteJobInputs(inputs);
    if (absl::IsCancelled(samples.status()) || absl::IsUnavailable(samples.status())) return samples.status();
    if (!samples.ok()) {
      HF_RETURN_IF_ERROR(WriteZeroInputs(inputs, Phone()));
      script_.note = absl::StrCat("the inputs are zero-filled (", Printable(samples.status().message()),
                                  "): put your own in phone/inputs");
    }
    bool sizes_known = true;
    for (const v1::Tensor& output : outputs) {
      const absl::StatusOr<int64_t> bytes = TensorBytes(output);
      sizes_known &= bytes.ok();
      if (bytes.value_or(0) > 0) script_.output_files += samples.value_or(1);
      script_.output_bytes += bytes.value_or(0) * samples.value_or(1);
    }
    if (!sizes_known) script_.output_bytes = 0;
    return absl::OkStatus();
  }

  Connection& connection_;
  const v1::Job& job_;
  const v1::Target& target_;
  const BundleOptions& options_;
  const fs::path staging_;
  // The binary comes first.
  std::vector<v1::File> files_;
  v1::BinaryInfo info_;
  KitQuery query_;
  const RunnerProgram* runner_ = nullptr;
  RunScript script_;
};

}  // namespace

absl::StatusOr<std::string> WriteBundle(Connection& connection, const v1::Job& job, const v1::Target& target,
                                        const BundleOptions& options, const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const TempFolder staging, TempFolder::Create(folder.parent_path()));
  HF_ASSIGN_OR_RETURN(const RunScript script, Bundler(connection, job, target, options, staging.path()).Fill());
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  std::error_code error;
  fs::rename(folder / "phone", staging.path() / "old", error);
  fs::rename(staging.path() / "phone", folder / "phone", error);
  if (error)
    return absl::InvalidArgumentError(absl::StrCat("cannot write in ", folder.string(), ": ", error.message()));
  HF_RETURN_IF_ERROR(WriteFileAtomically(folder / "run.sh", script.Text(), 0755));
  return script.prompt ? "it takes a prompt" : script.note;
}

}  // namespace hexforge
