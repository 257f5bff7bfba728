#include "common/qnn/binaries/qnn_payload.h"

#include <cmath>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/little_endian.h"
#include "common/qnn/models/zip_archive.h"
#include "context_metadata_generated.h"
#include "qc_compiler_spec_generated.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

// The header: versions, then as 64-bit numbers the size of the metadata that follows it, and the code's place and size.
constexpr absl::string_view kContextMagic("\0\0\0\2\0\0\0\3", 8);
constexpr size_t kHeaderBytes = 40;
constexpr size_t kMaxMetadataBytes = 16 << 20;
constexpr size_t kSearchedBytes = 1 << 20;
constexpr uint32_t kHtpBackend = 6;

// The first text like 2.51.0.260929181845 near the start.
std::string FindBuildId(absl::string_view bytes) {
  static const RE2& pattern = *new RE2(R"([v"](\d\.\d{1,3}\.\d{1,3}\.\d{12}(?:_\d{1,12})?))", RE2::Latin1);
  std::string build;
  RE2::PartialMatch({bytes.data(), std::min(bytes.size(), kSearchedBytes)}, pattern, &build);
  return build;
}

// Qnn_DataType_t has the kind of number in its high byte, and the width in decimal digits in its low one.
std::string DtypeName(uint32_t type) {
  static const auto& special = *new std::map<uint32_t, std::string>{{0x0226, "bfloat16"}, {0x0508, "bool"}};
  constexpr const char* kKinds[] = {"int", "uint", "float", "int", "uint"};
  if (special.contains(type)) return special.at(type);
  if (type >> 8 >= std::size(kKinds)) return absl::StrFormat("type%#x", type);
  return absl::StrFormat("%s%x", kKinds[type >> 8], type & 0xFF);
}

absl::Status ReadTensors(const flatbuffers::Vector<flatbuffers::Offset<qnn_context::Tensor>>* sources,
                         google::protobuf::RepeatedPtrField<v1::Tensor>& tensors, Contents& contents) {
  for (const qnn_context::Tensor* source : OrEmpty(sources)) {
    HF_RETURN_IF_ERROR(contents.AddTensor(source->dimensions(), tensors));
    v1::Tensor& tensor = *tensors.rbegin();
    tensor.set_name(ShownName(source->name()));
    tensor.set_dtype(DtypeName(source->data_type()));
    if (source->encoding_definition() != 1) continue;
    const qnn_context::ScaleOffset* encoding = source->encoding() == 0 ? source->scale_offset() : nullptr;
    if (encoding == nullptr || !std::isfinite(encoding->scale())) {
      contents.Note(absl::StrCat(tensor.name(), " is quantized by more than one scale, which is not shown."));
      continue;
    }
    tensor.set_scale(encoding->scale());
    // QNN adds its offset, where others subtract a zero point.
    tensor.set_zero_point(-int64_t{encoding->offset()});
  }
  return absl::OkStatus();
}

absl::Status ReadGraphs(const qnn_context::ContextV3& context, v1::Payload& payload, Contents& contents) {
  for (const qnn_context::Graph* entry : OrEmpty(context.graphs())) {
    HF_RETURN_IF_ERROR(contents.Count(1));
    const qnn_context::GraphV2* outer = entry->version() == 3 && entry->v3() ? entry->v3()->base() : nullptr;
    if (outer == nullptr || outer->base() == nullptr) {
      contents.Note("A QNN graph has a layout that is not known, so its tensors are not shown.");
      continue;
    }
    v1::ContextGraph& graph = *payload.add_graphs();
    graph.set_name(ShownName(outer->base()->name()));
    HF_RETURN_IF_ERROR(ReadTensors(outer->base()->inputs(), *graph.mutable_inputs(), contents));
    HF_RETURN_IF_ERROR(ReadTensors(outer->base()->outputs(), *graph.mutable_outputs(), contents));
  }
  return absl::OkStatus();
}

// Adds one SoC to the payload. The graphs are taken from its first context.
absl::Status ReadContext(absl::string_view bytes, v1::Payload& payload, Contents& contents) {
  HF_RETURN_IF_ERROR(contents.Count(1));
  std::string aligned;
  if (absl::StartsWith(bytes, kContextMagic)) {
    const uint64_t metadata_size = LittleEndian(bytes, 16, 8);
    HF_RETURN_IF_ERROR(CheckPresent("a context binary's metadata", kHeaderBytes, metadata_size, bytes));
    HF_RETURN_IF_ERROR(CheckPresent("a context binary", LittleEndian(bytes, 24, 8), LittleEndian(bytes, 32, 8), bytes));
    if (metadata_size <= kMaxMetadataBytes) aligned = std::string(bytes.substr(kHeaderBytes, metadata_size));
  }
  if (payload.qnn_build().empty()) payload.set_qnn_build(FindBuildId(bytes));
  const auto* metadata = VerifiedRoot<qnn_context::Metadata>(aligned);
  const qnn_context::Context* versioned = metadata != nullptr ? metadata->context() : nullptr;
  if (versioned == nullptr || versioned->version() != 3 || versioned->v3() == nullptr) {
    contents.Note("A context binary has a layout that is not known, so its own SoC and tensors are not shown.");
    return absl::OkStatus();
  }
  const qnn_context::ContextV3& context = *versioned->v3();
  if (absl::string_view build = BytesOf(context.build_id()); absl::ConsumePrefix(&build, "v")) {
    payload.set_qnn_build(ShownName(build));
  }
  const bool is_htp = context.backend_id() == kHtpBackend;
  if (is_htp) payload.set_backend("htp");
  if (context.soc_model() != 0) {
    v1::PayloadSoc& soc = *payload.add_socs() = SocWithId(static_cast<int>(context.soc_model()));
    const absl::string_view hardware = BytesOf(context.hardware());
    if (is_htp && LittleEndian(hardware, 0, 4) == 1)
      soc.set_htp_version(static_cast<int>(LittleEndian(hardware, 4, 2)));
  }
  return payload.graphs().empty() ? ReadGraphs(context, payload, contents) : absl::OkStatus();
}

// QNN stores its entries unpacked, and with checksums that can be wrong.
absl::Status ReadDlc(absl::string_view bytes, v1::Payload& payload, Contents& contents) {
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxModelInflatedBytes);
  if (!archive.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("a DLC is cut off or damaged: ", archive.status().message()));
  }
  payload.set_kind(v1::PAYLOAD_KIND_ONLINE_PREPARE);
  std::string converter_build;
  for (const ZipEntry& entry : archive->entries()) {
    if (absl::StartsWith(entry.name, "htp.cache.")) {
      payload.set_kind(v1::PAYLOAD_KIND_FLEXIBLE_CONTEXT_BINARY);
      HF_RETURN_IF_ERROR(ReadContext(entry.packed, payload, contents));
    } else if (absl::StartsWith(entry.name, "dlc.metadata") && converter_build.empty()) {
      converter_build = FindBuildId(entry.packed);
    }
  }
  if (payload.qnn_build().empty()) payload.set_qnn_build(converter_build);
  return absl::OkStatus();
}

absl::Status ReadBare(absl::string_view bytes, absl::string_view, NeighbourReader, Contents& contents) {
  v1::Payload& payload = contents.AddPayload(bytes);
  HF_RETURN_IF_ERROR(ReadQnnPayload(bytes, payload, contents));
  for (const v1::ContextGraph& graph : payload.graphs()) {
    v1::Method& method = *contents.info.add_methods();
    method.set_name(graph.name());
    *method.mutable_inputs() = graph.inputs();
    *method.mutable_outputs() = graph.outputs();
  }
  return absl::OkStatus();
}

bool IsContextBinary(absl::string_view bytes) {
  return absl::StartsWith(bytes, kContextMagic) ||
         (absl::StartsWith(bytes, kContextMagic.substr(0, 3)) && !FindBuildId(bytes).empty());
}

bool IsDlc(absl::string_view bytes) {
  if (!ZipArchive::HasMagic(bytes)) return false;
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxModelInflatedBytes);
  return archive.ok() && std::any_of(archive->entries().begin(), archive->entries().end(), [](const ZipEntry& entry) {
           return absl::StartsWith(entry.name, "dlc.metadata");
         });
}

}  // namespace

bool IsQnnFile(absl::string_view bytes) { return IsContextBinary(bytes) || IsDlc(bytes); }

absl::Status ReadQnnPayload(absl::string_view bytes, v1::Payload& payload, Contents& contents) {
  if (bytes.empty()) return absl::InvalidArgumentError("a context binary is empty");
  if (ZipArchive::HasMagic(bytes)) return ReadDlc(bytes, payload, contents);
  payload.set_kind(v1::PAYLOAD_KIND_CONTEXT_BINARY);
  return ReadContext(bytes, payload, contents);
}

v1::PayloadSoc SocWithId(int id) {
  v1::PayloadSoc soc;
  soc.set_id(id);
  const std::string name = EnumNameQcomChipset(static_cast<qnn_delegate::QcomChipset>(id));
  soc.set_name(name.empty() ? absl::StrCat("SoC ", id) : name);
  return soc;
}

const RunnerProgram kNetRun{.name = "qnn-net-run",
                            .runtime = "qnn-net-run",
                            .flags =
                                "--retrieve_context {binary} --use_native_input_files --use_native_output_files "
                                "--input_list {input_list} --output_dir {output_folder}",
                            .takes_context = true,
                            .record = RunnerProgram::Record::kQnnLog,
                            .record_flags = "--keep_num_outputs 1",
                            .mode_flags = "--perf_profile {mode_name} --config_file {mode_file}",
                            .timing_flags = "--profiling_level basic",
                            .cycle_flags = "--profiling_level detailed --num_inferences 3",
                            .mode_library = "libQnnHtpNetRunExtensions.so"};

const Runtime kBareQnn{v1::BINARY_FORMAT_BARE, "bare QNN file", ".bin", IsQnnFile, ReadBare, &kNetRun};

}  // namespace hexforge
