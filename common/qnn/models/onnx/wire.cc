#include "common/qnn/models/onnx/wire.h"

#include "common/os/status.h"
#include "common/qnn/models/limits.h"
#include "google/protobuf/io/coded_stream.h"

namespace hexforge {

absl::Status ForEachField(absl::string_view message, absl::FunctionRef<absl::Status(const WireField&)> visit) {
  const auto malformed = [] { return absl::DataLossError("it holds bytes that are no protobuf field"); };
  const auto cut_off = [] {
    return absl::DataLossError("it ends in the middle of a field, as when a copy stops early");
  };
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  for (size_t start = 0, fields = 0; start < message.size(); start = input.CurrentPosition()) {
    if (++fields > kMaxOnnxFields) return PastLimit(kMaxOnnxFields, "fields");
    uint64_t tag = 0, value = 0;
    if (!input.ReadVarint64(&tag)) return cut_off();
    if (tag >> 3 == 0 || tag > UINT32_MAX) return malformed();
    WireField field{.number = static_cast<uint32_t>(tag >> 3)};
    uint64_t size = 0;
    const uint64_t type = tag & 7;
    if (type == WireField::kVarint || type == WireField::kBytes) {
      if (!input.ReadVarint64(&value)) return cut_off();
      if (type == WireField::kBytes) size = value;
    } else if (type == WireField::kFixed64 || type == WireField::kFixed32) {
      size = type == WireField::kFixed64 ? 8 : 4;
    } else {
      return malformed();
    }
    const size_t content = input.CurrentPosition();
    if (size > message.size() - content || !input.Skip(static_cast<int>(size))) return cut_off();
    field.type = static_cast<WireField::Type>(type);
    field.varint = static_cast<int64_t>(value);
    field.bytes = message.substr(content, size);
    field.encoded = message.substr(start, content + size - start);
    HF_RETURN_IF_ERROR(visit(field));
  }
  return absl::OkStatus();
}

absl::string_view BytesField(absl::string_view message, uint32_t number) {
  absl::string_view last;
  ForEachField(message, [&](const WireField& field) {
    if (field.IsBytes(number)) last = field.bytes;
    return absl::OkStatus();
  }).IgnoreError();
  return last;
}

int64_t VarintField(absl::string_view message, uint32_t number, int64_t absent) {
  int64_t last = absent;
  ForEachField(message, [&](const WireField& field) {
    if (field.IsVarint(number)) last = field.varint;
    return absl::OkStatus();
  }).IgnoreError();
  return last;
}

}  // namespace hexforge
