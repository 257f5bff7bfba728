#include "server/regression/suite/suite.h"

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text/printable.h"
#include "server/jobs/request.h"
#include "server/regression/suite/entry.h"
#include "server/regression/verdicts/metrics.h"

namespace hexforge {
namespace {

constexpr size_t kMostTextBytes = 2 << 20;
constexpr size_t kMostExcludes = 1000;
constexpr size_t kMostEntryBytes = 64 << 20;

// An empty list matches anything.
struct Exclusion {
  bool Covers(const v1::Cell& cell) const {
    const auto has = [](const std::vector<std::string>& names, const std::string& name) {
      return names.empty() || absl::c_linear_search(names, name);
    };
    return has(socs, cell.soc()) && has(precisions, cell.precision()) && has(toolchains, cell.toolchain());
  }

  // By name in lower case: its line.
  std::map<std::string, int> models;
  std::vector<std::string> socs;
  std::vector<std::string> precisions;
  std::vector<std::string> toolchains;
};

// "models/net.pt2" and "models/net/" are "net".
std::string NameOf(const std::string& path, bool is_folder) {
  std::filesystem::path plain = std::filesystem::path(absl::StrReplaceAll(path, {{"\\", "/"}})).lexically_normal();
  if (!plain.has_filename()) plain = plain.parent_path();
  const std::string name = Printable((is_folder ? plain.filename() : plain.stem()).string(), 190);
  return name.empty() ? "unnamed" : name;
}

class Expander {
 public:
  Expander(const v1::Suite& source, const SuiteContext& context, const std::vector<std::string>& toolchains)
      : source_(source),
        context_(context),
        toolchains_(toolchains),
        settings_(values_, context),
        paths_(values_, source.paths()) {}

  ExpandedSuite Expand() && {
    const std::variant<Yaml, YamlError> parsed = source_.text().size() > kMostTextBytes
                                                     ? YamlError{1, "a suite takes at most 2 MiB"}
                                                     : ParseYaml(source_.text());
    if (const auto* error = std::get_if<YamlError>(&parsed)) {
      values_.Complain(error->line, error->text);
    } else {
      Read(std::get<Yaml>(parsed));
    }
    const std::string file = source_.file_name().empty() ? "suite" : Printable(source_.file_name(), 300);
    for (const auto& [line, text] : values_.mistakes()) {
      v1::SuiteMistake& mistake = suite_.mistakes.emplace_back();
      mistake.set_line(line);
      mistake.set_message(absl::StrCat(file, ":", line, ": ", text));
    }
    suite_.paths = paths_.used();
    return std::move(suite_);
  }

 private:
  void Read(const Yaml& root) {
    const Fields fields =
        values_.Map({"a suite", root.line, &root}, SettingsReader::Keys({"name", "models", "exclude"}));
    // A key that is missing may be one that is misspelled.
    const bool keys_known = values_.mistakes().empty();
    suite_.name = fields.contains("name") ? values_.Text(fields.at("name")).value_or("")
                                          : NameOf(source_.file_name(), /*is_folder=*/false);
    Settings shared;
    settings_.Read(fields, shared);
    if (const Field* exclude = Find(fields, "exclude")) ReadExclusions(*exclude);
    const Field* models = Find(fields, "models");
    if (models == nullptr || ValueReader::Items(*models).empty()) {
      if (keys_known) {
        values_.Complain(models == nullptr ? 1 : models->line,
                         "the suite has no models; add `models: [{name: net, path: net.pt2}]`");
      }
      return;
    }
    for (const Field& model : ValueReader::Items(*models)) {
      if (!values_.has_enough() && !too_large_) ReadModel(model, shared, keys_known && !fields.contains("socs"));
    }
    if (!too_large_) CheckExcludedModels();
    if (suite_.cells.empty() && values_.mistakes().empty()) {
      values_.Complain(fields.at("exclude").line, "every cell is excluded");
    }
    if (values_.mistakes().empty() && fields.contains("gates")) CheckGatesAreUsed(shared, fields.at("gates").line);
  }

  // A gate that no model takes would pass without having been measured.
  void CheckGatesAreUsed(const Settings& shared, int line) {
    for (const auto& gate : shared.gates) {
      const auto takes = [&](const records::Entry& entry) { return entry.gates().contains(gate.first); };
      if (absl::c_none_of(suite_.entries, takes)) {
        values_.Complain(line,
                         absl::StrCat("the gate ", MetricNamed(gate.first).gate, " applies to no model of this suite"));
      }
    }
  }

  void ReadExclusions(const Field& exclude) {
    for (const Field& item : ValueReader::Items(exclude)) {
      if (exclusions_.size() == kMostExcludes) {
        return values_.Complain(item.line, absl::StrCat("a suite takes at most ", kMostExcludes, " excludes"));
      }
      Exclusion& exclusion = exclusions_.emplace_back();
      const Fields fields =
          values_.Map(item, {"model", "soc", "precision", "toolchain", "models", "socs", "precisions", "toolchains"});
      for (const auto& [key, field] : fields) {
        if (fields.contains(key + "s")) values_.Complain(field.line, absl::StrCat("keep ", key, " or ", key, "s"));
        if (key.starts_with("soc")) exclusion.socs = settings_.Socs(field);
        if (key.starts_with("precision")) exclusion.precisions = settings_.Precisions(field);
        if (key.starts_with("toolchain")) exclusion.toolchains = WithDefault(settings_.Toolchains(field));
        if (!key.starts_with("model")) continue;
        for (const auto& [line, name] : values_.Words(field)) exclusion.models[absl::AsciiStrToLower(name)] = line;
      }
    }
  }

  void CheckExcludedModels() {
    std::vector<std::string> names;
    for (const auto& [name, line] : model_lines_) names.push_back(name);
    for (const Exclusion& exclusion : exclusions_) {
      for (const auto& [name, line] : exclusion.models) {
        if (!model_lines_.contains(name)) values_.ComplainOfUnknown(line, "model", name, names);
      }
    }
  }

  std::vector<std::string> WithDefault(const std::vector<std::string>& toolchains) const {
    std::vector<std::string> names;
    for (const std::string& given : toolchains) {
      const std::string& name = given.empty() ? context_.toolchains.default_name : given;
      if (!absl::c_linear_search(names, name)) names.push_back(name);
    }
    return names;
  }

  void ReadModel(const Field& item, Settings settings, bool needs_own_socs) {
    const size_t earlier_mistakes = values_.mistakes().size();
    Fields model =
        item.value->kind == Yaml::Kind::kScalar
            ? Fields{{"path", {"path", item.line, item.value}}}
            : values_.Map(item, SettingsReader::Keys({"name", "path", "shapes", "llm", "recipe", "encodings"}));
    const bool keys_known = values_.mistakes().size() == earlier_mistakes;
    if (const Field* llm = Find(model, "llm"); llm != nullptr && llm->value->kind == Yaml::Kind::kScalar) {
      if (!values_.Switch(*llm).value_or(true)) model.erase("llm");
    }
    if (model.contains("llm")) {
      settings.precisions = {kDefaultPrecision};
      settings.calibration.reset();
    }
    settings_.Read(model, settings);
    const std::string name = ReadName(item, model);
    if (!model.contains("path")) {
      if (keys_known) values_.Complain(item.line, "this model has no path; add `path: FILE`");
      return;
    }
    if (needs_own_socs && keys_known && !model.contains("socs")) {
      values_.Complain(item.line, "this model has no SoC; add `socs: [SM8650]` to it or to the suite");
    }
    records::Entry entry = ReadEntry(values_, paths_, model, settings);
    entry_bytes_ += entry.ByteSizeLong();
    settings.toolchains = WithDefault(toolchains_.empty() ? settings.toolchains : toolchains_);
    combinations_ += settings.socs.size() * settings.precisions.size() * settings.toolchains.size();
    too_large_ = combinations_ > kMostCells || entry_bytes_ > kMostEntryBytes;
    if (too_large_) {
      return values_.Complain(item.line, absl::StrCat("with this model the suite passes its limit of ", kMostCells,
                                                      " cells before excludes, or 64 MiB of jobs; split it"));
    }
    const size_t first_cell = suite_.cells.size();
    AddCells(name, settings);
    // A language model's job cannot be checked without the names of its files.
    const bool checkable = !entry.job().has_llm() || !source_.paths().empty();
    if (checkable && suite_.cells.size() > first_cell && values_.mistakes().size() == earlier_mistakes) {
      const absl::Status sound = CleanRequest(CellJob(entry, suite_.cells.back().view()), context_.socs, "").status();
      if (!sound.ok()) values_.Complain(item.line, std::string(sound.message()));
    }
    suite_.entries.push_back(std::move(entry));
  }

  std::string ReadName(const Field& item, const Fields& model) {
    if (!model.contains("name") && !model.contains("path")) return "";
    std::string name = model.contains("name") ? values_.Text(model.at("name")).value_or("")
                                              : NameOf(model.at("path").value->text, model.contains("llm"));
    const auto [earlier, is_new] = model_lines_.emplace(absl::AsciiStrToLower(name), item.line);
    if (!is_new && !name.empty()) {
      values_.Complain(item.line, absl::StrCat("the model on line ", earlier->second, " is named '", name,
                                               "' too; give each its own `name`"));
    }
    return name;
  }

  void AddCells(const std::string& model, const Settings& settings) {
    const std::string lower = absl::AsciiStrToLower(model);
    std::vector<const Exclusion*> exclusions;
    for (const Exclusion& exclusion : exclusions_) {
      if (exclusion.models.empty() || exclusion.models.contains(lower)) exclusions.push_back(&exclusion);
    }
    records::Cell cell;
    cell.set_entry(static_cast<int>(suite_.entries.size()));
    v1::Cell& view = *cell.mutable_view();
    view.set_model(model);
    for (const std::string& precision : settings.precisions) {
      view.set_precision(precision);
      for (const std::string& toolchain : settings.toolchains) {
        view.set_toolchain(toolchain);
        for (const std::string& soc : settings.socs) {
          view.set_soc(soc);
          view.set_index(static_cast<int>(suite_.cells.size()));
          if (absl::c_none_of(exclusions, [&](const Exclusion* each) { return each->Covers(view); })) {
            suite_.cells.push_back(cell);
          }
        }
      }
    }
  }

  const v1::Suite& source_;
  const SuiteContext& context_;
  const std::vector<std::string>& toolchains_;
  ValueReader values_;
  SettingsReader settings_;
  SuitePaths paths_;
  std::vector<Exclusion> exclusions_;
  // By name in lower case.
  std::map<std::string, int> model_lines_;
  size_t combinations_ = 0;
  size_t entry_bytes_ = 0;
  bool too_large_ = false;
  ExpandedSuite suite_;
};

}  // namespace

ExpandedSuite ExpandSuite(const v1::Suite& suite, const SuiteContext& context,
                          const std::vector<std::string>& toolchains) {
  return Expander(suite, context, toolchains).Expand();
}

}  // namespace hexforge
