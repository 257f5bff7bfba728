// The file in which a search gives what it has chosen, and a user gives it back.
#pragma once

#include <string>

#include "server/cache/blobs.h"
#include "server/store/records.pb.h"

namespace hexforge {

// What a compile step calls it.
inline constexpr char kRecipeName[] = "recipe.toml";

std::string FormatRecipe(const v1::CompileOptions& options, const google::protobuf::RepeatedPtrField<v1::Mend>& mends);
// An error starts with "line N: ". Layers come first, then operators, each in the order of their names.
absl::StatusOr<v1::Recipe> ParseRecipe(absl::string_view bytes);

// Reads the spec's recipe into the job, or else adds a problem. The spec gains only the precision, so that it can be
// submitted again.
absl::Status TakeRecipe(BlobStore& store, records::Job& job);
v1::CompileOptions OptionsWithRecipe(const records::Job& job);

}  // namespace hexforge
