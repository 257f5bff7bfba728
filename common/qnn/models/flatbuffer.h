// Reading a FlatBuffer that may be anything.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "flatbuffers/flatbuffers.h"

namespace hexforge {

// The root of the FlatBuffer in `bytes`, which must be aligned to 8, or null if the verifier refuses it.
template <typename Root>
const Root* VerifiedRoot(absl::string_view bytes) {
  constexpr int kMaxDepth = 16;
  const auto size = static_cast<uint32_t>(std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  // A table takes at least four bytes, so only a buffer that visits tables again and again has more than this.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size, kMaxDepth, size / 4);
  return verifier.VerifyBuffer<Root>(nullptr) ? flatbuffers::GetRoot<Root>(bytes.data()) : nullptr;
}

// A FlatBuffer leaves out a vector that is empty. This reads it all the same.
template <typename Element>
const flatbuffers::Vector<Element>& OrEmpty(const flatbuffers::Vector<Element>* vector) {
  alignas(8) static constexpr flatbuffers::uoffset_t kNoElements[2] = {};
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<Element>*>(kNoElements);
}

template <typename Byte>
absl::string_view BytesOf(const flatbuffers::Vector<Byte>* vector) {
  return {reinterpret_cast<const char*>(OrEmpty(vector).Data()), OrEmpty(vector).size() * sizeof(Byte)};
}

}  // namespace hexforge
