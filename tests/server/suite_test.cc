#include "server/regression/suite/suite.h"

#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/regression/cell_jobs.h"
#include "server/regression/verdicts/gates.h"
#include "server/regression/verdicts/tally.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kSmallest[] = R"(name: nightly
socs: [SM8650, SM8550]
precisions: [fp16, 8a8w]
gates: {min_sqnr_db: 20}
models:
  - {name: resnet18, path: resnet18.pt2, calibration: images.npz}
)";

ExpandedSuite Expand(const std::string& text) {
  SuiteContext context{SocCatalogue::BuiltIn(), {.default_name = "old"}};
  for (const char* name : {"old", "new"}) {
    v1::Toolchain& toolchain = context.toolchains.list.emplace_back();
    toolchain.set_name(name);
    v1::Compiler& compiler = *toolchain.add_compilers();
    for (const char* precision : {"fp16", "8a8w", "16a8w"}) compiler.add_precisions(precision);
  }
  v1::Suite suite;
  suite.set_text(text);
  suite.set_file_name("s.yaml");
  return ExpandSuite(suite, context);
}

std::string Mistakes(const ExpandedSuite& suite) {
  return absl::StrJoin(suite.mistakes, "\n", [](std::string* text, const auto& each) { *text += each.message(); });
}

std::vector<std::string> Names(const ExpandedSuite& suite) {
  EXPECT_EQ(Mistakes(suite), "");
  std::vector<std::string> names;
  for (const records::Cell& cell : suite.cells) names.push_back(CellName(cell.view()) + "/" + cell.view().toolchain());
  return names;
}

std::string Changed(absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(kSmallest, {{from, to}});
}

TEST(Suite, AGateThatNoModelTakesIsAMistake) {
  EXPECT_EQ(Mistakes(Expand(Changed("min_sqnr_db: 20", "min_token_agreement: 0.9"))),
            "s.yaml:4: the gate min_token_agreement applies to no model of this suite");
}

TEST(Suite, TheSmallestHasACellForEachSocAndPrecision) {
  const ExpandedSuite suite = Expand(kSmallest);
  EXPECT_THAT(Names(suite), ElementsAre("resnet18/SM8650/fp16/old", "resnet18/SM8550/fp16/old",
                                        "resnet18/SM8650/8a8w/old", "resnet18/SM8550/8a8w/old"));
  ASSERT_EQ(suite.paths.size(), 2);
  EXPECT_EQ(suite.paths[1].path(), "images.npz");
  EXPECT_EQ(suite.paths[1].line(), 6);
  EXPECT_EQ(suite.entries[0].job().compile().validation().min_sqnr_db(), 20);
  EXPECT_FALSE(suite.entries[0].job().compile().validation().has_profile());
}

TEST(Suite, AFileAsPeopleSaveItIsTheSameSuite) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string(kSmallest)) utf16 += {c, '\0'};
  const std::string spellings[] = {
      std::string("\xEF\xBB\xBF") + Changed("\n", "\r\n"),
      Changed("\n", "\r"),
      Changed("\n", "  \n\n"),
      utf16,
      absl::StrCat("# caf\xE9\n---\n", kSmallest, "---\n"),
      Changed(" ", "\u00A0"),
      Changed("SM", "sm"),
      Changed("[SM8650, SM8550]", "SM8650, SM8550, sm8650"),
      Changed("[fp16, 8a8w]", "[FP16, int8]"),
      Changed("gates: {min_sqnr_db: 20}", "Gates:\n  Min-SQNR-dB: 20 dB"),
      Changed("- {name: resnet18, path", "{path"),
      Changed("models:\n  - {", "x-shared: &shared {name: other}\nmodels:\n  - {<<: *shared, "),
      R"({"socs": ["SM8650", "SM8550"], "precisions": ["fp16", "8a8w"], "gates": {"min_sqnr_db": 20},
          "models": [{"path": "models\\resnet18.pt2", "calibration": "images.npz"}]})"};
  for (const std::string& text : spellings) {
    const ExpandedSuite suite = Expand(text);
    ASSERT_EQ(Names(suite), Names(Expand(kSmallest))) << text;
    EXPECT_EQ(suite.entries[0].gates().at("sqnr_db"), 20) << text;
  }
}

TEST(Suite, AMistakeHasItsLineAndASuggestion) {
  const std::pair<std::string, std::string> cases[] = {
      {Changed("socs", "soc"), "s.yaml:2: unknown key 'soc'; did you mean 'socs'?"},
      {Changed("SM8550", "SM8560"), "s.yaml:2: "},
      {Changed("8a8w", "8a8"), "s.yaml:3: unknown precision '8a8'; did you mean '8a8w'?"},
      {Changed("min_sqnr_db", "min_sqnr"), "s.yaml:4: unknown key 'min_sqnr'; did you mean 'min_sqnr_db'?"},
      {Changed("db: 20", "db:20"), "s.yaml:4: 'min_sqnr_db:20' needs a space after its colon"},
      {Changed("20", "high"), "s.yaml:4: min_sqnr_db takes a number from -200 to 200, not 'high'"},
      {Changed("20", "nan"), "s.yaml:4: min_sqnr_db takes a number"},
      {Changed("min_sqnr_db", "max_size"), "s.yaml:4: max_size takes a size with its unit"},
      {Changed("SM8550]", "SM8550"), "s.yaml:2: a '[' or '{' on this line is not closed"},
      {Changed("  - {", "\t- {"), "s.yaml:6: this line is indented with a tab"},
      {Changed("[SM8650, SM8550]", "[]"), "s.yaml:2: socs needs from 1"},
      {Changed("socs: [SM8650, SM8550]", ""), "s.yaml:6: this model has no SoC"},
      {Changed("path: resnet18.pt2, ", ""), "s.yaml:6: this model has no path"},
      {Changed("calibration: images.npz", "shapes: {x: 1x0}"), "s.yaml:6: a shape is whole numbers above 0"},
      {Changed("calibration: images.npz", "gates: {min_token_agreement: 1}"),
       "s.yaml:6: min_token_agreement is a gate"},
      {absl::StrCat(kSmallest, "  - ResNet18.onnx"), "s.yaml:7: the model on line 6 is named 'ResNet18' too"},
      {absl::StrCat(kSmallest, "socs: SM8750"), "s.yaml:7: 'socs' is on line 2 too"},
      {absl::StrCat(kSmallest, "toolchains: nwe"), "s.yaml:7: unknown toolchain 'nwe'; did you mean 'new'?"},
      {absl::StrCat(kSmallest, "exclude: {model: resnet81}"), "s.yaml:7: unknown model 'resnet81'; did you mean"},
      {absl::StrCat(kSmallest, "exclude: {model: resnet18}"), "s.yaml:7: every cell is excluded"},
      {absl::StrCat(kSmallest, "validate: no"), "s.yaml:6: with `validate: false`, the gate min_sqnr_db can never"},
      {absl::StrCat(kSmallest, "options: {htp: {vtcm: 4}}"), "s.yaml:7: unknown key 'vtcm'; did you mean 'vtcm_mb'?"},
      {absl::StrCat(kSmallest, "options: {htp: {optimization_level: 7}}"), "s.yaml:6: the optimization level goes"},
      {absl::StrCat(kSmallest, "---\nname: second"), "s.yaml:8: a second document"},
      {"", "s.yaml:1: the suite has no models"},
      {std::string("PK\3\4\0\0\1\2\3\4\5\6\7", 13), "s.yaml:1: this is not a text file"}};
  for (const auto& [text, message] : cases) {
    const ExpandedSuite suite = Expand(text);
    EXPECT_THAT(Mistakes(suite), testing::StartsWith(message)) << text;
    EXPECT_EQ(suite.mistakes.size(), 1) << Mistakes(suite);
  }
}

TEST(Suite, AllMistakesComeAtOnceInTheOrderOfTheirLines) {
  const ExpandedSuite suite = Expand(absl::StrReplaceAll(kSmallest, {{"calibration", "calib"}, {"fp16", "fp61"}}));
  ASSERT_EQ(suite.mistakes.size(), 2);
  EXPECT_EQ(suite.mistakes[0].line(), 3);
  EXPECT_EQ(suite.mistakes[1].line(), 6);
}

TEST(Suite, ModelsOverrideTheSuiteAndExcludesRemoveCells) {
  const ExpandedSuite suite = Expand(R"(
socs: [SM8650, SM8550]
toolchains: [default, new]
gates: {min_sqnr_db: 20, max_size: 2MB}
options: {htp: {vtcm_mb: 4}}
exclude:
  - {soc: sm8550, toolchain: new}
  - {model: B, toolchain: old}
models:
  - a.onnx
  - path: b.onnx
    precisions: 16a8w
    gates: {max_size: none, max_latency_ms: 3ms}
    shapes: {x: [1, 3], y: 2x4}
    options: {htp: {performance_mode: balanced}, layer_precisions: {name: head, precision: 8a8w}}
)");
  EXPECT_THAT(Names(suite), ElementsAre("a/SM8650/default/old", "a/SM8550/default/old", "a/SM8650/default/new",
                                        "b/SM8650/16a8w/new"));
  EXPECT_EQ(suite.entries[0].gates().at("size_bytes"), 2 << 20);
  EXPECT_FALSE(suite.entries[1].gates().contains("size_bytes"));
  const v1::CompileSpec& second = suite.entries[1].job().compile();
  EXPECT_EQ(second.validation().min_sqnr_db(), 20);
  EXPECT_EQ(second.validation().profile().rounds(), 10);
  EXPECT_EQ(second.options().htp().vtcm_mb(), 4);
  EXPECT_EQ(second.options().htp().performance_mode(), v1::HTP_PERFORMANCE_MODE_BALANCED);
  EXPECT_EQ(second.options().layer_precisions(0).name(), "head");
  EXPECT_THAT(second.graphs(0).shapes(1).dims(), ElementsAre(2, 4));
}

TEST(Suite, ALanguageModelCanWaiveItsGateOrItsCheck) {
  const ExpandedSuite suite = Expand(R"(
socs: SM8650
models:
  - {path: any/, llm: true, gates: {min_token_agreement: 0}}
  - {path: unchecked/, llm: true, validate: false}
)");
  ASSERT_EQ(suite.entries.size(), 2);
  EXPECT_TRUE(suite.entries[0].job().llm().generation().any_agreement());
  EXPECT_TRUE(suite.entries[1].job().llm().no_validate());
  EXPECT_FALSE(suite.entries[1].job().llm().has_generation());
}

TEST(Suite, ALanguageModelIsGatedOnAgreementAndSpeed) {
  ExpandedSuite suite = Expand(R"(
socs: SM8650
precisions: fp16
calibration: images.npz
gates: {min_token_agreement: 0.8, min_tokens_per_second: 30}
models: {path: models/tiny.v2/, llm: {mode: KV, prompt: Hello}}
)");
  ASSERT_THAT(Names(suite), ElementsAre("tiny.v2/SM8650/default/old"));
  ASSERT_EQ(suite.paths.size(), 1);
  EXPECT_EQ(suite.paths[0].kind(), v1::PATH_KIND_LANGUAGE_MODEL);
  const records::Entry& entry = suite.entries[0];
  EXPECT_EQ(entry.job().llm().mode(), v1::LLM_MODE_KV);
  EXPECT_EQ(entry.job().llm().generation().min_agreement(), 0.8);
  EXPECT_TRUE(entry.job().llm().generation().farm_optional());
  const auto outcome = [&](double agreement, double speed, bool emulated) {
    v1::Job job;
    job.set_state(v1::STATE_SUCCEEDED);
    v1::Generation& generation = *job.add_targets()->mutable_generation();
    generation.set_compared_tokens(8);
    generation.set_agreement(agreement);
    generation.set_tokens_per_second(speed);
    generation.set_emulated(emulated);
    records::Cell cell;
    TakeResult(entry, job, cell);
    return cell.view().outcome();
  };
  EXPECT_EQ(outcome(0.9, 40, false), v1::OUTCOME_PASSED);
  EXPECT_EQ(outcome(0.7, 40, false), v1::OUTCOME_FAILED);
  EXPECT_EQ(outcome(0.9, 20, false), v1::OUTCOME_FAILED);
  EXPECT_EQ(outcome(0.9, 40, true), v1::OUTCOME_UNMEASURED);
}

TEST(Suite, WhatIsPastALimitIsRefused) {
  std::string laughs = "x-0: &a0 [a, a, a, a, a, a, a, a]\n";
  for (int i = 1; i < 12; ++i) {
    absl::StrAppend(&laughs, "x-", i, ": &a", i, " [", absl::StrJoin(std::vector(8, absl::StrCat("*a", i - 1)), ", "),
                    "]\n");
  }
  EXPECT_THAT(Mistakes(Expand(laughs)), HasSubstr("aliases unfold to too much"));
  EXPECT_THAT(Mistakes(Expand("models: &self [*self]")), HasSubstr("inside its own anchor"));
  EXPECT_THAT(Mistakes(Expand(std::string(10'000, '['))), HasSubstr("s.yaml:1: "));
  EXPECT_THAT(Mistakes(Expand(std::string(3 << 20, '#'))), HasSubstr("at most 2 MiB"));
  std::string many =
      "socs: [SM8450, SM8550, SM8650, SM8750, SXR2230P]\nprecisions: [fp16, 8a8w, 16a8w]\n"
      "toolchains: [old, new]\nmodels:\n";
  for (int i = 0; i < 2000; ++i) absl::StrAppend(&many, "  - m", i, ".onnx\n");
  EXPECT_THAT(Mistakes(Expand(many)), HasSubstr("s.yaml:1671: with this model the suite passes its limit of 50000"));
}

TEST(Suite, ADamagedFileGivesCellsOrMistakes) {
  constexpr absl::string_view kMarks = "[]{}:,-&*!|>'\"#%@?\n\t \xFF";
  std::mt19937 random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = kSmallest;
    for (int i = 0; i <= trial % 3; ++i) text[random() % text.size()] = kMarks[random() % kMarks.size()];
    const ExpandedSuite suite = Expand(text);
    ASSERT_TRUE(!suite.mistakes.empty() || !suite.cells.empty()) << text;
    for (const v1::SuiteMistake& mistake : suite.mistakes) ASSERT_GE(mistake.line(), 1) << text;
  }
}

TEST(Suite, ALanguageModelNeedsATextOfItsOwn) {
  const auto mistakes = [](const std::string& shared, const std::string& own) {
    return Mistakes(Expand("socs: SM8650\n" + shared + "\nmodels:\n- {path: tiny, llm: true" + own + "}"));
  };
  EXPECT_THAT(mistakes("inputs: a.txt", ""), HasSubstr("s.yaml:4: a language model does not take the suite's inputs"));
  EXPECT_EQ(mistakes("inputs: a.txt", ", inputs: none"), "");
  EXPECT_EQ(mistakes("inputs: a.npz", ""), "");
  const std::string gate = "gates: {max_perplexity_increase: 10}";
  EXPECT_THAT(mistakes(gate, ""), HasSubstr("s.yaml:4: the gate max_perplexity_increase needs a text"));
  EXPECT_EQ(mistakes(gate, ", inputs: a.txt"), "");
}

TEST(Suite, APathSaysWhatAFolderWouldStandFor) {
  const ExpandedSuite suite = Expand("{socs: SM8650, inputs: i, tokenizer: t, models: {path: m.pt2, recipe: r}}");
  std::vector<v1::FolderKind> kinds;
  for (const v1::SuitePath& path : suite.paths) kinds.push_back(path.if_folder());
  EXPECT_THAT(kinds, ElementsAre(v1::FOLDER_KIND_UNSPECIFIED, v1::FOLDER_KIND_PICTURES, v1::FOLDER_KIND_TOKENIZER,
                                 v1::FOLDER_KIND_UNSPECIFIED));
}

TEST(Suite, TheRunThatConfirmsASlowdownReadsTheSamplesAsTheCellDid) {
  ExpandedSuite suite = Expand("{socs: SM8650, inputs: i, tokenizer: t, pictures: {resize: 9}, models: m.pt2}");
  records::Cell& cell = suite.cells.at(0);
  cell.set_outcome_of_job(v1::OUTCOME_PASSED);
  *cell.mutable_view()->mutable_binary() = *cell.mutable_before()->mutable_binary() =
      suite.entries[0].job().compile().graphs(0).model();
  const v1::Graph graph = NextJob({}, suite.entries[0], cell, SocCatalogue::BuiltIn()).value().run().graph();
  EXPECT_EQ(graph.pictures().resize(), 9);
  EXPECT_TRUE(graph.has_tokenizer());
}

}  // namespace
}  // namespace hexforge
