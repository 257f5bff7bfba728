// Planning a RunTask.
#pragma once

#include <optional>
#include <string>

#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// What decides where a binary can run.
struct BinaryTraits {
  v1::ModelFormat format = v1::MODEL_FORMAT_UNSPECIFIED;
  v1::Backend backend = v1::BACKEND_HTP;
  // The QNN that built it. Empty if that is not known.
  std::string qnn_version;
  bool several_socs = false;
  bool shared_weights = false;
};

struct DeviceRun {
  // Its task has no runs yet.
  records::Node node;
  records::DeviceNeeds needs;
  // Set if it is known already that no device will run it.
  std::optional<v1::Diagnosis> problem;
};

DeviceRun StartDeviceRun(const PlanBuilder& plan, const v1::ValidationSpec& spec, const std::string& soc,
                         const BinaryTraits& binary);

// Set if the emulator cannot run such a binary.
std::optional<v1::Diagnosis> CheckEmulable(const BinaryTraits& binary, bool direct);

}  // namespace hexforge
