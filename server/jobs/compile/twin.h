// The nearest binary that the emulator can run, for one that it cannot.
#pragma once

#include <optional>
#include <string>

#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/options.pb.h"

namespace hexforge {

// It is compiled from the same model, quantized the same way, for one SoC.
struct Twin {
  v1::CompileOptions options;
  v1::Soc soc;
  // As `Validation.twin`.
  std::string difference;
};

// For the binary that serves `soc`, and with `several_socs` others too. Unset if the emulator runs that binary itself.
std::optional<Twin> FindTwin(const v1::CompileOptions& options, const v1::Soc& soc, bool several_socs,
                             const SocCatalogue& catalogue);

}  // namespace hexforge
