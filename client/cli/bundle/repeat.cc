#include "client/cli/bundle/repeat.h"

#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text/enum_words.h"
#include "common/text/shell.h"
#include "google/protobuf/reflection.h"

namespace hexforge {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Files = google::protobuf::RepeatedPtrField<v1::File>;

class Writer {
 public:
  Writer(const v1::Job& job, const std::string& soc) : job_(job), soc_(soc) {}

  Repeat Write() && {
    repeat_.command = "hexforge";
    if (job_.has_compile()) AddCompile(job_.compile());
    if (job_.has_run()) AddRun(job_.run());
    if (job_.has_llm()) AddLanguageModel(job_.llm());
    Add("--toolchain", job_.toolchain());
    Add("--qnn-version", job_.qnn_version());
    if (job_.has_timeout()) Add("--timeout", absl::StrCat(job_.timeout().seconds(), "s"));
    return std::move(repeat_);
  }

 private:
  void AddWord(const std::string& word) { absl::StrAppend(&repeat_.command, " ", ShellWord(word)); }

  // Nothing for an empty value.
  void Add(const std::string& flag, const std::string& value) {
    if (value.empty()) return;
    AddWord(flag);
    AddWord(value);
  }

  void AddIf(bool given, const std::string& flag) {
    if (given) AddWord(flag);
  }

  // For fields whose flags have their names. Those that are not set are left out.
  void AddFields(const Message& message, const std::string& prefix, const std::vector<std::string>& only = {}) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (!only.empty() && !absl::c_linear_search(only, field->name())) continue;
      const std::string name = prefix + absl::StrReplaceAll(field->name(), {{"_", "-"}});
      if (field->is_repeated() && field->type() == FieldDescriptor::TYPE_STRING) {
        for (const std::string& each : reflection.GetRepeatedFieldRef<std::string>(message, field))
          Add("--" + name, each);
      } else if (field->type() == FieldDescriptor::TYPE_BOOL) {
        AddWord((reflection.GetBool(message, field) ? "--" : "--no-") + name);
      } else if (field->type() == FieldDescriptor::TYPE_INT32) {
        Add("--" + name, absl::StrCat(reflection.GetInt32(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_DOUBLE) {
        Add("--" + name, absl::StrCat(reflection.GetDouble(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_ENUM) {
        Add("--" + name, EnumWord(*field->enum_type(), reflection.GetEnumValue(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_STRING) {
        Add("--" + name, reflection.GetString(message, field));
      }
    }
  }

  // Gives the path of the first, with the others beside it: in a numbered folder, if another file has such a name.
  std::string Place(const v1::File& first, const Files& beside = {}) {
    std::string folder;
    const auto clashes = [&](const v1::File& file) {
      const auto found = repeat_.inputs.find(folder + file.name());
      return found != repeat_.inputs.end() && found->second.sha256() != file.sha256();
    };
    for (int number = 2; clashes(first) || absl::c_any_of(beside, clashes); ++number)
      folder = absl::StrCat(number, "/");
    repeat_.inputs[folder + first.name()] = first;
    for (const v1::File& file : beside) repeat_.inputs[folder + file.name()] = file;
    return absl::StrCat(folder.empty() && first.name().starts_with('-') ? "./" : folder, first.name());
  }

  std::string PlaceFolder(const Files& files) {
    for (const v1::File& file : files) repeat_.inputs["model/" + file.name()] = file;
    return "./model";
  }

  void AddSocs(const google::protobuf::RepeatedPtrField<std::string>& socs) {
    Add("--soc", soc_.empty() || job_.compile().one_binary() ? absl::StrJoin(socs, ",") : soc_);
  }

  void AddShapes(const v1::Graph& graph, const std::string& prefix) {
    for (const v1::InputShape& shape : graph.shapes()) {
      Add("--shape", absl::StrCat(prefix, shape.name(), "=", absl::StrJoin(shape.dims(), "x"),
                                  shape.dtype().empty() ? "" : ":", shape.dtype()));
    }
  }

  void AddSamples(const v1::Graph& graph, const std::string& prefix) {
    AddShapes(graph, prefix);
    const std::string samples =
        graph.has_calibration() ? Place(graph.calibration()) : Word(graph.calibration_stand_in());
    if (!samples.empty()) Add("--calibration", prefix + samples);
    if (graph.has_inputs()) Add("--inputs", prefix + Place(graph.inputs()));
  }

  void AddWaysToRead(const v1::Graph& graph) {
    Add("--mean", absl::StrJoin(graph.pictures().mean(), ","));
    Add("--std", absl::StrJoin(graph.pictures().std(), ","));
    AddFields(graph.pictures(), "", {"resize"});
    if (graph.has_tokenizer()) Add("--tokenizer", Place(graph.tokenizer()));
  }

  void AddValidation(const v1::ValidationSpec& validation) {
    AddFields(validation, "", {"on", "debug_accuracy", "min_cosine", "max_accuracy_drop"});
    if (validation.has_min_sqnr_db()) Add("--min-sqnr", absl::StrCat(validation.min_sqnr_db()));
    if (validation.has_min_agreement()) Add("--min-agreement", absl::StrCat(100 * validation.min_agreement(), "%"));
    AddIf(validation.has_profile(), "--profile");
    AddFields(validation.profile(), "");
  }

  void AddGeneration(const v1::GenerationSpec& generation) {
    AddFields(generation, "", {"prompt", "on", "max_new_tokens"});
    if (generation.min_agreement() > 0 || generation.any_agreement()) {
      Add("--min-agreement", absl::StrCat(100 * generation.min_agreement(), "%"));
    }
  }

  void AddCompile(const v1::CompileSpec& spec) {
    AddWord(spec.has_tune() ? "tune" : "compile");
    std::set<std::string> names;
    std::string prefix;
    for (const v1::Graph& graph : spec.graphs()) {
      const std::string& name = graph.size_of().empty() ? graph.name() : graph.size_of();
      if (!names.insert(name).second) {
        AddShapes(graph, prefix);
        continue;
      }
      const std::string model = Place(graph.model(), graph.external_data());
      prefix = names.size() == 1 ? "" : name + ":";
      prefix.empty() ? AddWord(model) : Add("--graph", absl::StrCat(name, "=", model));
      AddSamples(graph, prefix);
    }
    AddSocs(spec.socs());
    v1::CompileOptions options = spec.options();
    if (spec.has_recipe()) options.clear_precision();
    AddFields(options, "");
    AddWaysToRead(spec.graphs(0));
    if (spec.graphs(0).has_encodings()) Add("--encodings", Place(spec.graphs(0).encodings()));
    if (spec.has_recipe()) Add("--recipe", Place(spec.recipe()));
    if (spec.has_search_time()) Add("--search-time", absl::StrCat(spec.search_time().seconds(), "s"));
    for (const v1::LayerPrecision& rule : options.layer_precisions()) {
      Add(rule.has_name() ? "--layer-precision" : "--op-precision",
          absl::StrCat(rule.name(), rule.operator_(), "=", rule.precision()));
    }
    AddFields(options.htp(), "htp-");
    AddFields(options.lpai(), "lpai-");
    AddFields(spec, "", {"one_binary", "require_npu", "no_validate", "no_estimate"});
    if (spec.has_repair_time()) Add("--repair-time", absl::StrCat(spec.repair_time().seconds(), "s"));
    Add("--precision", absl::StrJoin(spec.tune().precisions(), ","));
    AddIf(spec.tune().stop_early(), "--stop-early");
    AddIf(spec.has_validation() && !spec.validation().farm_optional(), "--validate");
    AddValidation(spec.validation());
  }

  void AddRun(const v1::RunSpec& spec) {
    AddWord("run");
    for (const v1::File& binary : spec.binaries()) {
      AddIf(&binary != &spec.binaries(0), "--against");
      AddWord(Place(binary));
    }
    Add("--soc", spec.soc());
    const v1::Graph& graph = spec.graph();
    if (spec.has_tokenizer()) {
      // Either the float model or the tokenizer's companions.
      const std::string folder = PlaceFolder(graph.external_data());
      repeat_.inputs["model/" + spec.tokenizer().name()] = spec.tokenizer();
      Add("--tokenizer", absl::StrCat(folder, "/", spec.tokenizer().name()));
      const auto has_weights = [](const v1::File& file) {
        return file.name().ends_with(".safetensors") || file.name().ends_with(".pth");
      };
      if (absl::c_any_of(graph.external_data(), has_weights)) Add("--model", folder);
      return AddGeneration(spec.generation());
    }
    Add("--method", graph.name());
    if (graph.has_model()) Add("--model", Place(graph.model(), graph.external_data()));
    AddSamples(graph, "");
    AddWaysToRead(graph);
    AddIf(spec.validation().direct(), "--direct");
    AddValidation(spec.validation());
  }

  void AddLanguageModel(const v1::LlmSpec& spec) {
    AddWord("llm");
    AddWord(PlaceFolder(spec.files()));
    AddSocs(spec.socs());
    AddFields(spec, "",
              {"mode", "prefill_len", "context_len", "precision", "shards", "no_validate", "max_perplexity_increase"});
    if (spec.has_inputs()) Add("--inputs", Place(spec.inputs()));
    if (spec.has_calibration()) Add("--calibration", Place(spec.calibration()));
    AddIf(spec.has_generation() && !spec.generation().farm_optional(), "--validate");
    AddGeneration(spec.generation());
  }

  const v1::Job& job_;
  const std::string& soc_;
  Repeat repeat_;
};

}  // namespace

Repeat RepeatOf(const v1::Job& job, const std::string& soc) { return Writer(job, soc).Write(); }

}  // namespace hexforge
