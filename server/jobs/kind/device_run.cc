#include "server/jobs/kind/device_run.h"

#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"

namespace hexforge {

std::optional<v1::Diagnosis> CheckEmulable(const BinaryTraits& binary, bool direct) {
  const auto refuse = [](absl::string_view what, absl::string_view otherwise) {
    return MakeDiagnosis(Cause::kEmulatorUnsupported,
                         absl::StrCat("Qualcomm's emulator cannot run a binary ", what, "."),
                         absl::StrCat("Run it --on hardware, or check the same model ", otherwise, "."));
  };
  if (binary.backend != v1::BACKEND_HTP) return refuse("for the GPU or the LPAI", "compiled with --backend htp");
  if (direct) return refuse("in direct mode", "compiled without --direct");
  if (binary.several_socs) return refuse("for several SoCs", "compiled without --one-binary");
  if (binary.shared_weights) return refuse("with shared weights", "compiled with --no-htp-weight-sharing");
  return std::nullopt;
}

DeviceRun StartDeviceRun(const PlanBuilder& plan, const v1::ValidationSpec& spec, const std::string& soc,
                         const BinaryTraits& binary) {
  DeviceRun run{.needs = plan.ChooseDevice(spec.on(), soc, binary.format)};
  const bool emulated = plan.IsEmulated(run.needs, soc);
  run.needs.set_backend(binary.backend);
  run.needs.set_direct(spec.direct());
  run.needs.set_least_qnn_version(binary.qnn_version);
  run.needs.set_measures(spec.has_profile());
  run.problem = plan.CheckDevice(run.needs, soc);
  if (!run.problem && emulated) run.problem = CheckEmulable(binary, spec.direct());

  v1::RunTask& task = *run.node.mutable_work()->mutable_task()->mutable_run();
  task.set_soc(soc);
  task.set_backend(binary.backend);
  task.set_direct(spec.direct());
  if (spec.has_profile()) *task.mutable_profile() = spec.profile();
  return run;
}

}  // namespace hexforge
