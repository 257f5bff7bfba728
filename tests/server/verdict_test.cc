#include "server/jobs/kind/verdict.h"

#include "server/jobs/compile/layers.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

TEST(VerdictTest, AGateOnAgreementJudgesFloatsBesideIntegersButNotBesideAClassifier) {
  v1::ValidationSpec spec;
  spec.set_min_agreement(0.9);
  const auto cause = [&](bool beside_classifier) {
    v1::Target target;
    v1::OutputAccuracy& scores = *target.mutable_validation()->add_outputs();
    scores.set_sqnr_db(40);
    scores.set_top1_agreement(0.5);
    v1::OutputAccuracy& other = *target.mutable_validation()->add_outputs();
    other.set_sqnr_db(40);
    other.set_classifier(beside_classifier);
    beside_classifier ? other.set_top1_agreement(1) : other.set_agreement(1);
    Judge(spec, /*fp16=*/false, target);
    return target.diagnosis().cause();
  };
  EXPECT_EQ(cause(false), "agreement_below_gate");
  EXPECT_EQ(cause(true), "");
}

TEST(VerdictTest, LayersExplainALostPartOnRequest) {
  v1::CompileSpec spec;
  v1::Target target;
  target.mutable_diagnosis()->set_cause("output_part_lost");
  EXPECT_FALSE(LayersMayExplain(spec, target));
  spec.mutable_validation()->set_debug_accuracy(true);
  EXPECT_TRUE(LayersMayExplain(spec, target));
}

}  // namespace
}  // namespace hexforge
