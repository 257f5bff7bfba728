#include "client/cli/compile_request.h"
#include "client/cli/flag_values.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::ElementsAre;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

TEST(FlagValues, SocsMayBeSpacedAndRepeated) {
  EXPECT_THAT(SplitSocs({" SM8650 , sm8550,", "sm8650", "Snapdragon 8 Gen 1"}),
              ElementsAre("SM8650", "sm8550", "Snapdragon 8 Gen 1"));
}

TEST(FlagValues, ASocListThatTheShellSplitIsJoinedAgain) {
  EXPECT_THAT(JoinSocLists({"--soc", "A,", "B", ",", "C", "m.pt2"}), ElementsAre("--soc", "A,B,C", "m.pt2"));
  EXPECT_THAT(JoinSocLists({"--soc=A,", "m.pt2", "--label", "k=v,", "x"}),
              ElementsAre("--soc=A,", "m.pt2", "--label", "k=v,", "x"));
  EXPECT_THAT(JoinSocLists({"--soc", "A,", "--validate"}), ElementsAre("--soc", "A,", "--validate"));
}

TEST(FlagValues, AShapeIsReadHoweverItIsWritten) {
  for (const char* text : {"in:0=1x3x224", "in:0=1,3,224", "in:0 = [1, 3, 224]", "in:0=(1,3,224,)", "in:0=1×3X224"}) {
    ASSERT_OK_AND_ASSIGN(const v1::InputShape shape, ParseShape(text));
    EXPECT_EQ(shape.name(), "in:0");
    EXPECT_THAT(shape.dims(), ElementsAre(1, 3, 224));
  }
  for (const char* text : {"1x3", "=1", "x=", "x=1x", "x=0x3", "x=-1", "x=1.5", "x=Nx3", "x=99999999999999999999"}) {
    EXPECT_THAT(ParseShape(text), FailsWith(kInvalid, "--shape x=1x3x224x224")) << text;
  }
}

TEST(FlagValues, AGateIsAFiniteNumber) {
  EXPECT_EQ(ParseDecibels("30.5 dB").value(), 30.5);
  for (const char* text : {"", "nan", "inf", "high"}) EXPECT_THAT(ParseDecibels(text), FailsWith(kInvalid, "decibels"));
}

TEST(Flags, AnAgreementIsAPercentageOrAShare) {
  for (const char* text : {"90%", " 90 % ", "90", "0.9"}) EXPECT_DOUBLE_EQ(ParseAgreement(text).value(), 0.9) << text;
  EXPECT_EQ(ParseAgreement("1").value(), 1);
  EXPECT_DOUBLE_EQ(ParseAgreement("1%").value(), 0.01);
  for (const char* text : {"", "nan", "-1", "101"}) EXPECT_THAT(ParseAgreement(text), FailsWith(kInvalid, "95%"));
}

class CompileRequestTest : public testing::Test {
 protected:
  std::string File(const std::string& name, const std::string& bytes) {
    EXPECT_OK(WriteFileAtomically(folder_.path() / name, bytes));
    return folder_.path() / name;
  }

  absl::StatusOr<JobRequest> BuildWith(absl::FunctionRef<void(CompileFlags&)> change) {
    CompileFlags flags = flags_;
    change(flags);
    return BuildCompileRequest(context_, flags);
  }

  Context context_{std::cout, std::cerr};
  TempFolder folder_ = TempFolder::Create().value();
  CompileFlags flags_{.model = File("my model.pt2", "PK model"), .socs = {"SM8650"}};
};

TEST_F(CompileRequestTest, APlainCompileSetsNoOptionAndNamesNoFolder) {
  ASSERT_OK_AND_ASSIGN(const JobRequest request, BuildCompileRequest(context_, flags_));
  const v1::CompileSpec& spec = request.job.compile();
  EXPECT_EQ(spec.options().ByteSizeLong(), 0);
  EXPECT_FALSE(spec.has_validation());
  EXPECT_FALSE(request.job.has_timeout());
  EXPECT_EQ(spec.graphs(0).model().name(), "my model.pt2");
  EXPECT_EQ(spec.graphs(0).model().sha256(), Sha256Hex("PK model"));
}

TEST_F(CompileRequestTest, EachValidationFlagImpliesValidation) {
  EXPECT_EQ(BuildWith([](CompileFlags& f) { f.validation.on = "emulator"; })->job.compile().validation().on(),
            "emulator");
  EXPECT_TRUE(
      BuildWith([](CompileFlags& f) { f.validation.min_sqnr = "0"; })->job.compile().validation().has_min_sqnr_db());
  EXPECT_TRUE(BuildWith([&](CompileFlags& f) { f.inputs = {File("i.npz", "i")}; })->job.compile().has_validation());
}

TEST_F(CompileRequestTest, OnlyAGraphsNameIsAPrefix) {
  flags_.graphs = {"decode=" + File("b=1.pt2", "PK b")};
  flags_.calibration = {File("at 10:30.npz", "a"), "decode:" + File("b.npz", "b")};
  flags_.shapes = {"input:0=2", "decode:x=3"};
  ASSERT_OK_AND_ASSIGN(const JobRequest request, BuildCompileRequest(context_, flags_));
  const auto& graphs = request.job.compile().graphs();
  EXPECT_EQ(graphs[0].calibration().name(), "at 10:30.npz");
  EXPECT_EQ(graphs[0].shapes(0).name(), "input:0");
  EXPECT_EQ(graphs[1].model().name(), "b=1.pt2");
  EXPECT_EQ(graphs[1].calibration().name(), "b.npz");
  EXPECT_EQ(graphs[1].shapes(0).name(), "x");
  EXPECT_EQ(request.files.size(), 4);
}

TEST_F(CompileRequestTest, AWrongFlagIsNamed) {
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.options.backend = "npu"; }),
              FailsWith(kInvalid, "not one of htp, gpu, lpai"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.socs = {" , "}; }), FailsWith(kInvalid, "--soc needs"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.submission.timeout = "soon"; }), FailsWith(kInvalid, "--timeout"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.submission.labels = {"a=1", "a=2"}; }),
              FailsWith(kInvalid, "two values"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.model += ".gone"; }), FailsWith(kInvalid, "No such file"));
  EXPECT_THAT(BuildWith([&](CompileFlags& f) { f.model = folder_.path(); }), FailsWith(kInvalid, "is a folder"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.graphs = {"forward=" + f.model}; }), FailsWith(kInvalid, "two graphs"));
  EXPECT_THAT(BuildWith([](CompileFlags& f) { f.inputs = {f.model, f.model}; }), FailsWith(kInvalid, "given twice"));
}

}  // namespace
}  // namespace hexforge
