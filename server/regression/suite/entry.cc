#include "server/regression/suite/entry.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/os/digest.h"
#include "common/qnn/models/input_shape.h"
#include "common/qnn/models/stand_in.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/regression/verdicts/latency.h"
#include "server/regression/verdicts/metrics.h"

namespace hexforge {
namespace {

using Source = Metric::Source;

bool AnyFrom(const std::map<std::string, double>& by_metric, Source source) {
  return absl::c_any_of(by_metric, [&](const auto& item) { return MetricNamed(item.first).source == source; });
}

bool Applies(const Metric& metric, bool llm) {
  return metric.source == Source::kBinary || llm == (metric.source == Source::kGeneration);
}

// A gate that the model itself sets must be one that it can have.
void CheckOwnGates(ValueReader& values, const Fields& model, bool llm) {
  if (!model.contains("gates")) return;
  std::vector<std::string> keys;
  for (const Metric& metric : CellMetrics()) keys.emplace_back(metric.gate);
  const Fields own = values.Map(model.at("gates"), keys);
  for (const Metric& metric : CellMetrics()) {
    if (!own.contains(metric.gate) || Applies(metric, llm)) continue;
    values.Complain(own.at(metric.gate).line,
                    absl::StrCat(metric.gate, llm ? " is no gate for a language model, which has min_token_agreement"
                                                  : " is a gate for a language model; add `llm: true` if this is one"));
  }
}

void AddShape(ValueReader& values, int line, const std::string& name, const std::string& text, v1::Graph& graph) {
  std::optional<v1::InputShape> shape = ParseInputShape(text);
  if (!shape) return values.Complain(line, "a shape is whole numbers above 0, as in x: 1x3x224x224");
  shape->set_name(Printable(name));
  *graph.add_shapes() = *std::move(shape);
}

// A list is one shape's numbers, or several shapes such as [1x32, 1x128].
void ReadShapes(ValueReader& values, const Field& shapes, v1::Graph& graph) {
  for (const auto& [name, field] : values.Map(shapes)) {
    std::vector<std::string> items;
    for (const Field& item : ValueReader::Items(field)) items.push_back(item.value->text);
    const auto is_shape = [](const std::string& item) {
      return ParseDims(item).value_or(std::vector<int64_t>()).size() > 1 || absl::StrContains(item, ':');
    };
    if (items.empty() || !absl::c_all_of(items, is_shape)) items = {absl::StrJoin(items, ",")};
    for (const std::string& item : items) AddShape(values, field.line, name, item, graph);
  }
}

void ReadCompile(ValueReader& values, SuitePaths& paths, const Fields& model, const Settings& settings,
                 v1::CompileSpec& spec) {
  v1::Graph& graph = *spec.add_graphs();
  const auto& files = paths.Use(model.at("path"), v1::PATH_KIND_MODEL);
  *graph.mutable_model() = files[0];
  graph.mutable_external_data()->Add(files.begin() + 1, files.end());
  if (settings.calibration) graph.set_calibration_stand_in(FindStandIn(settings.calibration->value->text));
  if (settings.calibration && graph.calibration_stand_in() == v1::CALIBRATION_STAND_IN_UNSPECIFIED) {
    *graph.mutable_calibration() = paths.Use(*settings.calibration, v1::PATH_KIND_FILE, v1::FOLDER_KIND_PICTURES)[0];
  }
  if (settings.inputs) {
    *graph.mutable_inputs() = paths.Use(*settings.inputs, v1::PATH_KIND_FILE, v1::FOLDER_KIND_PICTURES)[0];
  }
  if (settings.tokenizer) {
    *graph.mutable_tokenizer() = paths.Use(*settings.tokenizer, v1::PATH_KIND_FILE, v1::FOLDER_KIND_TOKENIZER)[0];
  }
  if (settings.pictures.ByteSizeLong() > 0) *graph.mutable_pictures() = settings.pictures;
  if (const Field* file = Find(model, "encodings"))
    *graph.mutable_encodings() = paths.Use(*file, v1::PATH_KIND_FILE)[0];
  if (const Field* file = Find(model, "recipe")) *spec.mutable_recipe() = paths.Use(*file, v1::PATH_KIND_FILE)[0];
  if (const Field* shapes = Find(model, "shapes")) ReadShapes(values, *shapes, graph);
  *spec.mutable_options() = settings.options;
  spec.set_no_estimate(!settings.estimate);
  spec.set_no_validate(!settings.validate);
  if (!settings.validate) return;

  v1::ValidationSpec& validation = *spec.mutable_validation();
  validation.set_farm_optional(true);
  validation.set_on(settings.on);
  if (settings.gates.contains(kSqnr)) validation.set_min_sqnr_db(settings.gates.at(kSqnr));
  if (settings.gates.contains(kAgreement)) validation.set_min_agreement(settings.gates.at(kAgreement));
  if (settings.gates.contains(kCosine)) validation.set_min_cosine(settings.gates.at(kCosine));
  if (settings.gates.contains(kAccuracyDrop)) validation.set_max_accuracy_drop(settings.gates.at(kAccuracyDrop));
  const bool wanted = AnyFrom(settings.gates, Source::kProfile) || AnyFrom(settings.tolerances, Source::kProfile) ||
                      settings.runs > 0 || settings.iterations > 0;
  if (!settings.profile.value_or(wanted)) return;
  validation.mutable_profile()->set_rounds(settings.runs > 0 ? settings.runs : kDefaultRuns);
  validation.mutable_profile()->set_iterations(settings.iterations);
}

void ReadLlmOptions(ValueReader& values, const Field& llm, v1::LlmSpec& spec) {
  for (const auto& [key, field] :
       values.Map(llm, {"mode", "prefill_len", "context_len", "shards", "prompt", "max_new_tokens"})) {
    if (key == "mode") {
      const absl::StatusOr<v1::LlmMode> mode = ParseWord<v1::LlmMode>(key, values.Text(field).value_or(""));
      if (!mode.ok()) values.Complain(field.line, std::string(mode.status().message()));
      spec.set_mode(mode.value_or(v1::LLM_MODE_UNSPECIFIED));
    } else if (key == "prompt") {
      if (values.Text(field, 1000)) spec.mutable_generation()->set_prompt(field.value->text);
    } else {
      const int number = values.Integer(field, 1, 1 << 20).value_or(0);
      if (key == "prefill_len") spec.set_prefill_len(number);
      if (key == "context_len") spec.set_context_len(number);
      if (key == "shards") spec.set_shards(number);
      if (key == "max_new_tokens") spec.mutable_generation()->set_max_new_tokens(number);
    }
  }
}

// For a language model without `inputs` of its own. The suite's arrays are plainly for other models.
void CheckNeedsNoText(ValueReader& values, int line, const Settings& settings) {
  const auto is_arrays = [](const std::string& path) { return path.ends_with(".npz") || path.ends_with(".npy"); };
  if (settings.gates.contains(kPerplexityIncrease)) {
    values.Complain(line,
                    "the gate max_perplexity_increase needs a text; give this model its own `inputs: FILE`, or `gates: "
                    "{max_perplexity_increase: none}`");
  } else if (settings.inputs && !is_arrays(settings.inputs->value->text)) {
    values.Complain(
        line, "a language model does not take the suite's inputs; give it its own `inputs: FILE`, or `inputs: none`");
  }
}

void ReadLlm(ValueReader& values, SuitePaths& paths, const Fields& model, const Settings& settings, v1::LlmSpec& spec) {
  for (const char* key :
       {"shapes", "options", "profile", "runs", "iterations", "pictures", "tokenizer", "recipe", "encodings"}) {
    if (model.contains(key)) values.Complain(model.at(key).line, absl::StrCat("a language model takes no ", key));
  }
  *spec.mutable_files() = paths.Use(model.at("path"), v1::PATH_KIND_LANGUAGE_MODEL);
  if (settings.calibration) *spec.mutable_calibration() = paths.Use(*settings.calibration, v1::PATH_KIND_FILE)[0];
  if (model.contains("inputs") && settings.inputs) {
    *spec.mutable_inputs() = paths.Use(*settings.inputs, v1::PATH_KIND_FILE)[0];
  } else if (settings.validate) {
    CheckNeedsNoText(values, model.at("path").line, settings);
  }
  if (settings.gates.contains(kPerplexityIncrease)) {
    spec.set_max_perplexity_increase(settings.gates.at(kPerplexityIncrease));
  }
  v1::GenerationSpec& generation = *spec.mutable_generation();
  generation.set_on(settings.on);
  generation.set_farm_optional(true);
  if (settings.gates.contains(kTokenAgreement)) {
    generation.set_min_agreement(settings.gates.at(kTokenAgreement));
    generation.set_any_agreement(generation.min_agreement() == 0);
  }
  if (model.at("llm").value->kind != Yaml::Kind::kScalar) ReadLlmOptions(values, model.at("llm"), spec);
  spec.set_no_validate(!settings.validate);
  if (!settings.validate) spec.clear_generation();
}

}  // namespace

SuitePaths::SuitePaths(ValueReader& values, const google::protobuf::RepeatedPtrField<v1::SuitePath>& uploaded)
    : values_(values) {
  for (const v1::SuitePath& path : uploaded) uploaded_[{path.path(), path.kind()}] = &path;
  v1::File& file = *stand_in_.Add();
  file.set_name("file");
  file.set_sha256(Sha256Hex(""));
}

const google::protobuf::RepeatedPtrField<v1::File>& SuitePaths::Use(const Field& field, v1::PathKind kind,
                                                                    v1::FolderKind if_folder) {
  const std::optional<std::string> typed = values_.Text(field, 4096);
  if (!typed) return stand_in_;
  const Key key(absl::StrReplaceAll(*typed, {{"\\", "/"}}), kind);
  const auto [index, is_new] = indexes_.emplace(key, used_.size());
  if (is_new) {
    v1::SuitePath& path = used_.emplace_back();
    path.set_path(key.first);
    path.set_kind(kind);
    path.set_if_folder(if_folder);
    path.set_line(field.line);
    if (uploaded_.contains(key)) *path.mutable_files() = uploaded_[key]->files();
  }
  return used_[index->second].files().empty() ? stand_in_ : uploaded_[key]->files();
}

records::Entry ReadEntry(ValueReader& values, SuitePaths& paths, const Fields& model, const Settings& settings) {
  records::Entry entry;
  const bool llm = model.contains("llm");
  if (llm) {
    ReadLlm(values, paths, model, settings, *entry.mutable_job()->mutable_llm());
  } else {
    ReadCompile(values, paths, model, settings, *entry.mutable_job()->mutable_compile());
  }
  CheckOwnGates(values, model, llm);
  entry.mutable_tolerances()->insert(settings.tolerances.begin(), settings.tolerances.end());
  for (const auto& [name, limit] : settings.gates) {
    const Metric& metric = MetricNamed(name);
    if (!Applies(metric, llm)) continue;
    (*entry.mutable_gates())[name] = limit;
    const bool unprofiled = metric.source == Source::kProfile && settings.profile == false;
    const bool unestimated = metric.source == Source::kEstimate && !settings.estimate;
    if (unprofiled || unestimated || (metric.needs_a_run() && !settings.validate)) {
      values.Complain(model.at("path").line,
                      absl::StrCat("with `",
                                   unprofiled    ? "profile"
                                   : unestimated ? "estimate"
                                                 : "validate",
                                   ": false`, the gate ", metric.gate,
                                   " can never be measured; give this model `gates: {", metric.gate, ": none}`"));
    }
  }
  return entry;
}

v1::Job CellJob(const records::Entry& entry, const v1::Cell& cell) {
  v1::Job job = entry.job();
  job.set_toolchain(cell.toolchain());
  const std::string precision = cell.precision() == kDefaultPrecision ? "" : cell.precision();
  if (job.has_llm()) {
    job.mutable_llm()->add_socs(cell.soc());
    job.mutable_llm()->set_precision(precision);
  } else {
    v1::CompileSpec& spec = *job.mutable_compile();
    spec.add_socs(cell.soc());
    if (precision == kTunedPrecision) spec.mutable_tune()->set_stop_early(true);
    spec.mutable_options()->set_precision(spec.has_tune() ? "" : precision);
  }
  return job;
}

}  // namespace hexforge
