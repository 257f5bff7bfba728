#include "common/text/units.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace hexforge {

absl::StatusOr<int64_t> ParseBytes(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view number = lower;
  if (!absl::ConsumeSuffix(&number, "ib")) absl::ConsumeSuffix(&number, "b");
  double scale = 1;
  if (const size_t power = number.empty() ? 4 : absl::string_view("kmgt").find(number.back()); power < 4) {
    scale = static_cast<double>(int64_t{1} << (10 * (power + 1)));
    number.remove_suffix(1);
  }
  double value = 0;
  if (!absl::SimpleAtod(number, &value) || !(value >= 0 && value * scale < 1e18)) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a size; write it like 512M or 20GiB"));
  }
  return static_cast<int64_t>(value * scale);
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return absl::StrFormat("%.1f %s", value, kUnits[unit]);
}

std::string FormatCount(int64_t count) {
  auto value = static_cast<double>(count);
  for (const char* unit : {"", " k", " M", " G"}) {
    if (value < 999.5) return absl::StrFormat("%.3g%s", value, unit);
    value /= 1000;
  }
  return absl::StrFormat("%.3g T", value);
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  std::string spelled = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{" ", ""},
                                                                          {"seconds", "s"},
                                                                          {"second", "s"},
                                                                          {"sec", "s"},
                                                                          {"minutes", "m"},
                                                                          {"minute", "m"},
                                                                          {"min", "m"},
                                                                          {"hours", "h"},
                                                                          {"hour", "h"},
                                                                          {"days", "d"},
                                                                          {"day", "d"}});
  if (double seconds = 0; absl::SimpleAtod(spelled, &seconds)) spelled += "s";
  if (double days = 0; spelled.ends_with('d') && absl::SimpleAtod(spelled.substr(0, spelled.size() - 1), &days)) {
    spelled = absl::FormatDuration(absl::Hours(24) * days);
  }
  absl::Duration duration;
  if (!absl::ParseDuration(spelled, &duration) || duration <= absl::ZeroDuration() ||
      duration > absl::Hours(366 * 24)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a time above zero and within a year; write it like 90s, 10m, 1h30m or 7d"));
  }
  return duration;
}

google::protobuf::Duration ToProto(absl::Duration duration) {
  google::protobuf::Duration proto;
  proto.set_seconds(absl::IDivDuration(duration, absl::Seconds(1), &duration));
  proto.set_nanos(static_cast<int32_t>(absl::ToInt64Nanoseconds(duration)));
  return proto;
}

google::protobuf::Timestamp ToProto(absl::Time time) {
  const timespec parts = absl::ToTimespec(time);
  google::protobuf::Timestamp proto;
  proto.set_seconds(parts.tv_sec);
  proto.set_nanos(static_cast<int32_t>(parts.tv_nsec));
  return proto;
}

absl::Duration FromProto(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos());
}

absl::Time FromProto(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

std::optional<std::vector<int64_t>> ParseDims(absl::string_view text) {
  const std::string bare = absl::StrReplaceAll(text, {{"[", ""}, {"]", ""}, {"(", ""}, {")", ""}, {"×", "x"}});
  std::vector<int64_t> dims;
  for (const absl::string_view part : absl::StrSplit(absl::StripSuffix(bare, ","), absl::ByAnyChar("xX,"))) {
    if (!absl::SimpleAtoi(part, &dims.emplace_back()) || dims.back() < 1) return std::nullopt;
  }
  return dims;
}

}  // namespace hexforge
