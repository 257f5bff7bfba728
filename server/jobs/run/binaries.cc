#include "server/jobs/run/binaries.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/binaries/binary.h"
#include "common/qnn/binaries/signatures.h"
#include "common/qnn/language_models/decoder_binary.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/source_format.h"
#include "common/text/version.h"
#include "server/jobs/kind/preflight.h"

namespace hexforge {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

void Refuse(records::Job& job, const v1::File& file, Cause cause, absl::string_view summary, absl::string_view fix) {
  *job.mutable_view()->add_problems() = MakeDiagnosis(cause, absl::StrCat(file.name(), ": ", summary, "."), fix);
}

// "float32[1x3], int64[8]", as the model has them.
std::string Signature(const Tensors& tensors) {
  return absl::StrJoin(tensors, ", ", [](std::string* text, const v1::Tensor& each) {
    const v1::Tensor tensor = AsInModel(each);
    absl::StrAppend(text, tensor.dtype(), "[", absl::StrJoin(tensor.shape(), "x"), "]");
  });
}

// Whether the same bytes mean the same in both.
bool HaveSameForms(const Tensors& first, const Tensors& second) {
  return std::ranges::equal(first, second, [](v1::Tensor a, const v1::Tensor& b) {
    a.set_name(b.name());
    return a.SerializeAsString() == b.SerializeAsString();
  });
}

// Binaries that run in turn get the same inputs, and are held to the same golden values.
bool CanRunInTurn(const v1::Method& first, const v1::Method& second, bool are_compared) {
  if (!are_compared || !(HasAdaptedEnds(first) || HasAdaptedEnds(second))) {
    return std::ranges::equal(first.inputs(), second.inputs(), [](const v1::Tensor& a, const v1::Tensor& b) {
      return a.dtype() == b.dtype() && std::ranges::equal(a.shape(), b.shape());
    });
  }
  return HaveSameForms(first.inputs(), second.inputs()) && HaveSameForms(first.outputs(), second.outputs());
}

std::string BackendOf(const v1::BinaryInfo& binary) {
  for (const v1::Payload& payload : binary.payloads()) {
    if (!payload.backend().empty()) return payload.backend();
  }
  return "htp";
}

// A device is asked for a format, and any of a runtime's will do.
v1::ModelFormat FormatFor(const v1::BinaryInfo& binary) {
  for (const SourceFormat* format : SourceFormats()) {
    if (format->runtime == binary.format()) return format->id;
  }
  return v1::MODEL_FORMAT_UNSPECIFIED;
}

void CheckBinary(records::Job& job, const v1::File& file, const v1::BinaryInfo& binary) {
  const std::string& wanted = job.view().run().graph().name();
  const v1::Method* method = FindMethod(binary, wanted);
  if (binary.format() == v1::BINARY_FORMAT_BARE) {
    Refuse(job, file, Cause::kNotRunnable, "it is a bare context binary",
           "Give the .pte or the EPContext .onnx that it came from.");
  } else if (absl::c_any_of(binary.payloads(), [](const v1::Payload& payload) { return !payload.file().empty(); })) {
    Refuse(job, file, Cause::kNotRunnable, "its context binary is in another file",
           "Compile it with ep.context_embed_mode=1.");
  } else if (absl::c_any_of(binary.payloads(),
                            [](const v1::Payload& p) { return p.kind() == v1::PAYLOAD_KIND_OTHER; })) {
    Refuse(job, file, Cause::kBackendNotRegistered, "it uses a backend other than Qualcomm's, which the runners lack",
           "Compile the model with `hexforge compile`.");
  } else if (method == nullptr) {
    const auto name = [](std::string* text, const v1::Method& each) { *text += each.name(); };
    Refuse(job, file, Cause::kUnknownMethod, absl::StrCat("it has no method '", wanted, "'"),
           absl::StrCat("Choose one with --method: ", absl::StrJoin(binary.methods(), ", ", name), "."));
  } else if (const v1::BinaryInfo& first = job.binaries(0);
             job.view().problems().empty() &&
             (binary.format() != first.format() || BackendOf(binary) != BackendOf(first) ||
              !CanRunInTurn(*FindMethod(first, wanted), *method, job.view().run().graph().has_model()))) {
    Refuse(job, file, Cause::kInputMismatch, "its format, backend or inputs are not those of the first binary",
           "Run them in two jobs.");
  }
}

void ChooseSoc(const SocCatalogue& catalogue, records::Job& job) {
  const v1::RunSpec& spec = job.view().run();
  const auto& own = job.binaries(0).socs();
  if (spec.soc().empty() && own.size() != 1) {
    return Refuse(job, spec.binaries(0), Cause::kUnknownSoc, own.empty() ? "it names no SoC" : "it serves several SoCs",
                  "Say which to run it on, with --soc.");
  }
  const absl::StatusOr<v1::Soc> soc = catalogue.Find(spec.soc().empty() ? own[0] : spec.soc());
  if (!soc.ok())
    return Refuse(job, spec.binaries(0), Cause::kUnknownSoc, soc.status().message(),
                  "Add it to the server's SoC file.");
  job.mutable_view()->add_targets()->set_soc(soc->name());
  for (int i = 0; i < job.binaries_size(); ++i) {
    const auto& socs = job.binaries(i).socs();
    if (socs.empty() || absl::c_linear_search(socs, soc->name())) continue;
    Refuse(job, spec.binaries(i), Cause::kContextBinaryWrongSoc,
           absl::StrCat("it was compiled for ", absl::StrJoin(socs, ", "), ", not ", soc->name()),
           absl::StrCat("Compile the model for ", soc->name(), ", or run the binary on its own SoC."));
  }
}

// Without a model, the inputs are the binary's. A `.pte` takes its samples in their order, unless they have its names.
absl::Status CheckBareInputs(BlobStore& store, const v1::Method& method, records::Job& job) {
  const v1::Graph& graph = job.view().run().graph();
  std::vector<std::string> names;
  if (graph.has_inputs()) {
    HF_ASSIGN_OR_RETURN(const MappedFile samples, store.Map({job.project(), graph.inputs().sha256()}));
    names = SampleNames(samples.bytes());
  }
  std::vector<v1::Tensor> inputs(method.inputs().begin(), method.inputs().end());
  const auto is_named = [&](const v1::Tensor& input) {
    return absl::c_any_of(names, [&](const std::string& name) { return absl::EqualsIgnoreCase(name, input.name()); });
  };
  const bool in_order = job.binaries(0).format() == v1::BINARY_FORMAT_PTE && absl::c_none_of(inputs, is_named);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (in_order && names.size() == inputs.size()) inputs[i].set_name(names[i]);
    if (inputs[i].name().empty()) inputs[i].set_name(absl::StrCat("input_", i));
  }
  job.add_graphs()->mutable_inputs()->Add(inputs.begin(), inputs.end());
  SampleUse use = UseOfSamples(graph);
  use.validates = true;
  return graph.has_inputs() ? CheckSampleFile(store, graph.inputs(), inputs, use, job) : absl::OkStatus();
}

}  // namespace

const v1::Method* FindMethod(const v1::BinaryInfo& binary, const std::string& name) {
  for (const v1::Method& method : binary.methods()) {
    if (method.name() == name || (name == "forward" && binary.methods_size() == 1)) return &method;
  }
  return nullptr;
}

absl::Status CheckBinaries(Database& database, BlobStore& store, const SocCatalogue& socs, records::Job& job) {
  const v1::RunSpec& spec = job.view().run();
  for (const v1::File& file : spec.binaries()) {
    HF_ASSIGN_OR_RETURN(const MappedFile mapped, store.Map({job.project(), file.sha256()}));
    absl::StatusOr<v1::BinaryInfo> binary = InspectBinary(mapped.bytes(), [](absl::string_view name) {
      return absl::StatusOr<absl::string_view>(absl::NotFoundError(name));
    });
    if (binary.ok()) {
      CheckBinary(job, file, *job.add_binaries() = *std::move(binary));
    } else {
      Refuse(job, file, Cause::kNotRunnable, binary.status().message(),
             "Give a whole .pte, EPContext .onnx or compiled .tflite. `hexforge compile` makes one from a model.");
    }
  }
  if (!job.view().problems().empty()) return absl::OkStatus();
  ChooseSoc(socs, job);
  const v1::Method& method = *FindMethod(job.binaries(0), spec.graph().name());
  if (!spec.graph().has_model()) return CheckBareInputs(store, method, job);
  HF_RETURN_IF_ERROR(CheckGraph(database, store, *job.mutable_view()->mutable_run()->mutable_graph(), job));
  if (job.view().problems().empty() && Signature(job.graphs(0).inputs()) != Signature(method.inputs())) {
    Refuse(job, spec.graph().model(), Cause::kInputMismatch,
           absl::StrCat("it takes ", Signature(job.graphs(0).inputs()), ", but the binary takes ",
                        Signature(method.inputs())),
           "Give the model that the binary was compiled from.");
  }
  return absl::OkStatus();
}

bool IsFp16(const v1::BinaryInfo& binary) {
  for (const v1::Method& method : binary.methods()) {
    for (const v1::Delegate& delegate : method.delegates()) {
      const auto says_so = [](const auto& option) { return option.second == "kHtpFp16"; };
      if (absl::c_any_of(delegate.options(), says_so)) return true;
    }
  }
  return false;
}

BinaryTraits TraitsOf(const records::Job& job) {
  const std::string backend = BackendOf(job.binaries(0));
  BinaryTraits traits{.format = FormatFor(job.binaries(0)),
                      .backend = backend == "gpu"    ? v1::BACKEND_GPU
                                 : backend == "lpai" ? v1::BACKEND_LPAI
                                                     : v1::BACKEND_HTP};
  for (const v1::BinaryInfo& binary : job.binaries()) {
    if (IsOlderVersion(traits.qnn_version, binary.qnn_version())) traits.qnn_version = binary.qnn_version();
    traits.several_socs = traits.several_socs || binary.socs_size() > 1;
    traits.shared_weights = traits.shared_weights || absl::c_count_if(binary.methods(), AsksToShareWeights) > 1;
  }
  return traits;
}

}  // namespace hexforge
