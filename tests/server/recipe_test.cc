#include "server/jobs/compile/recipe.h"

#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> Rules(const std::string& text) {
  const v1::Recipe recipe = ParseRecipe(text).value();
  std::vector<std::string> rules = {recipe.precision()};
  for (const v1::LayerPrecision& rule : recipe.layer_precisions()) {
    rules.push_back((rule.has_name() ? rule.name() : "op " + rule.operator_()) + "=" + rule.precision());
  }
  for (const v1::Mend& mend : recipe.mends()) rules.push_back(mend.graph() + ":" + mend.node() + "=" + mend.form());
  return rules;
}

std::string Mistake(const std::string& text) { return std::string(ParseRecipe(text).status().message()); }

TEST(RecipeTest, WhatIsWrittenIsReadBackWhateverTheNames) {
  v1::CompileOptions options;
  options.set_precision("16a8w");
  options.add_layer_precisions()->set_name(R"(/a."b"\c # [ü])");
  options.add_layer_precisions()->set_operator_("Conv");
  for (v1::LayerPrecision& rule : *options.mutable_layer_precisions()) rule.set_precision("8a8w");
  google::protobuf::RepeatedPtrField<v1::Mend> mends;
  v1::Mend& mend = *mends.Add();
  mend.set_graph("forward");
  mend.set_node("erf.1");
  mend.set_form("moved_to_cpu");
  EXPECT_THAT(Rules(FormatRecipe(options, mends)),
              ElementsAre("16a8w", R"(/a."b"\c # [ü]=8a8w)", "op Conv=8a8w", "forward:erf.1=moved_to_cpu"));
}

TEST(RecipeTest, ItIsTakenAsPeopleEditAndSaveIt) {
  EXPECT_THAT(Rules("\xEF\xBB\xBFprecision = 'INT8'\r\n[layers]\r\nlayer1.0.conv\u00A0= \"w8a16\" # why\r\n"),
              ElementsAre("8a8w", "layer1.0.conv=16a8w"));
}

TEST(RecipeTest, AMistakeIsNamedWithItsLine) {
  EXPECT_THAT(Mistake("precision = '8a8w'\n[layer]\na = '16a8w'"), HasSubstr("line 2: 'layer' is none of"));
  EXPECT_THAT(Mistake("precision = '8a8w'\n[layers]\na = 16"), HasSubstr("line 3: write a name and a text"));
  EXPECT_THAT(Mistake("precision = '8a8w'\n[layers]\na = 'fp16'\na = 'fp16'"), HasSubstr("line 4"));
  EXPECT_THAT(Mistake("precision = 'auto'"), HasSubstr("needs a named precision"));
  EXPECT_THAT(Mistake(std::string(300'000, ' ')), HasSubstr("256 KiB"));
}

}  // namespace
}  // namespace hexforge
