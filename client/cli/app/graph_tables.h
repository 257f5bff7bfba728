// A binary's graphs and tensors, as source code and for a reader.
#pragma once

#include <string>
#include <vector>

#include "hexforge/v1/model.pb.h"

namespace hexforge {

// Its letters and digits, as "MobileNet3" or as "mobile_net3".
std::string InPascalCase(const std::string& name);
std::string InSnakeCase(const std::string& name);

// Each defines a constant for every graph, and one that lists them.
std::string GraphsInCpp(const std::vector<v1::Signature>& graphs);
std::string GraphsInKotlin(const std::vector<v1::Signature>& graphs);
std::string GraphsInMarkdown(const std::vector<v1::Signature>& graphs);

// What those call a graph.
std::string NameInCode(const v1::Signature& graph);

}  // namespace hexforge
