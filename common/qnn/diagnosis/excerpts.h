// What a diagnosis quotes from the lines that a scan kept.
#pragma once

#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "common/qnn/diagnosis/scan.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

using LogLines = google::protobuf::RepeatedPtrField<v1::LogLine>;

// Adds lines to `lines` until it has `most`, and keeps it in the log's order. Leaves out a line that only repeats the
// message of one in `lines` or `shown`. Of a long line, quotes the part that its pattern fits.
void Quote(const Sightings& sightings, int most, const LogLines& shown, LogLines& lines);

// What the named groups of patterns caught, by name.
using Captures = std::map<std::string, std::string>;

// Adds the names that `captures` lacks.
void Capture(const Sighting& sighting, Captures& captures, size_t max_bytes = 200);

// Replaces each `{name|other words}` with that capture, or with the other words if there is none.
std::string FillIn(absl::string_view text, const Captures& captures);

}  // namespace hexforge
