// LiteRT: reading the `.tflite` that it compiles to. On a device, its context runs without it.

#include <map>
#include <utility>

#include "common/os/status.h"
#include "common/qnn/binaries/qnn_payload.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/tflite/tflite_file.h"
#include "flatbuffers/flexbuffers.h"

namespace hexforge {
namespace {

constexpr size_t kMaxOptionsBytes = 4096;

class PartitionReader {
 public:
  PartitionReader(absl::string_view file, Contents& contents) : file_(file), contents_(contents) {}

  absl::Status Read(const TfliteFile::Operator& partition, v1::Delegate& delegate) {
    HF_RETURN_IF_ERROR(contents_.Count(1 + partition.arguments.size()));
    // The copy is aligned.
    const absl::string_view stored = partition.custom_options.substr(0, kMaxOptionsBytes);
    const std::vector<uint8_t> options(stored.begin(), stored.end());
    if (options.size() < 3 || !flexbuffers::VerifyBuffer(options.data(), options.size())) {
      return absl::InvalidArgumentError("it is a damaged .tflite: a partition does not say where its context is");
    }
    const flexbuffers::Map place = flexbuffers::GetRoot(options).AsMap();
    const uint64_t offset = place["bytecode_offset"].AsUInt64();
    const uint64_t size = place["bytecode_size"].AsUInt64();
    HF_RETURN_IF_ERROR(CheckPresent("a context binary", offset, size, file_));
    const auto [known, is_new] = payloads_.try_emplace({offset, size}, contents_.info.payloads_size());
    delegate.set_id(kDispatchOperator);
    delegate.set_graph(ShownName(place["name"].AsString().str()));
    delegate.set_payload(known->second);
    delegate.mutable_arguments()->Add(partition.arguments.begin(), partition.arguments.end());
    return is_new ? AddPayload(file_.substr(offset, size)) : absl::OkStatus();
  }

 private:
  absl::Status AddPayload(absl::string_view bytes) {
    payload_bytes_ += bytes.size();
    if (payload_bytes_ > file_.size())
      return absl::InvalidArgumentError("it is a damaged .tflite: its contexts overlap");
    v1::Payload& payload = contents_.AddPayload(bytes);
    payload.set_kind(v1::PAYLOAD_KIND_OTHER);
    if (!IsQnnFile(bytes)) return absl::OkStatus();
    contents_.dump.push_back({absl::StrCat("forward_", contents_.dump.size(), ".bin"), bytes});
    return ReadQnnPayload(bytes, payload, contents_);
  }

  const absl::string_view file_;
  Contents& contents_;
  std::map<std::pair<uint64_t, uint64_t>, int> payloads_;
  uint64_t payload_bytes_ = 0;
};

absl::Status ReadLiteRt(absl::string_view bytes, absl::string_view, NeighbourReader, Contents& contents) {
  const absl::StatusOr<TfliteFile> file = TfliteFile::Read(bytes);
  if (!file.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("it is a .tflite that cannot be read: ", file.status().message()));
  }
  v1::Method& method = *contents.info.add_methods();
  method.set_name("forward");
  method.mutable_inputs()->Add(file->inputs.begin(), file->inputs.end());
  method.mutable_outputs()->Add(file->outputs.begin(), file->outputs.end());
  PartitionReader partitions(bytes, contents);
  std::map<std::string, int> on_cpu;
  for (const TfliteFile::Operator& each : file->operators) {
    if (each.name == kDispatchOperator) {
      HF_RETURN_IF_ERROR(partitions.Read(each, *method.add_delegates()));
    } else {
      ++on_cpu[each.name];
    }
  }
  if (method.delegates().empty()) {
    return absl::InvalidArgumentError("it is a .tflite that is not compiled: it has no DISPATCH_OP");
  }
  if (file->signatures.size() > 1) contents.Note("Only the first of its signatures is read.");
  SetCpuOperators(on_cpu, method);
  return absl::OkStatus();
}

constexpr RunnerProgram kInOnnxRuntime = SmallRunner(/*wrapped=*/true);

}  // namespace

extern const Runtime kLiteRt{.id = v1::BINARY_FORMAT_LITERT,
                             .binary_kind = "LiteRT model with QNN contexts",
                             .binary_ending = "_npu.tflite",
                             .recognizes = TfliteFile::HasMagic,
                             .read = ReadLiteRt,
                             .runner = &kInOnnxRuntime};

}  // namespace hexforge
