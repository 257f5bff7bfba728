// Reading the cause of a missed gate from a binary's layers.
#pragma once

#include "server/store/records.pb.h"

namespace hexforge {

// Adds to the diagnosis of a target that missed its SQNR gate.
void ShowLayers(const records::Node& layers, v1::Target& target);

}  // namespace hexforge
