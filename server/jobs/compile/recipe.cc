#include "server/jobs/compile/recipe.h"

#include <toml++/toml.h>

#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/str_replace.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/text/encoding.h"
#include "common/text/printable.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

constexpr size_t kMaxRecipeBytes = 256 << 10;

using Entries = std::vector<std::pair<std::string, std::string>>;

absl::Status ErrorAt(const toml::source_region& where, absl::string_view message) {
  return absl::InvalidArgumentError(Printable(absl::StrCat("line ", where.begin.line, ": ", message)));
}

toml::table& Section(toml::table& parent, const std::string& name) {
  return *parent.emplace<toml::table>(name).first->second.as_table();
}

absl::StatusOr<Entries> ReadSection(const std::string& title, const toml::node& section) {
  if (!section.is_table()) return ErrorAt(section.source(), absl::StrCat(title, " is a section: [", title, "]"));
  Entries entries;
  for (const auto& [key, node] : *section.as_table()) {
    const std::string name(key.str());
    // Without its quotes, a module's path reads as sections within sections.
    if (node.is_table()) {
      HF_ASSIGN_OR_RETURN(const Entries inner, ReadSection(title, node));
      for (const auto& [rest, value] : inner) entries.emplace_back(absl::StrCat(name, ".", rest), value);
    } else if (const auto* text = node.as_string(); text != nullptr && !name.empty() && CheckText("", name).ok()) {
      entries.emplace_back(name, Printable(text->get(), 64));
    } else {
      return ErrorAt(node.source(), R"(write a name and a text in quotes, as in "layer1.0" = "16a8w")");
    }
  }
  absl::c_sort(entries);
  return entries;
}

absl::Status ReadRules(const std::string& title, const toml::node& section, v1::Recipe& recipe) {
  HF_ASSIGN_OR_RETURN(const Entries entries, ReadSection(title, section));
  for (const auto& [name, precision] : entries) {
    v1::LayerPrecision& rule = *recipe.add_layer_precisions();
    title == "layers" ? rule.set_name(name) : rule.set_operator_(name);
    rule.set_precision(CleanPrecision(precision));
  }
  return absl::OkStatus();
}

absl::Status ReadMends(const toml::table& graphs, v1::Recipe& recipe) {
  for (const auto& [key, section] : graphs) {
    const std::string graph(key.str());
    HF_ASSIGN_OR_RETURN(const Entries entries, ReadSection("mends.forward", section));
    for (const auto& [node, form] : entries) {
      v1::Mend& mend = *recipe.add_mends();
      mend.set_node(node);
      mend.set_form(form);
      mend.set_graph(graph);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Recipe> Read(const toml::table& root) {
  v1::Recipe recipe;
  for (const auto& [key, node] : root) {
    const std::string name(key.str());
    if (name == "precision" && node.is_string()) {
      recipe.set_precision(CleanPrecision(node.as_string()->get()));
    } else if (name == "repair" && node.is_boolean()) {
      recipe.set_no_repair(!node.as_boolean()->get());
    } else if (name == "layers" || name == "operators") {
      HF_RETURN_IF_ERROR(ReadRules(name, node, recipe));
    } else if (name == "mends" && node.is_table()) {
      HF_RETURN_IF_ERROR(ReadMends(*node.as_table(), recipe));
    } else {
      return ErrorAt(node.source(), absl::StrCat("'", name, R"(' is none of precision = "...", repair = false, )",
                                                 "[layers], [operators] and [mends.GRAPH]"));
    }
  }
  if (recipe.precision().empty() || recipe.precision() == kAuto) {
    return ErrorAt(root.source(), R"(it needs a named precision, as in precision = "16a8w")");
  }
  return recipe;
}

absl::Status CheckFit(const v1::Recipe& recipe, const v1::CompileSpec& spec) {
  const std::string& asked = spec.options().precision();
  HF_RETURN_IF_ERROR(Require(asked.empty() || asked == recipe.precision(), "its precision is ", recipe.precision(),
                             ", and --precision says ", asked));
  for (const v1::Mend& mend : recipe.mends()) {
    HF_RETURN_IF_ERROR(Require(absl::c_any_of(spec.graphs(), [&](const auto& g) { return g.name() == mend.graph(); }),
                               "it has mends for the graph '", Printable(mend.graph(), 80), "', which the job lacks"));
  }
  return absl::OkStatus();
}

}  // namespace

std::string FormatRecipe(const v1::CompileOptions& options, const google::protobuf::RepeatedPtrField<v1::Mend>& mends) {
  toml::table root{{"precision", options.precision()}};
  if (options.no_repair()) root.insert("repair", false);
  for (const v1::LayerPrecision& rule : options.layer_precisions()) {
    Section(root, rule.has_name() ? "layers" : "operators")
        .insert_or_assign(rule.name() + rule.operator_(), rule.precision());
  }
  for (const v1::Mend& mend : mends) {
    Section(Section(root, "mends"), mend.graph()).insert_or_assign(mend.node(), mend.form());
  }
  std::ostringstream text;
  text << "# With the same model, --calibration and --inputs, `hexforge compile --recipe` gives the same binary.\n"
       << toml::toml_formatter(root, toml::format_flags::allow_unicode_strings) << "\n";
  return text.str();
}

absl::StatusOr<v1::Recipe> ParseRecipe(absl::string_view bytes) {
  HF_RETURN_IF_ERROR(Require(bytes.size() <= kMaxRecipeBytes, "line 1: a recipe has at most 256 KiB"));
  std::string storage;
  // TOML has neither lone carriage returns nor the no-break spaces of text copied from a web page.
  const std::string text = absl::StrReplaceAll(AsUtf8(bytes, storage), {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}});
  try {
    return Read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    return ErrorAt(error.source(), std::string(error.description()));
  }
}

absl::Status TakeRecipe(BlobStore& store, records::Job& job) {
  v1::CompileSpec& spec = *job.mutable_view()->mutable_compile();
  HF_ASSIGN_OR_RETURN(const MappedFile file, store.Map({job.project(), spec.recipe().sha256()}));
  absl::StatusOr<v1::Recipe> recipe = ParseRecipe(file.bytes());
  if (const absl::Status fit = recipe.ok() ? CheckFit(*recipe, spec) : recipe.status(); !fit.ok()) {
    *job.mutable_view()->add_problems() =
        MakeDiagnosis(Cause::kBadRecipe, absl::StrCat(spec.recipe().name(), ": ", fit.message(), "."),
                      "Correct it, or make another with --precision auto.");
    return absl::OkStatus();
  }
  spec.mutable_options()->set_precision(recipe->precision());
  job.set_no_repair(recipe->no_repair());
  *job.mutable_layer_precisions() = recipe->layer_precisions();
  *job.mutable_mends() = recipe->mends();
  return absl::OkStatus();
}

v1::CompileOptions OptionsWithRecipe(const records::Job& job) {
  const v1::CompileOptions& asked = job.view().compile().options();
  v1::CompileOptions options = asked;
  options.set_no_repair(asked.no_repair() || job.no_repair());
  *options.mutable_layer_precisions() = job.layer_precisions();
  // The later rule wins, so the job's own go last.
  for (const v1::LayerPrecision& own : asked.layer_precisions()) {
    const auto same = [&](const v1::LayerPrecision& rule) {
      return rule.SerializeAsString() == own.SerializeAsString();
    };
    if (absl::c_none_of(job.layer_precisions(), same)) *options.add_layer_precisions() = own;
  }
  return options;
}

}  // namespace hexforge
