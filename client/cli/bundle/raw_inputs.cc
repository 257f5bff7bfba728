#include "client/cli/bundle/raw_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/element_type.h"
#include "common/qnn/models/npy_header.h"
#include "common/qnn/models/zip_archive.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxArrayBytes = int64_t{1} << 31;
constexpr uint64_t kMaxArchiveBytes = uint64_t{16} << 30;

absl::Status WriteList(int64_t samples, size_t inputs, const fs::path& folder) {
  std::string list;
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (size_t index = 0; index < inputs; ++index)
      absl::StrAppend(&list, index > 0 ? " " : "", RawInputName(sample, index));
    list += '\n';
  }
  return WriteFileAtomically(folder / kInputList, list);
}

// Where the element with this place in C's order is in the file.
int64_t Place(const NpyHeader& header, int64_t index) {
  if (!header.fortran_order) return index;
  int64_t place = 0;
  for (auto size = header.shape.rbegin(); size != header.shape.rend(); ++size) {
    place = place * *size + index % *size;
    index /= *size;
  }
  return place;
}

// Stacked on a new first axis or joined along the input's own, samples follow each other in C's order.
absl::StatusOr<int64_t> WriteArray(const ZipEntry& array, const v1::Tensor& input, size_t index,
                                   const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const std::string head, array.Head(kMaxNpyHeaderBytes));
  HF_ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(head, array.size));
  HF_ASSIGN_OR_RETURN(const ElementType from, FindElementType(header.dtype));
  HF_ASSIGN_OR_RETURN(const ElementType to, FindElementType(input.dtype()));
  HF_ASSIGN_OR_RETURN(const int64_t sample_bytes, TensorBytes(input));
  const auto each = static_cast<int64_t>(sample_bytes / to.bytes);
  int64_t elements = 1;
  for (const int64_t size : header.shape) elements *= size;
  if (each == 0 || elements == 0 || elements % each != 0) {
    return absl::InvalidArgumentError(absl::StrCat(elements, " values are no whole number of samples of ", each));
  }
  const int64_t samples = std::min(elements / each, kMaxBundledSamples);
  const uint64_t needed = header.data_offset + (header.fortran_order ? elements : samples * each) * from.bytes;
  if (needed > kMaxArrayBytes) return absl::InvalidArgumentError("an array is too large");
  HF_ASSIGN_OR_RETURN(const std::string bytes, array.Head(needed));
  if (bytes.size() < needed) return absl::DataLossError("an array is cut off");

  for (int64_t sample = 0; sample < samples; ++sample) {
    std::string raw;
    for (int64_t element = sample * each; element < (sample + 1) * each; ++element) {
      std::string stored = bytes.substr(header.data_offset + Place(header, element) * from.bytes, from.bytes);
      if (header.big_endian) std::ranges::reverse(stored);
      const long double value = from.read(stored.data());
      const bool quantizes = from.is_float && input.scale() > 0;
      AppendElement(quantizes ? std::nearbyint(value / input.scale()) + input.zero_point() : value, to, raw);
    }
    HF_RETURN_IF_ERROR(WriteFileAtomically(folder / RawInputName(sample, index), raw));
  }
  return samples;
}

// By name, in lower case, which is how torch.export writes the names of inputs.
absl::StatusOr<std::map<std::string, ZipEntry>> Arrays(absl::string_view bytes) {
  std::map<std::string, ZipEntry> arrays;
  if (HasNpyMagic(bytes)) {
    arrays["arr_0"] = {.packed = bytes, .size = bytes.size()};
    return arrays;
  }
  HF_ASSIGN_OR_RETURN(const ZipArchive archive, ZipArchive::Open(bytes, kMaxArchiveBytes));
  for (const ZipEntry& entry : archive.entries()) {
    arrays[absl::AsciiStrToLower(absl::StripSuffix(entry.name, ".npy"))] = entry;
  }
  return arrays;
}

}  // namespace

std::string RawInputName(int64_t sample, size_t index) {
  return absl::StrCat("inputs/input_", sample, "_", index, ".raw");
}

absl::StatusOr<int64_t> TensorBytes(const v1::Tensor& tensor) {
  const absl::StatusOr<ElementType> type = FindElementType(tensor.dtype());
  if (!type.ok()) return absl::InvalidArgumentError(absl::StrCat("a raw file cannot hold its ", tensor.dtype()));
  auto bytes = static_cast<int64_t>(type->bytes);
  for (const int64_t size : tensor.shape()) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes) || bytes > kMaxArrayBytes) {
      return absl::InvalidArgumentError("one of its tensors has no fixed size, or is over 2 GiB");
    }
  }
  return bytes;
}

absl::Status WriteZeroInputs(const std::vector<v1::Tensor>& inputs, const fs::path& folder) {
  RemoveTree(folder / "inputs");
  HF_RETURN_IF_ERROR(MakeFolder(folder / "inputs"));
  for (size_t index = 0; index < inputs.size(); ++index) {
    HF_ASSIGN_OR_RETURN(const int64_t bytes, TensorBytes(inputs[index]));
    HF_RETURN_IF_ERROR(WriteFileAtomically(folder / RawInputName(0, index), std::string(bytes, '\0')));
  }
  return WriteList(1, inputs.size(), folder);
}

absl::StatusOr<int64_t> WriteInputs(const fs::path& samples, const std::vector<v1::Tensor>& inputs,
                                    absl::FunctionRef<std::vector<std::string>()> model_names, const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(samples));
  HF_ASSIGN_OR_RETURN(const auto arrays, Arrays(file.bytes()));
  HF_RETURN_IF_ERROR(MakeFolder(folder / "inputs"));
  const bool is_plain = inputs.size() == 1 && arrays.size() == 1;
  std::vector<std::string> names;
  int64_t count = inputs.empty() ? 1 : kMaxBundledSamples;
  for (size_t index = 0; index < inputs.size(); ++index) {
    auto array = is_plain ? arrays.begin() : arrays.find(absl::AsciiStrToLower(inputs[index].name()));
    if (array == arrays.end()) {
      if (names.empty()) names = model_names();
      if (names.size() == inputs.size()) array = arrays.find(absl::AsciiStrToLower(names[index]));
    }
    if (array == arrays.end()) array = arrays.find(absl::StrCat("arr_", index));
    if (array == arrays.end()) return absl::InvalidArgumentError(absl::StrCat("no array is for input ", index));
    HF_ASSIGN_OR_RETURN(const int64_t written, WriteArray(array->second, inputs[index], index, folder));
    count = std::min(count, written);
  }
  HF_RETURN_IF_ERROR(WriteList(count, inputs.size(), folder));
  return count;
}

}  // namespace hexforge
