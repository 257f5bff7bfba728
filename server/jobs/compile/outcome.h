// A compile job's results, and the gates that judge them.
#pragma once

#include "server/store/records.pb.h"

namespace hexforge {

// Sets `binary_names`: that of the format, or one for each format if it is not known.
void NameBinary(const v1::CompileSpec& spec, v1::ModelFormat format, v1::Target& target);

// These set the target's diagnosis if it misses a gate.
void ShowCompiled(const v1::CompileSpec& spec, const records::Node& compile, v1::Target& target);
void ShowValidated(const v1::CompileSpec& spec, const records::Node& run, v1::Target& target);

// What a step calls the file that has the graph with this place.
std::string FileOfGraph(const v1::CompileSpec& spec, v1::ModelFormat format, int index);
// The context binary that several such files load, as `Source.only` takes it.
inline constexpr char kSharedContext[] = "*.bin";

}  // namespace hexforge
