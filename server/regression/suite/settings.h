// What a suite sets for all its models, and a model may set for itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/model.pb.h"
#include "hexforge/v1/options.pb.h"
#include "server/regression/suite/values.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {

inline constexpr char kDefaultPrecision[] = "default";
// The smallest that passes the check.
inline constexpr char kTunedPrecision[] = "tune";

// What a suite's names are checked against. Until a toolchain is known, any toolchain and precision will do.
struct SuiteContext {
  const SocCatalogue& socs;
  KnownToolchains toolchains;
};

struct Settings {
  std::vector<std::string> socs;
  std::vector<std::string> precisions = {kDefaultPrecision};
  // An empty name is the server's default.
  std::vector<std::string> toolchains = {""};
  // Both by metric.
  std::map<std::string, double> gates;
  std::map<std::string, double> tolerances;
  std::optional<Field> calibration;
  std::optional<Field> inputs;
  std::optional<Field> tokenizer;
  v1::PictureSpec pictures;
  bool validate = true;
  bool estimate = true;
  // If unset, whether anything asks for a latency or memory.
  std::optional<bool> profile;
  // 0 is the default.
  int runs = 0;
  int iterations = 0;
  std::string on;
  v1::CompileOptions options;
};

// Not thread-safe.
class SettingsReader {
 public:
  SettingsReader(ValueReader& values, const SuiteContext& context);

  // `others`, and then the keys of settings.
  static std::vector<std::string> Keys(std::vector<std::string> others);
  // Lists replace those in `settings`. Gates, tolerances and options are added one by one.
  void Read(const Fields& fields, Settings& settings);

  // Each name once, spelled one way.
  std::vector<std::string> Socs(const Field& field);
  std::vector<std::string> Precisions(const Field& field);
  std::vector<std::string> Toolchains(const Field& field);

 private:
  void ReadPictures(const Field& field, v1::PictureSpec& pictures);
  void ReadGates(const Field& field, Settings& settings);
  void ReadTolerances(const Field& field, Settings& settings);

  ValueReader& values_;
  const SocCatalogue& socs_;
  const KnownToolchains& toolchains_;
  std::vector<std::string> precisions_;
};

}  // namespace hexforge
