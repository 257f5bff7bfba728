#include "server/regression/suite/settings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "common/ids/ids.h"
#include "common/text/units.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/regression/verdicts/metrics.h"

namespace hexforge {
namespace {

constexpr double kLarge = 1e9;

void AddOnce(const std::string& name, std::vector<std::string>& names) {
  if (!absl::c_linear_search(names, name)) names.push_back(name);
}

std::optional<double> ReadSize(ValueReader& values, const Field& field) {
  const std::optional<std::string> text = values.Text(field);
  if (!text) return std::nullopt;
  // No binary is under a KiB, so such a number was meant in another unit.
  const int64_t bytes = ParseBytes(*text).value_or(0);
  if (bytes >= 1024) return static_cast<double>(bytes);
  values.Complain(field.line, absl::StrCat(field.key, " takes a size with its unit, such as 20MB, not '", *text, "'"));
  return std::nullopt;
}

std::optional<double> ReadLimit(ValueReader& values, const Metric& metric, const Field& field) {
  switch (metric.unit) {
    case Metric::Unit::kBytes:
      return ReadSize(values, field);
    case Metric::Unit::kDecibels:
      return values.Number(field, -200, 200, "db");
    case Metric::Unit::kPercent:
      return values.Number(field, 0, 100, "%");
    case Metric::Unit::kShare:
      return values.Number(field, 0, 1);
    case Metric::Unit::kMilliseconds:
      return values.Number(field, 0, kLarge, "ms");
    case Metric::Unit::kCycles:
      // No model has under a thousand, so such a number was meant in millions.
      return values.Number(field, 1e3, 1e15);
    default:
      return values.Number(field, 0, kLarge);
  }
}

std::vector<std::string> MetricKeys(const char* Metric::* key) {
  std::vector<std::string> keys;
  for (const Metric& metric : CellMetrics()) {
    if (metric.*key != nullptr) keys.emplace_back(metric.*key);
  }
  return keys;
}

bool IsNone(const Field& field) { return absl::EqualsIgnoreCase(field.value->text, "none"); }

}  // namespace

SettingsReader::SettingsReader(ValueReader& values, const SuiteContext& context)
    : values_(values), socs_(context.socs), toolchains_(context.toolchains) {
  for (const v1::Toolchain& toolchain : toolchains_.list) {
    for (const v1::Compiler& compiler : toolchain.compilers()) {
      for (const std::string& precision : compiler.precisions()) AddOnce(precision, precisions_);
    }
  }
  for (const char* precision : {"prequantized", "auto", kDefaultPrecision, kTunedPrecision})
    AddOnce(precision, precisions_);
}

std::vector<std::string> SettingsReader::Keys(std::vector<std::string> others) {
  others.insert(others.end(),
                {"socs", "precisions", "toolchains", "gates", "tolerances", "calibration", "inputs", "validate",
                 "estimate", "profile", "runs", "iterations", "on", "options", "tokenizer", "pictures"});
  return others;
}

void SettingsReader::Read(const Fields& fields, Settings& settings) {
  for (const auto& [key, field] : fields) {
    if (key == "socs") settings.socs = Socs(field);
    if (key == "precisions") settings.precisions = Precisions(field);
    if (key == "toolchains") settings.toolchains = Toolchains(field);
    if (key == "gates") ReadGates(field, settings);
    if (key == "tolerances") ReadTolerances(field, settings);
    if (key == "calibration") settings.calibration = IsNone(field) ? std::nullopt : std::optional(field);
    if (key == "inputs") settings.inputs = IsNone(field) ? std::nullopt : std::optional(field);
    if (key == "tokenizer") settings.tokenizer = IsNone(field) ? std::nullopt : std::optional(field);
    if (key == "pictures") ReadPictures(field, settings.pictures);
    if (key == "estimate") settings.estimate = values_.Switch(field).value_or(true);
    if (key == "validate") settings.validate = values_.Switch(field).value_or(true);
    if (key == "profile") settings.profile = values_.Switch(field);
    if (key == "runs") settings.runs = values_.Integer(field, 1, 20).value_or(0);
    if (key == "iterations") settings.iterations = values_.Integer(field, 1, 1000).value_or(0);
    if (key == "on") settings.on = values_.Text(field).value_or("");
    if (key == "options") values_.Message(field, settings.options, {"precision"});
  }
}

std::vector<std::string> SettingsReader::Socs(const Field& field) {
  std::vector<std::string> names;
  for (const auto& [line, word] : values_.Words(field)) {
    if (values_.has_enough()) break;
    const absl::StatusOr<v1::Soc> soc = socs_.Find(word);
    if (!soc.ok()) values_.Complain(line, std::string(soc.status().message()));
    if (soc.ok()) AddOnce(soc->name(), names);
  }
  return names;
}

std::vector<std::string> SettingsReader::Precisions(const Field& field) {
  std::vector<std::string> names;
  for (const auto& [line, word] : values_.Words(field)) {
    const std::string precision = CleanPrecision(word);
    if (!toolchains_.list.empty() && !absl::c_linear_search(precisions_, precision)) {
      values_.ComplainOfUnknown(line, "precision", word, precisions_);
    }
    AddOnce(precision, names);
  }
  return names;
}

std::vector<std::string> SettingsReader::Toolchains(const Field& field) {
  std::vector<std::string> names;
  for (const auto& word : values_.Words(field)) {
    const std::string& typed = word.second;
    const absl::StatusOr<std::string> full = toolchains_.Resolve(typed);
    if (!full.ok() && absl::EqualsIgnoreCase(typed, "default")) {
      AddOnce("", names);
      continue;
    }
    if (absl::IsInvalidArgument(full.status()) || (!full.ok() && IsQnnVersion(typed) && !toolchains_.list.empty())) {
      values_.Complain(word.first, std::string(full.status().message()));
    } else if (!full.ok() && !toolchains_.list.empty()) {
      values_.ComplainOfUnknown(word.first, "toolchain", typed, toolchains_.Names());
    }
    AddOnce(full.value_or(typed), names);
  }
  return names;
}

void SettingsReader::ReadPictures(const Field& field, v1::PictureSpec& pictures) {
  pictures.Clear();
  if (IsNone(field)) return;
  for (const auto& [key, setting] : values_.Map(field, {"mean", "std", "resize"})) {
    if (key == "resize") {
      pictures.set_resize(values_.Integer(setting, 1, 1 << 14).value_or(0));
      continue;
    }
    for (const auto& [line, word] : values_.Words(setting)) {
      const Yaml number{.kind = Yaml::Kind::kScalar, .line = line, .text = word};
      (key == "mean" ? pictures.mutable_mean() : pictures.mutable_std())
          ->Add(values_.Number({key, line, &number}, -kLarge, kLarge).value_or(1));
    }
  }
}

void SettingsReader::ReadGates(const Field& field, Settings& settings) {
  const Fields gates = values_.Map(field, MetricKeys(&Metric::gate));
  for (const Metric& metric : CellMetrics()) {
    const Field* gate = Find(gates, metric.gate);
    if (gate == nullptr) continue;
    if (IsNone(*gate)) {
      settings.gates.erase(metric.name);
    } else if (const std::optional<double> limit = ReadLimit(values_, metric, *gate)) {
      settings.gates[metric.name] = *limit;
    }
  }
}

void SettingsReader::ReadTolerances(const Field& field, Settings& settings) {
  const Fields tolerances = values_.Map(field, MetricKeys(&Metric::tolerance));
  for (const Metric& metric : CellMetrics()) {
    const Field* tolerance = metric.tolerance == nullptr ? nullptr : Find(tolerances, metric.tolerance);
    if (tolerance == nullptr) continue;
    const std::optional<double> value =
        metric.unit == Metric::Unit::kShare
            ? values_.Number(*tolerance, 0, 1)
            : values_.Number(*tolerance, 0, 1000, metric.unit == Metric::Unit::kDecibels ? "db" : "%");
    if (value) settings.tolerances[metric.name] = *value;
  }
}

}  // namespace hexforge
