// What the readers of this folder gather from one file, and their limits.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/qnn/models/flatbuffer.h"
#include "common/qnn/models/limits.h"
#include "hexforge/v1/binary.pb.h"

namespace hexforge {

// One file of a dump. The name is as the input has it, and so may not be fit for a path.
struct DumpEntry {
  std::string name;
  absl::string_view bytes;
};

// A small file can refer to one of its parts millions of times, so limits count what is described, not what is stored.
class Contents {
 public:
  // Counts tensors, operators, options and the like before they are added to `info`.
  absl::Status Count(size_t items);
  // Adds a payload with its size and digest.
  v1::Payload& AddPayload(absl::string_view bytes);
  // Once, however often it is said.
  void Note(const std::string& note);

  // Counts a tensor and adds it with its shape.
  template <typename Dimensions>
  absl::Status AddTensor(const Dimensions* shape, google::protobuf::RepeatedPtrField<v1::Tensor>& tensors) {
    if (shape != nullptr && shape->size() > kMaxRank) {
      return absl::InvalidArgumentError(absl::StrCat("a tensor has more than ", kMaxRank, " dimensions"));
    }
    v1::Tensor& tensor = *tensors.Add();
    if (shape != nullptr) tensor.mutable_shape()->Add(shape->begin(), shape->end());
    return Count(1);
  }

  v1::BinaryInfo info;
  std::vector<DumpEntry> dump;

 private:
  size_t items_ = 0;
};

// A name from a file, cut short and fit to show.
std::string ShownName(absl::string_view name);
std::string ShownName(const flatbuffers::String* name);

void SetCpuOperators(const std::map<std::string, int>& counts, v1::Method& method);

// The error for a part that needs `size` bytes at `offset` of `whole`, if they are not all there.
absl::Status CheckPresent(absl::string_view part, uint64_t offset, uint64_t size, absl::string_view whole);

}  // namespace hexforge
