#include "device_farm/transports/adb/sensors.h"

#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

using Field = std::pair<absl::string_view, absl::string_view>;
using Fields = std::map<absl::string_view, absl::string_view>;

std::optional<int> Integer(Fields& fields, absl::string_view key) {
  int number = 0;
  return absl::SimpleAtoi(fields[key], &number) ? std::optional(number) : std::nullopt;
}

// "mValue=37.0, mType=0, mName=CPU0, mStatus=0}".
void AddTemperature(absl::string_view row, v1::DeviceReadings& readings) {
  constexpr size_t kMostSensors = 200;
  Fields fields;
  for (const absl::string_view field : absl::StrSplit(row, ", ")) {
    const Field pair = absl::StrSplit(field, absl::MaxSplits('=', 1));
    fields.insert(pair);
  }
  // Types 6 to 8 are the battery's voltage, current and charge.
  if (const int type = Integer(fields, "mType").value_or(0); type >= 6 && type <= 8) return;
  double celsius = 0;
  if (absl::SimpleAtod(fields["mValue"], &celsius) && std::isfinite(celsius) &&
      readings.celsius().size() < kMostSensors) {
    (*readings.mutable_celsius())[Printable(fields["mName"], 60)] = celsius;
  }
}

void AddBattery(Fields& fields, v1::DeviceReadings& readings) {
  // A board on mains power reports a level and a temperature all the same.
  if (fields["present"] == "false") return;
  const std::optional<int> level = Integer(fields, "level");
  const int scale = Integer(fields, "scale").value_or(100);
  if (level && *level >= 0 && *level <= scale && scale > 0) {
    readings.set_battery_percent(static_cast<int>(int64_t{100} * *level / scale));
  }
  if (const std::optional<int> tenths = Integer(fields, "temperature")) readings.set_battery_celsius(*tenths / 10.0);
}

}  // namespace

v1::DeviceReadings ParseSensors(absl::string_view dump) {
  v1::DeviceReadings readings;
  // Vendors add lines after Android's own, so the first of each name counts.
  Fields fields;
  bool current = false;
  for (absl::string_view line : absl::StrSplit(dump, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "Temperature{")) {
      if (current) AddTemperature(line, readings);
      continue;
    }
    current = absl::StartsWith(line, "Current temperatures from HAL");
    const Field pair = absl::StrSplit(line, absl::MaxSplits(": ", 1));
    fields.insert(pair);
  }
  AddBattery(fields, readings);
  if (const std::optional<int> status = Integer(fields, "Thermal Status")) readings.set_thermal_status(*status);
  return readings;
}

}  // namespace hexforge
