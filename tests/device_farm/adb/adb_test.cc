#include "device_farm/transports/adb/adb.h"

#include <random>

#include "common/text/shell.h"
#include "device_farm/device/limits.h"
#include "device_farm/transports/adb/sensors.h"
#include "device_farm/transports/shell/inventory.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Listings, EveryStateIsReadAndHasItsCure) {
  const std::vector<Listing> listings = ParseAdbListings(
      "* daemon started successfully\n"
      "List of devices attached\n"
      "R5CX21ABCDE            device usb:1-2 product:e3q model:SM_S928B device:e3q transport_id:7\r\n"
      "0A1B                   unauthorized usb:1-3 transport_id:8\n"
      "0A1C                   no permissions (user in plugdev group; are your udev rules wrong?) transport_id:9\n"
      "(no serial number)     recovery usb:1-5 transport_id:10\n"
      "10.0.0.2:5555          offline\n\n");
  EXPECT_THAT(listings, ElementsAre(FieldsAre("R5CX21ABCDE", "", false, "7"),
                                    FieldsAre("0A1B", HasSubstr("allow USB debugging"), false, "8"),
                                    FieldsAre("0A1C", HasSubstr("udev"), false, "9"),
                                    FieldsAre("(no serial number)", HasSubstr("recovery mode"), false, "10"),
                                    FieldsAre("10.0.0.2:5555", HasSubstr("plug it in again"), true, "")));
}

TEST(ParseAdbListings, AWirelessSerialMayHaveSpaces) {
  EXPECT_THAT(ParseAdbListings("adb-R5CX-9xQ (2)._adb-tls-connect._tcp device product:e3q device:e3q transport_id:3\n"
                               "adb-R5CX-9xQ (3)._adb-tls-connect._tcp\toffline\n"),
              ElementsAre(FieldsAre("adb-R5CX-9xQ (2)._adb-tls-connect._tcp", "", false, "3"),
                          FieldsAre("adb-R5CX-9xQ (3)._adb-tls-connect._tcp", HasSubstr("offline"), true, "")));
}

TEST(ShellQuote, AnyTextComesBackAsOneWord) {
  std::mt19937 random(1);
  constexpr absl::string_view kAlphabet = "a '\"\\$`!*?[]{}();&|<>#~\n\t\xff";
  std::string script = "printf '<%s>'";
  std::string expected;
  for (int word = 0; word < 500; ++word) {
    std::string text(random() % 8, ' ');
    for (char& letter : text) letter = kAlphabet[random() % kAlphabet.size()];
    absl::StrAppend(&script, " ", ShellQuote(text));
    absl::StrAppend(&expected, "<", text, ">");
  }
  ASSERT_OK_AND_ASSIGN(const CommandResult result, RunCommand({.argv = {"sh", "-c", script}}, absl::Minutes(1)));
  EXPECT_EQ(result.out, expected);
}

TEST(Sensors, CurrentReadingsAreHeldAgainstTheLimits) {
  const v1::DeviceReadings readings = ParseSensors(
      "Current Battery Service state:\r\n  present: true\r\n  level: 40\r\n  scale: 200\r\n  temperature: 351\r\n"
      "  level: 99\nThermal Status: 1\nCached temperatures:\n\tTemperature{mValue=90.0, mType=0, mName=OLD, "
      "mStatus=0}\n"
      "Current temperatures from HAL:\n\tTemperature{mValue=37.5, mType=0, mName=CPU0, mStatus=0}\n"
      "\tTemperature{mValue=4.2, mType=6, mName=vbat, mStatus=0}\n\tTemperature{mValue=NaN, mType=3, mName=skin}\n");
  EXPECT_THAT(readings.celsius(), ElementsAre(testing::Pair("CPU0", 37.5)));
  v1::MeasuringLimits limits;
  EXPECT_EQ(WhyUnfitToMeasure(readings, limits),
            "its battery is at 20%, below 25%, and its battery is at 35.1 C, above 35 C, and its thermal status is 1, "
            "above 0");
  limits.set_min_battery_percent(20);
  limits.set_max_battery_celsius(35.1);
  limits.set_max_thermal_status(1);
  EXPECT_EQ(WhyUnfitToMeasure(readings, limits), "");
}

TEST(Sensors, AMissingOneIsNoObstacle) {
  for (const char* dump : {"", "Can't find service: battery\n", "  present: false\n  level: 0\n  scale: 100\n"}) {
    EXPECT_EQ(ParseSensors(dump).ByteSizeLong(), 0) << dump;
    EXPECT_EQ(WhyUnfitToMeasure(ParseSensors(dump), {}), "");
  }
}

constexpr int64_t kMiB = 1 << 20;

Bundle BundleOf(const std::string& name, int64_t mib) { return {"b", {{name, {Sha256Hex(name), mib * kMiB}}}}; }

// The least recently used comes first.
Inventory Holding(const std::vector<Bundle>& bundles, int64_t free_mib) {
  std::string listing = absl::StrCat("free ", free_mib, " ", kMiB, "\nbundle ../foreign -\n");
  for (const Bundle& bundle : bundles) {
    absl::StrAppend(&listing, "bundle ", bundle.Hash(), " -\nfile ", bundle.files[0].digest.size_bytes, " ./",
                    bundle.Hash(), "/", bundle.files[0].path.string(), "\n");
  }
  return Inventory(listing);
}

TEST(Inventory, TheLeastRecentlyUsedBundleThatIsNotWantedMakesRoom) {
  const Bundle kit = BundleOf("kit", 100);
  const Bundle old = BundleOf("old", 100);
  const Bundle recent = BundleOf("recent", 100);
  const std::vector<Bundle> wanted = {kit, BundleOf("new", 100)};
  EXPECT_THAT(*Holding({kit, old, recent}, 1000).MakeRoom(wanted, 0, 400 * kMiB), IsEmpty());
  EXPECT_THAT(*Holding({kit, old, recent}, 1000).MakeRoom(wanted, 1, 400 * kMiB), ElementsAre(old.Hash()));
  EXPECT_THAT(*Holding({kit, old, recent}, 10).MakeRoom(wanted, 0, 400 * kMiB), ElementsAre(old.Hash(), recent.Hash()));
}

TEST(Inventory, ARunThatCannotFitSaysWhatIsShort) {
  const std::vector<Bundle> wanted = {BundleOf("new", 100)};
  EXPECT_THAT(Holding({}, 1000).MakeRoom(wanted, 0, 99 * kMiB),
              FailsWith(absl::StatusCode::kResourceExhausted, "--device-disk"));
  EXPECT_THAT(Holding({}, 100).MakeRoom(wanted, 0, 400 * kMiB),
              FailsWith(absl::StatusCode::kResourceExhausted, "disk is full"));
}

}  // namespace
}  // namespace hexforge
