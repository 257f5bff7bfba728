#include "server/store/postgres/wire.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/stubs/common.h"

namespace hexforge {
namespace {

enum Oid : unsigned {
  kBool = 16,
  kBytea = 17,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
};

// Two hex digits follow it.
constexpr char kEscape = '\x01';

std::string EscapeText(const std::string& text) {
  const bool utf8 = google::protobuf::internal::IsStructurallyValidUTF8(text);
  std::string escaped;
  for (const char& byte : text) {
    if (byte == '\0' || byte == kEscape || (!utf8 && static_cast<unsigned char>(byte) >= 0x80)) {
      escaped += kEscape + absl::BytesToHexString({&byte, 1});
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

std::string UnescapeText(absl::string_view escaped) {
  std::string text;
  for (size_t i = 0; i < escaped.size(); ++i) {
    if (escaped[i] != kEscape) {
      text += escaped[i];
    } else {
      text += absl::HexStringToBytes(escaped.substr(i + 1, 2));
      i += 2;
    }
  }
  return text;
}

// Big-endian, and signed.
int64_t ReadInteger(absl::string_view bytes) {
  uint64_t bits = !bytes.empty() && static_cast<signed char>(bytes[0]) < 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<unsigned char>(byte);
  return static_cast<int64_t>(bits);
}

}  // namespace

std::string NumberPlaceholders(absl::string_view sql) {
  std::string numbered;
  int count = 0;
  bool quoted = false;
  for (const char letter : sql) {
    if (letter == '\'') quoted = !quoted;
    if (letter == '?' && !quoted) {
      absl::StrAppend(&numbered, "$", ++count);
    } else {
      numbered += letter;
    }
  }
  return numbered;
}

unsigned WireType(const Value& value) {
  switch (value.type) {
    case Value::Type::kInteger:
      return kInt8;
    case Value::Type::kText:
      return kText;
    case Value::Type::kBytes:
      return kBytea;
    default:
      return 0;
  }
}

std::string ToWire(const Value& value) {
  if (value.type == Value::Type::kText) return EscapeText(value.bytes);
  if (value.type != Value::Type::kInteger) return value.bytes;
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(value.integer >> shift);
  return bytes;
}

absl::StatusOr<Value> FromWire(unsigned type, absl::string_view bytes) {
  switch (type) {
    case kBool:
    case kInt2:
    case kInt4:
    case kInt8:
      return Value(ReadInteger(bytes));
    case kName:
    case kText:
      return Value(UnescapeText(bytes));
    case kBytea:
      return Value::Bytes(bytes);
    default:
      return absl::InternalError(absl::StrCat("database: a column's type, ", type, ", is no integer, text or bytes"));
  }
}

}  // namespace hexforge
