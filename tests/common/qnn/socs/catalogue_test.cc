#include "common/qnn/socs/catalogue.h"

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/os/file.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using ::testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

std::string NameOf(absl::string_view typed, const SocCatalogue& catalogue = SocCatalogue::BuiltIn()) {
  const absl::StatusOr<v1::Soc> soc = catalogue.Find(typed);
  return soc.ok() ? soc->name() : "";
}

absl::StatusOr<SocCatalogue> LoadText(absl::string_view text) {
  HF_ASSIGN_OR_RETURN(const TempFolder folder, TempFolder::Create());
  HF_RETURN_IF_ERROR(WriteFileAtomically(folder.path() / "socs.toml", text));
  return SocCatalogue::Load(folder.path() / "socs.toml");
}

constexpr absl::string_view kNewSoc = R"([sm8735]
id = 85
htp_version = 73
vtcm_mb = 8
aliases = ["Snapdragon 8s Gen 4"]
capabilities = ["16A16W", "fp16"]
)";

TEST(SocCatalogue, FindsEverySocByItsNameAndAliases) {
  ASSERT_EQ(SocCatalogue::BuiltIn().list().socs_size(), 25);
  for (const v1::Soc& soc : SocCatalogue::BuiltIn().list().socs()) {
    EXPECT_EQ(NameOf(soc.name()), soc.name());
    for (const std::string& alias : soc.aliases()) EXPECT_EQ(NameOf(alias), soc.name());
  }
}

TEST(SocCatalogue, FindsASocAsPeopleAndPhonesSpellIt) {
  for (const char* typed :
       {"sm8650", " SM8650\r\n", "SM 8650", "SM8650-AB", "sm8650_ac", "SM8650P", "SM8650\u2011AB", "QTI SM8650",
        "Qualcomm Technologies, Inc SM8650", "8gen3", "SD 8 Gen 3", "snapdragon-8-gen-3",
        "Qualcomm® Snapdragon™ 8\u00A0Gen\u00A03", "Snapdragon(R) 8 Gen 3 Mobile Platform for Galaxy"}) {
    EXPECT_EQ(NameOf(typed), "SM8650") << typed;
  }
  for (const auto& [typed, name] : {std::pair{"SM8750-3-AB", "SM8750"},
                                    {"SXR2230", "SXR2230P"},
                                    {"SXR2230P-100-AB", "SXR2230P"},
                                    {"SA8295P", "SA8295"},
                                    {"QCS6490", "QCM6490"},
                                    {"8 plus gen 1", "SM8475"},
                                    {"8 Gen 1", "SM8450"},
                                    {"8s gen3", "SM8635"},
                                    {"8 elite", "SM8750"},
                                    {"8 gen 5", "SM8845"},
                                    {"8 elite gen5", "SM8850"},
                                    {"888 5G", "SM8350"}}) {
    EXPECT_EQ(NameOf(typed), name) << typed;
  }
}

TEST(SocCatalogue, NeverTakesAnotherChipForOneThatItHas) {
  for (const char* typed : {"Snapdragon 7 Gen 3", "7s Gen 3", "8s Gen 4", "XR2", "XR2+ Gen 2", "X Plus", "Snapdragon 8",
                            "QCS8550", "SM865", "SM86500", "57", "Snapdragon", ""}) {
    EXPECT_EQ(NameOf(typed), "") << typed;
  }
}

TEST(SocCatalogue, SuggestsNearMisses) {
  const SocCatalogue& catalogue = SocCatalogue::BuiltIn();
  EXPECT_THAT(catalogue.Find("SM8560"), FailsWith(kInvalid, "SM8650 (Snapdragon 8 Gen 3)"));
  EXPECT_THAT(catalogue.Find("8650"), FailsWith(kInvalid, "Did you mean SM8650"));
  EXPECT_THAT(catalogue.Find("Snapdragon 8 Elit"), FailsWith(kInvalid, "Did you mean SM8750"));
  EXPECT_THAT(catalogue.Find("Exynos\x1B"), FailsWith(kInvalid, "unknown SoC 'Exynos'. `hexforge socs`"));
}

TEST(SocCatalogue, WeightSharingIsSupportedFromV73On) {
  for (const v1::Soc& soc : SocCatalogue::BuiltIn().list().socs()) {
    EXPECT_EQ(HasCapability(soc, "weight_sharing"), soc.htp_version() >= 73) << soc.name();
    EXPECT_EQ(HasCapability(soc, "sharing_on_request"), soc.htp_version() < 73) << soc.name();
  }
}

TEST(SocCatalogue, GivesCapabilitiesBySocRatherThanByHtpVersion) {
  EXPECT_TRUE(HasCapability(*SocCatalogue::BuiltIn().Find("SM8550"), "fp16"));
  EXPECT_FALSE(HasCapability(*SocCatalogue::BuiltIn().Find("SM8635"), "fp16"));
}

TEST(OperatorsFile, AddsASoc) {
  ASSERT_OK_AND_ASSIGN(const SocCatalogue catalogue, LoadText(kNewSoc));
  ASSERT_OK_AND_ASSIGN(const v1::Soc soc, catalogue.Find("8s gen 4"));
  EXPECT_EQ(soc.name(), "SM8735");
  EXPECT_EQ(soc.id(), 85);
  EXPECT_THAT(soc.capabilities(), ElementsAre("fp16", "16a16w"));
  EXPECT_EQ(catalogue.list().socs_size(), 26);
}

TEST(OperatorsFile, CorrectsOnlyTheFieldsThatItGives) {
  ASSERT_OK_AND_ASSIGN(const SocCatalogue catalogue, LoadText("[sxr2230p]\ncapabilities = ['fp16']"));
  ASSERT_OK_AND_ASSIGN(const v1::Soc soc, catalogue.Find("XR2 Gen 2"));
  EXPECT_THAT(soc.capabilities(), ElementsAre("fp16"));
  EXPECT_EQ(soc.id(), 53);
  EXPECT_EQ(catalogue.list().socs_size(), 25);
}

TEST(OperatorsFile, CanMoveAnAlias) {
  ASSERT_OK_AND_ASSIGN(const SocCatalogue catalogue,
                       LoadText("[SM8550]\naliases = ['8 Gen 3']\n[SM8650]\naliases = []"));
  EXPECT_EQ(NameOf("8gen3", catalogue), "SM8550");
}

TEST(OperatorsFile, MayBeSavedByAnyEditor) {
  std::string utf16 = "\xFF\xFE";
  for (const char byte : kNewSoc) utf16 += byte == '\n' ? std::string("\r\0\n\0", 4) : std::string{byte, '\0'};
  for (const std::string& text :
       {utf16, absl::StrCat("\xEF\xBB\xBF", kNewSoc), absl::StrReplaceAll(kNewSoc, {{"\n", "\r"}, {" ", "\u00A0"}})}) {
    ASSERT_OK_AND_ASSIGN(const SocCatalogue catalogue, LoadText(text));
    EXPECT_EQ(NameOf("SM8735", catalogue), "SM8735");
  }
}

TEST(OperatorsFile, ReportsAMistakeByItsLine) {
  for (const auto& [text, error] : {
           std::pair{"[SM8650]\nvtcm = 4", "socs.toml:2: 'vtcm' is no field"},
           {"[SM8650]\n\nhtp_version = 'v75'", "socs.toml:3: htp_version must be a whole number"},
           {"[SM8650]\nvtcm_mb = 0", "socs.toml:2: vtcm_mb must be a whole number from 1"},
           {"[SM8650]\ncapabilities = ['fp32']", "socs.toml:2: 'fp32' is no capability"},
           {"[SM8650]\naliases = 'S24'", "socs.toml:2: aliases must be a list"},
           {"\n[SM9999]\nid = 1", "socs.toml:2: SM9999 is a new SoC, so it needs htp_version"},
           {"\n[SM8550]\naliases = ['8gen3']", "socs.toml:2: '8gen3' would name both SM8550 and SM8650"},
           {"[SM8550]\naliases = ['Snapdragon']", "socs.toml:1: the alias 'Snapdragon' of SM8550 names no chip"},
           {"[SM8650]\n[sm8650]", "socs.toml:2: SM8650 has a section already"},
           {"['../x']", "socs.toml:1: '../x' is no part number"},
           {"id = 4", "socs.toml:1: 'id' is not in a SoC's section"},
           {"[SM8650]\nid 57", "socs.toml:2: "},
       }) {
    EXPECT_THAT(LoadText(text), FailsWith(kInvalid, error)) << text;
  }
}

TEST(OperatorsFile, CountsAWindowsLineEndOnce) {
  EXPECT_THAT(LoadText("[SM8650]\r\n\r\nvtcm = 4\r\n"), FailsWith(kInvalid, "socs.toml:3: "));
}

TEST(OperatorsFile, IsRefusedIfMissingOrHuge) {
  EXPECT_THAT(SocCatalogue::Load("no/such.toml"), FailsWith(absl::StatusCode::kInvalidArgument, "no/such.toml"));
  EXPECT_THAT(LoadText(std::string(1 << 20, '#')), FailsWith(absl::StatusCode::kInvalidArgument, "socs.toml"));
}

}  // namespace
}  // namespace hexforge
