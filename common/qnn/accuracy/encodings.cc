#include "common/qnn/accuracy/encodings.h"

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"
#include "common/text/encoding.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

constexpr double kMaxZeroPoint = 0x1p32;

absl::StatusOr<v1::Tensor> ParseEncoding(const std::vector<absl::string_view>& words) {
  double scale = 0;
  double zero_point = 0;
  if (words.size() != 2 || !absl::SimpleAtod(words[0], &scale) || !absl::SimpleAtod(words[1], &zero_point)) {
    return absl::InvalidArgumentError("write a scale, with a decimal point, and a zero point, such as '0.0235 128'");
  }
  if (!std::isfinite(scale) || scale <= 0) return absl::InvalidArgumentError("the scale must be above zero");
  if (!(std::abs(zero_point) <= kMaxZeroPoint) || zero_point != std::round(zero_point)) {
    return absl::InvalidArgumentError("the zero point must be a whole number of at most 32 bits");
  }
  v1::Tensor tensor;
  tensor.set_scale(scale);
  tensor.set_zero_point(static_cast<int64_t>(zero_point));
  return tensor;
}

}  // namespace

absl::StatusOr<std::vector<v1::Tensor>> ParseEncodings(absl::string_view bytes) {
  std::string storage;
  // A no-break space and a minus sign come with text that was copied from a page.
  const std::string text = absl::StrReplaceAll(
      AsUtf8(bytes, storage), {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}, {"\u2212", "-"}, {"\x1a", ""}});
  std::vector<v1::Tensor> tensors;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    const std::vector<absl::string_view> words = absl::StrSplit(line, absl::ByAnyChar(" \t,;\""), absl::SkipEmpty());
    if (words.empty()) continue;
    if (tensors.empty() && words.size() > 1 && absl::EqualsIgnoreCase(words[0], "scale") &&
        absl::StartsWithIgnoreCase(words[1], "zero")) {
      continue;
    }
    const std::string place = absl::StrCat("line ", number, ": '", Printable(line, 60), "'");
    HF_ASSIGN_OR_RETURN(tensors.emplace_back(), Annotate(ParseEncoding(words), place));
  }
  return tensors;
}

}  // namespace hexforge
