// ExecuTorch: reading its programs, and starting its runners.

#include <map>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "common/os/status.h"
#include "common/qnn/binaries/executorch/compile_spec.h"
#include "common/qnn/binaries/qnn_payload.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/binaries/signatures.h"
#include "common/qnn/kits/recipe.h"
#include "common/qnn/models/little_endian.h"
#include "program_generated.h"

namespace hexforge {
namespace {

namespace et = executorch_flatbuffer;
using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

constexpr uint32_t kFrameMagic = 0x5678ABCD;
constexpr size_t kFrameSizeOffset = 12;
constexpr size_t kFrameBytes = 256;
constexpr uint32_t kQcirMagic = 0x1234ABCD;

absl::Status Damaged(absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("it is a damaged ExecuTorch program: ", why));
}

template <typename Table>
const Table* ElementAt(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, int64_t index) {
  return index >= 0 && index < OrEmpty(tables).size() ? tables->Get(index) : nullptr;
}

std::string DtypeName(et::ScalarType type) {
  static const auto& renamed = *new std::map<absl::string_view, const char*>{
      {"BYTE", "uint8"}, {"CHAR", "int8"},    {"SHORT", "int16"},   {"INT", "int32"},
      {"LONG", "int64"}, {"HALF", "float16"}, {"FLOAT", "float32"}, {"DOUBLE", "float64"}};
  const absl::string_view name = et::EnumNameScalarType(type);
  if (name.empty()) return absl::StrCat("type", static_cast<int>(type));
  const auto found = renamed.find(name);
  return found != renamed.end() ? found->second : absl::AsciiStrToLower(name);
}

std::optional<std::string> ScalarText(const et::EValue& value) {
  if (const et::Int* number = value.val_as_Int()) return absl::StrCat(number->int_val());
  if (const et::Double* number = value.val_as_Double()) return absl::StrFormat("%.9g", number->double_val());
  if (const et::Bool* flag = value.val_as_Bool()) return flag->bool_val() ? "true" : "false";
  if (const et::String* text = value.val_as_String()) return absl::StrCat("'", ShownName(text->string_val()), "'");
  return std::nullopt;
}

// For a method whose outputs are all among its values.
void ReadConstants(const et::ExecutionPlan& plan, v1::Method& method) {
  if (!method.inputs().empty() || !method.delegates().empty() || !method.cpu_operators().empty()) return;
  for (const int index : OrEmpty(plan.outputs())) {
    const std::optional<std::string> text = ScalarText(*plan.values()->Get(index));
    if (!text) return method.clear_constants();
    method.add_constants(*text);
  }
}

// Another backend's option, which is any bytes.
std::string OptionText(absl::string_view bytes) {
  constexpr size_t kMaxShownBytes = 64;
  if (bytes.size() > kMaxShownBytes) return absl::StrCat(bytes.size(), " bytes");
  if (absl::c_all_of(bytes, absl::ascii_isprint)) return std::string(bytes);
  return "0x" + absl::BytesToHexString(bytes);
}

// A QNN delegate's data without the frame that ExecuTorch puts around a context binary. Unframed data stays whole.
absl::StatusOr<absl::string_view> Unframed(absl::string_view data) {
  const uint64_t size = LittleEndian(data, kFrameSizeOffset, 8);
  if (LittleEndian(data, 0, 4) != kFrameMagic || size == 0) return data;
  if (!CheckPresent("", kFrameBytes, size, data).ok()) return Damaged("a context binary is longer than its segment");
  return data.substr(kFrameBytes, size);
}

class ProgramReader {
 public:
  ProgramReader(absl::string_view file, const et::Program& program, uint64_t segment_base, Contents& contents)
      : file_(file), program_(program), segment_base_(segment_base), contents_(contents) {}

  absl::Status Read() {
    for (const et::DataSegment* segment : OrEmpty(program_.segments())) {
      HF_RETURN_IF_ERROR(SegmentBytes(*segment).status());
    }
    if (OrEmpty(program_.execution_plan()).size() == 0) return Damaged("it has no methods");
    for (const et::ExecutionPlan* plan : *program_.execution_plan()) {
      HF_RETURN_IF_ERROR(ReadMethod(*plan, *contents_.info.add_methods()));
    }
    TakeSignatures(*program_.execution_plan()->Get(program_.execution_plan()->size() - 1));
    return absl::OkStatus();
  }

 private:
  // A runner takes a method by its place, so only the last can be left out of the list.
  void TakeSignatures(const et::ExecutionPlan& last) {
    if (BytesOf(last.name()) != kSignaturesKey || OrEmpty(last.outputs()).size() != 1) return;
    const et::String* json = last.values()->Get(last.outputs()->Get(0))->val_as_String();
    if (json == nullptr || contents_.info.methods_size() == 1) return;
    contents_.info.mutable_methods()->RemoveLast();
    ApplySignatures(BytesOf(json->string_val()), contents_);
  }

  absl::StatusOr<absl::string_view> SegmentBytes(const et::DataSegment& segment) const {
    if (segment.size() == 0) return absl::string_view();
    if (segment_base_ == 0) return Damaged("it has segments, but no header that says where they start");
    const uint64_t offset = segment_base_ + segment.offset();
    if (offset < segment_base_) return Damaged("a segment starts past the end of any file");
    HF_RETURN_IF_ERROR(CheckPresent("a segment", offset, segment.size(), file_));
    return file_.substr(offset, segment.size());
  }

  absl::Status ReadMethod(const et::ExecutionPlan& plan, v1::Method& method) {
    const absl::string_view arenas = BytesOf(plan.non_const_buffer_sizes());
    HF_RETURN_IF_ERROR(contents_.Count(1 + arenas.size() / sizeof(int64_t)));
    method.set_name(ShownName(plan.name()));
    // The first entry is reserved.
    uint64_t planned = 0;
    for (size_t at = sizeof(int64_t); at < arenas.size(); at += sizeof(int64_t)) {
      planned += LittleEndian(arenas, at, 8);
    }
    method.set_planned_bytes(std::max<int64_t>(0, static_cast<int64_t>(planned)));
    for (const int index : OrEmpty(plan.inputs())) {
      HF_RETURN_IF_ERROR(ReadValue(plan, index, *method.mutable_inputs()));
    }
    for (const int index : OrEmpty(plan.outputs())) {
      HF_RETURN_IF_ERROR(ReadValue(plan, index, *method.mutable_outputs()));
    }
    for (const et::BackendDelegate* delegate : OrEmpty(plan.delegates())) {
      HF_RETURN_IF_ERROR(ReadDelegate(*delegate, method));
    }
    HF_RETURN_IF_ERROR(ReadOperators(plan, method));
    HF_RETURN_IF_ERROR(ReadArguments(plan, method));
    ReadConstants(plan, method);
    return absl::OkStatus();
  }

  absl::Status ReadValue(const et::ExecutionPlan& plan, int index, Tensors& tensors) {
    const et::EValue* value = ElementAt(plan.values(), index);
    if (value == nullptr) return Damaged("an input or output is none of its method's values");
    const et::Tensor* tensor = value->val_as_Tensor();
    HF_RETURN_IF_ERROR(contents_.AddTensor(tensor != nullptr ? tensor->sizes() : nullptr, tensors));
    tensors.rbegin()->set_dtype(tensor != nullptr ? DtypeName(tensor->scalar_type())
                                                  : et::EnumNameKernelTypes(value->val_type()));
    if (tensor != nullptr && tensor->shape_dynamism() != et::TensorShapeDynamism::STATIC) {
      contents_.Note(absl::StrCat(ShownName(plan.name()), " has dynamic shapes; those shown are upper bounds."));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOperators(const et::ExecutionPlan& plan, v1::Method& method) {
    std::map<const et::Operator*, int> calls;
    for (const et::Chain* chain : OrEmpty(plan.chains())) {
      for (const et::Instruction* instruction : OrEmpty(chain->instructions())) {
        const et::KernelCall* call = instruction->instr_args_as_KernelCall();
        if (call != nullptr) ++calls[ElementAt(plan.operators(), call->op_index())];
      }
    }
    if (calls.contains(nullptr)) return Damaged("a method calls an operator that it does not list");
    HF_RETURN_IF_ERROR(contents_.Count(calls.size()));
    std::map<std::string, int> counts;
    for (const auto& [called, count] : calls) {
      const std::string overload = ShownName(called->overload());
      counts[absl::StrCat(ShownName(called->name()), overload.empty() ? "" : ".", overload)] += count;
    }
    SetCpuOperators(counts, method);
    return absl::OkStatus();
  }

  absl::Status ReadArguments(const et::ExecutionPlan& plan, v1::Method& method) {
    std::map<int, int> places;
    int place = 0;
    for (const int value : OrEmpty(plan.inputs())) places.emplace(value, place++);
    for (const int value : OrEmpty(plan.outputs())) places.emplace(value, place++);
    // Null for one that is called more than once.
    std::map<int, const et::DelegateCall*> calls;
    for (const et::Chain* chain : OrEmpty(plan.chains())) {
      for (const et::Instruction* instruction : OrEmpty(chain->instructions())) {
        const et::DelegateCall* call = instruction->instr_args_as_DelegateCall();
        if (call != nullptr && !calls.emplace(call->delegate_index(), call).second) calls[call->delegate_index()] = {};
      }
    }
    for (const auto& [index, call] : calls) {
      if (call == nullptr || index < 0 || index >= method.delegates_size()) continue;
      HF_RETURN_IF_ERROR(contents_.Count(OrEmpty(call->args()).size()));
      for (const int value : OrEmpty(call->args())) {
        method.mutable_delegates(index)->add_arguments(places.contains(value) ? places[value] : -1);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::string_view> DelegateData(const et::BackendDelegate& delegate) const {
    const et::BackendDelegateDataReference* reference = delegate.processed();
    if (reference != nullptr && reference->location() == et::DataLocation::INLINE) {
      const auto* data = ElementAt(program_.backend_delegate_data(), reference->index());
      if (data != nullptr) return BytesOf(data->data());
    } else if (reference != nullptr && reference->location() == et::DataLocation::SEGMENT) {
      const et::DataSegment* segment = ElementAt(program_.segments(), reference->index());
      if (segment != nullptr) return SegmentBytes(*segment);
    }
    return Damaged("a delegate refers to data that is not there");
  }

  absl::Status ReadDelegate(const et::BackendDelegate& source, v1::Method& method) {
    const std::string stem = absl::StrCat(method.name(), "_", method.delegates_size());
    v1::Delegate& delegate = *method.add_delegates();
    delegate.set_id(ShownName(source.id()));
    const bool is_qnn = BytesOf(source.id()) == "QnnBackend";
    HF_ASSIGN_OR_RETURN(const std::optional<QnnCompileSpec> spec, ReadOptions(source, is_qnn, delegate));
    HF_ASSIGN_OR_RETURN(const absl::string_view data, DelegateData(source));
    HF_ASSIGN_OR_RETURN(const absl::string_view bytes, is_qnn ? Unframed(data) : data);

    const auto [known, is_new] = payloads_.try_emplace({bytes.data(), bytes.size()}, contents_.info.payloads_size());
    delegate.set_payload(known->second);
    if (is_new) HF_RETURN_IF_ERROR(AddPayload(bytes, is_qnn, spec));
    if (!is_qnn) return absl::OkStatus();

    const auto& graphs = contents_.info.payloads(delegate.payload()).graphs();
    delegate.set_graph(graphs.size() == 1 ? graphs[0].name() : method.name());
    // Upstream goes by the frame and the options, so it calls even a bare context binary a DLC.
    const bool is_dlc = bytes.size() == data.size() || (spec && spec->flexible);
    contents_.dump.push_back({stem + (is_dlc ? ".dlc" : ".bin"), bytes});
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<QnnCompileSpec>> ReadOptions(const et::BackendDelegate& source, bool is_qnn,
                                                            v1::Delegate& delegate) {
    HF_RETURN_IF_ERROR(contents_.Count(1 + OrEmpty(source.compile_specs()).size()));
    const et::CompileSpec* qnn_entry = nullptr;
    for (const et::CompileSpec* entry : OrEmpty(source.compile_specs())) {
      if (is_qnn && BytesOf(entry->key()) == "qnn_compile_spec") {
        qnn_entry = entry;
      } else {
        (*delegate.mutable_options())[ShownName(entry->key())] = OptionText(BytesOf(entry->value()));
      }
    }
    std::optional<QnnCompileSpec> spec;
    if (qnn_entry != nullptr) {
      // Counted by size, because options that are refused take time too.
      HF_RETURN_IF_ERROR(contents_.Count(BytesOf(qnn_entry->value()).size() / 64));
      spec = ReadQnnCompileSpec(BytesOf(qnn_entry->value()));
    }
    if (spec) {
      HF_RETURN_IF_ERROR(contents_.Count(spec->options.size() + spec->socs.size()));
      delegate.mutable_options()->insert(spec->options.begin(), spec->options.end());
    } else if (is_qnn) {
      contents_.Note("A QNN delegate's options are missing or damaged.");
    }
    return spec;
  }

  absl::Status AddPayload(absl::string_view bytes, bool is_qnn, const std::optional<QnnCompileSpec>& spec) {
    payload_bytes_ += bytes.size();
    if (payload_bytes_ > file_.size()) return Damaged("its delegates' data overlap");
    v1::Payload& payload = contents_.AddPayload(bytes);
    if (!is_qnn) {
      payload.set_kind(v1::PAYLOAD_KIND_OTHER);
    } else if (LittleEndian(bytes, 0, 4) == kQcirMagic) {
      payload.set_kind(v1::PAYLOAD_KIND_QCIR);
      contents_.Note("ExecuTorch 1.0 and later do not load QCIR graphs; compile the model again for them.");
    } else if (spec && spec->online_prepare && !IsQnnFile(bytes)) {
      payload.set_kind(v1::PAYLOAD_KIND_ONLINE_PREPARE);
    } else {
      HF_RETURN_IF_ERROR(ReadQnnPayload(bytes, payload, contents_));
    }
    if (spec) ApplySpec(*spec, payload);
    return absl::OkStatus();
  }

  // The options say more than the payload does. But a context binary that was compiled elsewhere, and only wrapped
  // here, is for the SoC that it names itself.
  static void ApplySpec(const QnnCompileSpec& spec, v1::Payload& payload) {
    if (payload.backend().empty()) payload.set_backend(spec.backend);
    if (payload.socs().empty()) payload.mutable_socs()->Add(spec.socs.begin(), spec.socs.end());
    for (v1::PayloadSoc& soc : *payload.mutable_socs()) {
      const auto same = absl::c_find_if(spec.socs, [&](const v1::PayloadSoc& named) { return named.id() == soc.id(); });
      if (same != spec.socs.end()) soc.MergeFrom(*same);
    }
  }

  const absl::string_view file_;
  const et::Program& program_;
  const uint64_t segment_base_;
  Contents& contents_;
  std::map<std::pair<const char*, size_t>, int> payloads_;
  uint64_t payload_bytes_ = 0;
};

// Whether it starts like a program of any version.
bool IsPte(absl::string_view bytes) {
  return bytes.size() >= 8 && bytes.substr(4, 2) == "ET" && absl::ascii_isdigit(bytes[6]) &&
         absl::ascii_isdigit(bytes[7]);
}

absl::Status ReadPte(absl::string_view bytes, absl::string_view, NeighbourReader, Contents& contents) {
  if (bytes.substr(4, 4) != et::ProgramIdentifier()) {
    return absl::InvalidArgumentError(absl::StrCat("it is an ExecuTorch program of version ", bytes.substr(4, 4),
                                                   ", and only ", et::ProgramIdentifier(), " can be read"));
  }
  absl::string_view program_bytes = bytes;
  uint64_t segment_base = 0;
  if (bytes.substr(8, 4) == "eh00") {
    HF_RETURN_IF_ERROR(CheckPresent("its header", 8, 24, bytes));
    const uint64_t program_size = LittleEndian(bytes, 16, 8);
    HF_RETURN_IF_ERROR(CheckPresent("the program", 0, program_size, bytes));
    program_bytes = bytes.substr(0, program_size);
    segment_base = LittleEndian(bytes, 24, 8);
  }
  const auto* program = VerifiedRoot<et::Program>(program_bytes);
  if (program == nullptr) {
    return absl::InvalidArgumentError(
        "it is a damaged or cut off ExecuTorch program: FlatBuffers' verifier refuses it");
  }
  return ProgramReader(bytes, *program, segment_base, contents).Read();
}

constexpr char kRunFlags[] =
    "--model_path {binary} --method_index {method} --input_list_path {input_list} --output_folder_path {output_folder}";

constexpr RunnerProgram kExecutor{.name = kExecutorRunner,
                                  .runtime = "ExecuTorch",
                                  .flags = kRunFlags,
                                  .record = RunnerProgram::Record::kEtDump,
                                  .record_flags = "--etdump_path {record}",
                                  .mode_flags = "--htp_performance_mode {mode_number}",
                                  .timing_flags = "--profile_level 0",
                                  .cycle_flags = "--profile_level 2 --warm_up {warm_up}",
                                  .can_drop_outputs = true};

constexpr RunnerProgram kDirect{.name = kDirectRunner,
                                .runtime = "ExecuTorch",
                                .flags = kRunFlags,
                                .on_hexagon = true,
                                .record = RunnerProgram::Record::kEtDump,
                                .record_flags = "--etdump_path {record}"};

constexpr RunnerProgram kInOnnxRuntime = SmallRunner(/*wrapped=*/true);

constexpr RunnerProgram kLlama{.name = kLlamaRunner, .python_module = "llm.runner"};

}  // namespace

extern const Runtime kExecuTorch{.id = v1::BINARY_FORMAT_PTE,
                                 .binary_kind = "ExecuTorch program",
                                 .binary_ending = ".pte",
                                 .recognizes = IsPte,
                                 .read = ReadPte,
                                 .runner = &kExecutor,
                                 .stand_in = &kInOnnxRuntime,
                                 .in_direct_mode = &kDirect,
                                 .for_language_models = &kLlama};

}  // namespace hexforge
