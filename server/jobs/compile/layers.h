// Reading the cause of a missed gate from a binary's layers.
#pragma once

#include "server/store/records.pb.h"

namespace hexforge {

// Adds to the diagnosis of a target that missed its SQNR gate.
void ShowLayers(const records::Node& layers, v1::Target& target);

// Whether the target has missed a gate that its layers say more of.
bool LayersMayExplain(const v1::CompileSpec& spec, const v1::Target& target);

}  // namespace hexforge
