// A validation's figures in words, each with its interval.
#pragma once

#include <string>

#include "hexforge/v1/llm.pb.h"
#include "hexforge/v1/report.pb.h"

namespace hexforge {

// "96.0% (90.2 to 98.4 on 100)".
std::string AgreementText(const v1::OutputAccuracy& output);
// "0.99812 (0.99790 to 0.99834 on 16)".
std::string CosineText(const v1::OutputAccuracy& output);
// "91.2% in float and 90.8% here, a drop of 0.4 points (-0.5 to 1.3 on 500)".
std::string AccuracyText(const v1::LabelAccuracy& accuracy);
// "21.30 in float and 22.41 here, +5.2% (2.9 to 7.6 on 800 tokens)".
std::string PerplexityText(const v1::Perplexity& perplexity);

}  // namespace hexforge
