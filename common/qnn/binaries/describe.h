// What is known of compiled files, as text for people.
#pragma once

#include <string>

#include "hexforge/v1/binary.pb.h"

namespace hexforge {

// Whole lines, each with its line end.
std::string Describe(const v1::BinaryInfo& info);
std::string Describe(const v1::BinaryDump& dump);
std::string Describe(const v1::BinaryDiff& diff);

// A few words: "x uint8[1,3,224,224] scale 0.0187 zero point 114", "SM8650 (HTP v75, 8 MB VTCM)".
std::string DescribeTensor(const v1::Tensor& tensor);
std::string DescribeSocs(const v1::Payload& payload);
std::string DescribeKind(v1::PayloadKind kind);

}  // namespace hexforge
