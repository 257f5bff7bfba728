// Expanding a job into the steps that it may need.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/qnn/socs/catalogue.h"
#include "server/scheduler/fleet.h"

namespace hexforge {

// Gives a node one of the user's files, as `name`.
void AddInput(records::Node& node, const v1::File& file, const std::string& name);
// Gives a node the files of an earlier one, or `only` one of them, in `folder`.
void AddSource(records::Node& node, int source, const std::string& folder, const std::string& only = "");

// Gives a target one more trial, which is queued.
v1::Target& AddTrial(const std::string& candidate, v1::Target& target);
// The nodes whose results a target or its trials show, and unless `sure_only` those that a failure would need.
std::vector<int> GoalsOf(const records::TargetPlan& target, bool sure_only = false);
// Its repairer has found mends, and its stages are still those without them.
bool AwaitsMends(const records::Plan& plan, const records::TargetPlan& target);
// It has a searcher, which has ended.
bool HasSearched(const records::Plan& plan, const records::TargetPlan& target);

// For a SoC that has left the catalogue since the job was accepted.
v1::Diagnosis UnknownSoc(const absl::Status& not_found);
// The SoC as a task names it: only the hardware is part of a key, and not what the catalogue says of it.
v1::Soc HardwareOf(v1::Soc soc);

// A step's key covers its task, the toolchain's fingerprint, the content of the user's files and the keys of its
// sources. So all keys are known before anything runs, and a cached binary needs none of the steps before it.
class PlanBuilder {
 public:
  // It adds to `plan`, whose nodes stay as they are.
  PlanBuilder(const v1::Toolchain& toolchain, const SocCatalogue& socs, const Fleet& fleet, records::Plan plan = {});

  const v1::Toolchain& toolchain() const { return toolchain_; }
  const SocCatalogue& catalogue() const { return socs_; }
  const Fleet& fleet() const { return fleet_; }
  // Of the job's targets, in order. Empty, with a problem added to the job, if one has since left the catalogue.
  std::vector<v1::Soc> TargetSocs(v1::Job& job) const;

  // These give the node's number. A job has one node for each key. `content` gives, by input name, a digest that stands
  // in the key for that input's bytes.
  int AddWorkerStep(v1::StepKind kind, records::Node node, int64_t memory_bytes,
                    const std::map<std::string, std::string>& content = {});
  int AddDeviceStep(records::Node node, const std::string& soc, const records::DeviceNeeds& needs);
  records::TargetPlan& AddTarget() { return *plan_.add_targets(); }
  records::TargetPlan& Target(int index) { return *plan_.mutable_targets(index); }

  // For `on` as ValidationSpec describes it.
  records::DeviceNeeds ChooseDevice(const std::string& on, const std::string& soc, v1::ModelFormat format) const;
  // Whether a check goes to a farm, and not to a worker. `spec` is a ValidationSpec or a GenerationSpec.
  bool UsesFarm(const auto& spec, const std::string& soc, v1::ModelFormat format) const {
    return !spec.farm_optional() || !spec.on().empty() || fleet_.HasUsableHardware(soc, format);
  }
  // Whether every device that could meet these needs now is an emulator.
  bool IsEmulated(const records::DeviceNeeds& needs, const std::string& soc) const;
  // Set if the devices that are there show that it would wait in vain: the chosen serial is another SoC's, or every kit
  // is too old.
  std::optional<v1::Diagnosis> CheckDevice(const records::DeviceNeeds& needs, const std::string& soc) const;

  records::Plan Finish() && { return std::move(plan_); }

 private:
  std::vector<Runner> Able(const records::DeviceNeeds& needs, const std::string& soc) const;

  const v1::Toolchain& toolchain_;
  const SocCatalogue& socs_;
  const Fleet& fleet_;
  records::Plan plan_;
  std::map<std::string, int> nodes_by_key_;
};

}  // namespace hexforge
