#include "client/cli/flag_values.h"

#include <pwd.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/digest.h"
#include "common/os/environment.h"
#include "common/os/status.h"
#include "common/qnn/models/input_shape.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

bool ContinuesList(const std::string& list, const std::string& next) {
  std::error_code error;
  return (absl::EndsWith(list, ",") || absl::StartsWith(next, ",")) && !absl::StartsWith(next, "-") &&
         next.find_first_of("./") == std::string::npos && !std::filesystem::is_regular_file(next, error);
}

absl::StatusOr<std::pair<std::string, std::string>> SplitAt(size_t equals, absl::string_view text,
                                                            absl::string_view form) {
  std::string name = Typed(text.substr(0, equals));
  if (equals == absl::string_view::npos || name.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' needs a name and `=`, as in ", form));
  }
  return std::pair(std::move(name), Typed(text.substr(equals + 1)));
}

}  // namespace

std::string Typed(absl::string_view text) { return Printable(absl::StripAsciiWhitespace(text), 3 * text.size()); }

std::string Submitter(const std::string& flag) {
  if (!flag.empty()) return Typed(flag);
  const passwd* user = getpwuid(getuid());
  return Typed(Variable("USER", user == nullptr ? "" : user->pw_name));
}

std::string RequestId(const std::string& flag) { return flag.empty() ? RandomHex(16) : Typed(flag); }

std::vector<std::string> SplitSocs(const std::vector<std::string>& values) {
  std::vector<std::string> socs;
  absl::flat_hash_set<std::string> seen;
  for (const std::string& value : values) {
    for (const absl::string_view part : absl::StrSplit(value, ',', absl::SkipWhitespace())) {
      std::string soc = Typed(part);
      if (seen.insert(absl::AsciiStrToLower(soc)).second) socs.push_back(std::move(soc));
    }
  }
  return socs;
}

std::vector<std::string> JoinSocLists(const std::vector<std::string>& arguments) {
  std::vector<std::string> joined;
  bool in_list = false;
  for (const std::string& argument : arguments) {
    if (in_list && ContinuesList(joined.back(), argument)) {
      joined.back() += argument;
      continue;
    }
    in_list = absl::StartsWith(argument, "--soc=") || (!joined.empty() && joined.back() == "--soc");
    joined.push_back(argument);
  }
  return joined;
}

absl::StatusOr<std::pair<std::string, std::string>> ParsePair(absl::string_view text, absl::string_view form) {
  return SplitAt(text.find('='), text, form);
}

absl::StatusOr<std::pair<std::string, std::string>> ParseModelsPair(absl::string_view text, absl::string_view form) {
  return SplitAt(text.rfind('='), text, form);
}

absl::Status ParseLabels(const std::vector<std::string>& values,
                         google::protobuf::Map<std::string, std::string>& labels) {
  for (const std::string& value : values) {
    HF_ASSIGN_OR_RETURN(const auto label, ParsePair(value, "--label team=vision"));
    if (labels.insert({label.first, label.second}).first->second != label.second) {
      return absl::InvalidArgumentError(absl::StrCat("--label gives '", label.first, "' two values"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::InputShape> ParseShape(absl::string_view text) {
  constexpr absl::string_view kForm = "--shape x=1x3x224x224";
  HF_ASSIGN_OR_RETURN(const auto pair, ParseModelsPair(text, kForm));
  std::optional<v1::InputShape> shape = ParseInputShape(pair.second);
  if (!shape) {
    return absl::InvalidArgumentError(
        absl::StrCat("in '", text, "', every dimension must be a whole number above 0, as in ", kForm));
  }
  shape->set_name(pair.first);
  return *std::move(shape);
}

absl::StatusOr<double> ParseNumber(absl::string_view text, absl::string_view unit, absl::string_view form) {
  double number = 0;
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (absl::SimpleAtod(absl::StripSuffix(lower, unit), &number) && std::isfinite(number)) return number;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not a number", unit == "db" ? " of decibels" : "", ", as in ", form));
}

absl::StatusOr<double> ParseDecibels(absl::string_view text) { return ParseNumber(text, "db", "--min-sqnr 30"); }

absl::StatusOr<double> ParseAgreement(absl::string_view text) {
  absl::string_view number = absl::StripAsciiWhitespace(text);
  const bool has_sign = absl::ConsumeSuffix(&number, "%");
  if (double value = 0; absl::SimpleAtod(number, &value) && value >= 0 && value <= 100) {
    return has_sign || value > 1 ? value / 100 : value;
  }
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a percentage, as in --min-agreement 95%"));
}

}  // namespace hexforge
