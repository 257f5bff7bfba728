// Every piece of advice, for a grid of jobs. The server itself says what it would refuse.
#include "server/jobs/advice.h"

#include <re2/re2.h>

#include <set>

#include "absl/strings/match.h"
#include "common/qnn/diagnosis/rule_book.h"
#include "common/text/json.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/jobs/compile/options.h"
#include "tests/server/service.h"

namespace hexforge {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kPrecisions[] = {"fp16", "8a8w", "16a8w", "16a16w", "16a4w", "16a4w_block"};

std::vector<v1::Diagnosis> EveryGeneralDiagnosis() {
  const RuleBook& book = RuleBook::BuiltIn();
  std::vector<v1::Diagnosis> all;
  for (const Rule& rule : book.rules) all.push_back(MakeDiagnosis(rule.cause, "", rule.fix.General()));
  for (const auto& [name, advice] : book.advice) all.push_back(MakeDiagnosis(Cause::kUnknown, "", advice.General()));
  for (const auto& [cause, advice] : book.further) all.push_back(MakeDiagnosis(FindCause(cause).value(), "", "Own."));
  return all;
}

// The job as one who follows that word of advice would ask for it. False for a flag that is none of a compile's.
bool Follow(const std::string& flag, const std::string& value, const std::string& fix, v1::CompileSpec& spec) {
  v1::CompileOptions& options = *spec.mutable_options();
  if (flag == "--precision") {
    options.set_precision(value);
    for (v1::Graph& graph : *spec.mutable_graphs()) {
      if (absl::StrContains(fix, value + " --calibration")) graph.mutable_calibration();
    }
  } else if (flag == "--layer-precision") {
    v1::LayerPrecision& rule = *options.add_layer_precisions();
    rule.set_name("layer");
    rule.set_precision(value.substr(value.find('=') + 1));
    EXPECT_NE(rule.precision(), options.precision());
  } else if (flag == "--debug-accuracy") {
    spec.mutable_validation()->set_debug_accuracy(true);
  } else if (flag == "--no-htp-weight-sharing") {
    EXPECT_GT(spec.graphs_size(), 1);
    options.mutable_htp()->set_weight_sharing(false);
  } else if (flag == "--htp-vtcm-mb") {
    if (options.has_htp()) options.mutable_htp()->clear_vtcm_mb();
  } else if (flag == "--no-validate") {
    EXPECT_FALSE(spec.has_tune());
    spec.set_no_validate(true);
  } else {
    return false;
  }
  return true;
}

class AdviceTest : public ServiceTest {
 protected:
  void SetUp() override {
    ServiceTest::SetUp();
    v1::Compiler& compiler = *toolchain_.add_compilers();
    compiler.set_format(v1::MODEL_FORMAT_PT2);
    for (const v1::Backend backend : {v1::BACKEND_HTP, v1::BACKEND_GPU, v1::BACKEND_LPAI})
      compiler.add_backends(backend);
    for (const char* precision : kPrecisions) compiler.add_precisions(precision);
    for (const char* option :
         {"layer_precisions", "several_graphs", "several_socs", "vtcm_mb", "weight_sharing", "online_prepare"}) {
      compiler.add_options(option);
    }
  }

  static records::Job Make(const std::string& soc, const std::string& precision, const std::string& more) {
    records::Job job;
    v1::CompileSpec& spec = *job.mutable_view()->mutable_compile();
    EXPECT_OK(FromJson(more, spec));
    spec.add_socs(soc);
    spec.add_graphs()->set_name("forward");
    const bool quantized = precision == kPrequantized;
    if (!quantized) spec.mutable_options()->set_precision(precision);
    for (v1::Graph& graph : *spec.mutable_graphs()) {
      if (!quantized && precision != kFp16) graph.mutable_calibration();
      v1::ModelInfo& model = *job.add_graphs()->mutable_model();
      model.set_format(v1::MODEL_FORMAT_PT2);
      model.set_quantized(quantized);
    }
    job.mutable_view()->add_targets()->set_soc(soc);
    return job;
  }

  // Unset if it is refused.
  std::optional<v1::CompileOptions> Settle(const records::Job& job) const {
    const v1::CompileSpec& spec = job.view().compile();
    std::vector<v1::Soc> socs;
    for (const std::string& soc : spec.socs()) socs.push_back(SocCatalogue::BuiltIn().Find(soc).value());
    const SettledOptions common = SettleForToolchain(job, spec.options(), toolchain_);
    const SettledOptions own = SettleForSocs(common.options, socs);
    return common.problems.empty() && own.problems.empty() ? std::optional(own.options) : std::nullopt;
  }

  static std::string FixFor(records::Job job, const v1::Diagnosis& general) {
    v1::Diagnosis& diagnosis = *job.mutable_view()->mutable_targets(0)->mutable_diagnosis() = general;
    TailorAdvice(SocCatalogue::BuiltIn(), job);
    const std::string once = diagnosis.fix();
    TailorAdvice(SocCatalogue::BuiltIn(), job);
    EXPECT_EQ(diagnosis.fix(), once);
    return once;
  }

  void CheckFix(const records::Job& job, const std::string& fix) {
    SCOPED_TRACE(fix);
    const v1::CompileSpec& spec = job.view().compile();
    const bool quantized = job.graphs(0).model().quantized();
    EXPECT_FALSE(fix.empty() || fix.starts_with("Or "));
    if (absl::StrContains(fix, "--precision auto")) {
      EXPECT_FALSE(quantized || spec.has_tune() || spec.one_binary() || spec.no_validate());
    }
    // No model of the grid has a dynamic input, or is a language model.
    for (const char* flag : {"--shape", "--context-len", "--require-npu"}) EXPECT_THAT(fix, Not(HasSubstr(flag)));
    static const LazyRE2 kFlag = {R"((--[a-z-]+) ?([\w=]*))"};
    re2::StringPiece rest = fix;
    for (std::string flag, value; RE2::FindAndConsume(&rest, *kFlag, &flag, &value);) {
      // A search settles each precision that it tries.
      if (value == kAuto) continue;
      records::Job next = job;
      v1::CompileSpec& followed = *next.mutable_view()->mutable_compile();
      // That one is told to bring the float model.
      if ((quantized && flag == "--precision" && value.empty()) || !Follow(flag, value, fix, followed)) continue;
      followed_.insert(flag);
      const std::optional<v1::CompileOptions> settled = Settle(next);
      ASSERT_TRUE(settled) << flag;
      EXPECT_FALSE(google::protobuf::util::MessageDifferencer::Equivalent(followed.options(), spec.options()) &&
                   followed.no_validate() == spec.no_validate() &&
                   followed.validation().debug_accuracy() == spec.validation().debug_accuracy() &&
                   flag != "--no-htp-weight-sharing")
          << flag;
      if (flag == "--precision" || flag == "--no-htp-weight-sharing") {
        EXPECT_NE(settled->SerializeAsString(), Settle(job)->SerializeAsString()) << flag;
      }
    }
  }

  v1::Toolchain toolchain_;
  std::set<std::string> followed_;
};

TEST_F(AdviceTest, NoneNamesASettingThatIsInUseOrWouldBeRefused) {
  const std::vector<v1::Diagnosis> diagnoses = EveryGeneralDiagnosis();
  std::vector<std::string> precisions(std::begin(kPrecisions), std::end(kPrecisions));
  precisions.emplace_back(kPrequantized);
  for (const char* soc : {"SM8350", "SM8450", "SM8635", "SM8850"}) {
    for (const std::string& precision : precisions) {
      for (const char* more : {
               "{}",
               R"({"noValidate": true})",
               R"({"validation": {"minSqnrDb": 30}})",
               R"({"validation": {"minSqnrDb": 30, "debugAccuracy": true}})",
               R"({"validation": {"minSqnrDb": 30}, "graphs": [{"name": "decode"}]})",
               R"({"validation": {"minSqnrDb": 30}, "options": {"backend": "BACKEND_LPAI"}})",
               R"({"options": {"backend": "BACKEND_GPU"}})",
               R"({"options": {"htp": {"vtcmMb": 1}}})",
               R"({"options": {"layerPrecisions": [{"name": "head", "precision": "16a8w"}]}})",
               R"({"socs": ["SM8350"], "oneBinary": true})",
           }) {
        const records::Job job = Make(soc, precision, more);
        if (!Settle(job)) continue;
        SCOPED_TRACE(absl::StrCat(soc, " ", precision, " ", more));
        std::set<std::string> fixes;
        for (const v1::Diagnosis& diagnosis : diagnoses) fixes.insert(FixFor(job, diagnosis));
        for (const std::string& fix : fixes) CheckFix(job, fix);
        if (HasFailure()) return;
      }
    }
  }
  EXPECT_EQ(followed_.size(), 6);
}

TEST_F(AdviceTest, AJobIsNotToldOfAFaultThatItsSocCannotHave) {
  Announce(worker_);
  const v1::Job job = Submit(Request());
  const v1::Lease lease = Claim(worker_).value();
  ASSERT_OK(Renew(lease, "<E> graph prepare failed 12\n"));
  ASSERT_OK(FailWith(lease, v1::FAULT_MODEL));
  const v1::Diagnosis diagnosis = Get(job).targets(0).diagnosis();
  EXPECT_EQ(diagnosis.cause(), "graph_finalize_failed");
  EXPECT_THAT(diagnosis.fix(), HasSubstr("--precision 16a8w --calibration FILE.npz"));
  EXPECT_THAT(diagnosis.fix(), Not(HasSubstr("fp16")));
}

TEST_F(AdviceTest, AnOnnxModelIsNotOfferedAnExampleToCalibrateOn) {
  Announce(worker_);
  v1::Job job = Request();
  job.mutable_compile()->mutable_options()->set_precision("8a8w");
  EXPECT_THAT(Submit(job).problems(0).fix(), testing::AllOf(HasSubstr("random"), Not(HasSubstr("example"))));
}

}  // namespace
}  // namespace hexforge
