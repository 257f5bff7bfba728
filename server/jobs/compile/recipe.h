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

// Puts the spec's recipe into its options and the job's mends, or else adds a problem.
absl::Status TakeRecipe(BlobStore& store, records::Job& job);

}  // namespace hexforge
