#include "server/jobs/kind/plan_builder.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"

namespace hexforge {

void AddInput(records::Node& node, const v1::File& file, const std::string& name) {
  v1::File& input = *node.mutable_work()->mutable_task()->add_inputs() = file;
  input.set_name(name);
}

void AddSource(records::Node& node, int source, const std::string& folder, const std::string& only) {
  records::Source& added = *node.add_sources();
  added.set_node(source);
  added.set_folder(folder);
  added.set_only(only);
}

v1::Target& AddTrial(const std::string& candidate, v1::Target& target) {
  v1::Target& trial = *target.add_trials();
  trial.set_soc(target.soc());
  trial.set_candidate(candidate);
  trial.set_state(v1::STATE_QUEUED);
  return trial;
}

std::vector<int> GoalsOf(const records::TargetPlan& target, bool sure_only) {
  std::vector<int> goals(target.stages().begin(), target.stages().end());
  if (target.has_searcher()) goals.push_back(target.searcher());
  if (target.has_estimator()) goals.push_back(target.estimator());
  if (target.has_explainer() && !sure_only) goals.push_back(target.explainer());
  if (target.has_repairer() && !sure_only) goals.push_back(target.repairer());
  for (const records::TargetPlan& trial : target.trials())
    absl::c_copy(GoalsOf(trial, sure_only), std::back_inserter(goals));
  return goals;
}

bool AwaitsMends(const records::Plan& plan, const records::TargetPlan& target) {
  return target.has_repairer() && !target.mended() && !plan.nodes(target.repairer()).result().repair().mends().empty();
}

bool HasSearched(const records::Plan& plan, const records::TargetPlan& target) {
  if (!target.has_searcher()) return false;
  const v1::State state = plan.nodes(target.searcher()).state();
  return state == v1::STATE_SUCCEEDED || state == v1::STATE_FAILED;
}

v1::Diagnosis UnknownSoc(const absl::Status& not_found) {
  return MakeDiagnosis(Cause::kUnknownSoc, not_found.message(), "Add it to the server's SoC file.");
}

v1::Soc HardwareOf(v1::Soc soc) {
  soc.clear_aliases();
  soc.clear_capabilities();
  return soc;
}

PlanBuilder::PlanBuilder(const v1::Toolchain& toolchain, const SocCatalogue& socs, const Fleet& fleet,
                         records::Plan plan)
    : toolchain_(toolchain), socs_(socs), fleet_(fleet), plan_(std::move(plan)) {
  plan_.set_fingerprint(toolchain.fingerprint());
  for (int i = 0; i < plan_.nodes_size(); ++i) nodes_by_key_.emplace(plan_.nodes(i).work().key(), i);
}

std::vector<v1::Soc> PlanBuilder::TargetSocs(v1::Job& job) const {
  std::vector<v1::Soc> socs;
  for (const v1::Target& target : job.targets()) {
    const absl::StatusOr<v1::Soc> soc = socs_.Find(target.soc());
    if (!soc.ok()) {
      *job.add_problems() = UnknownSoc(soc.status());
      return {};
    }
    socs.push_back(*soc);
  }
  return socs;
}

int PlanBuilder::AddWorkerStep(v1::StepKind kind, records::Node node, int64_t memory_bytes,
                               const std::map<std::string, std::string>& content) {
  records::Work& work = *node.mutable_work();
  v1::Task keyed = work.task();
  for (v1::File& input : *keyed.mutable_inputs()) {
    if (const auto found = content.find(input.name()); found != content.end())
      input.set_sha256("content " + found->second);
    input.clear_size_bytes();
  }
  Sha256 hash;
  hash.UpdateField(toolchain_.fingerprint());
  // A task has no map, so equal tasks have equal bytes.
  hash.UpdateField(keyed.SerializeAsString());
  for (const records::Source& source : node.sources()) hash.UpdateField(plan_.nodes(source.node()).work().key());
  work.set_key(hash.Finish());

  work.set_kind(kind);
  records::WorkerNeeds& needs = *work.mutable_needs()->mutable_worker();
  needs.set_toolchain(toolchain_.name());
  needs.set_fingerprint(toolchain_.fingerprint());
  // Rounded, so that steps share lanes.
  constexpr int64_t kGrain = 256 << 20;
  needs.set_memory_bytes(memory_bytes / kGrain * kGrain);
  const auto [entry, is_new] = nodes_by_key_.emplace(work.key(), plan_.nodes_size());
  if (is_new) *plan_.add_nodes() = std::move(node);
  return entry->second;
}

int PlanBuilder::AddDeviceStep(records::Node node, const std::string& soc, const records::DeviceNeeds& needs) {
  records::Work& work = *node.mutable_work();
  work.set_kind(v1::STEP_KIND_RUN);
  work.mutable_needs()->set_pool(soc);
  *work.mutable_needs()->mutable_device() = needs;
  *plan_.add_nodes() = std::move(node);
  return plan_.nodes_size() - 1;
}

records::DeviceNeeds PlanBuilder::ChooseDevice(const std::string& on, const std::string& soc,
                                               v1::ModelFormat format) const {
  records::DeviceNeeds needs;
  needs.set_format(format);
  if (on.empty()) {
    needs.set_emulated(!fleet_.HasHardware(soc, format));
  } else if (on == "hardware" || on == "emulator") {
    needs.set_emulated(on == "emulator");
  } else {
    needs.set_selector(on);
  }
  return needs;
}

std::vector<Runner> PlanBuilder::Able(const records::DeviceNeeds& needs, const std::string& soc) const {
  records::Needs all;
  all.set_pool(soc);
  *all.mutable_device() = needs;
  return fleet_.Able(all);
}

bool PlanBuilder::IsEmulated(const records::DeviceNeeds& needs, const std::string& soc) const {
  if (needs.has_emulated()) return needs.emulated();
  const auto chosen = [&](const Runner& runner) { return runner.device->serial() == needs.selector(); };
  if (const auto found = absl::c_find_if(fleet_.devices(), chosen); found != fleet_.devices().end())
    return found->device->emulated();
  const std::vector<Runner> able = Able(needs, soc);
  return !able.empty() && absl::c_all_of(able, [](const Runner& runner) { return runner.device->emulated(); });
}

std::optional<v1::Diagnosis> PlanBuilder::CheckDevice(const records::DeviceNeeds& needs, const std::string& soc) const {
  records::DeviceNeeds any_age = needs;
  any_age.clear_least_qnn_version();
  // A phone that is drained or in quarantine may come back.
  const auto fits = [&](const Runner& runner) {
    return !runner.device->emulated() && Serves(*runner.device, soc) && WhatDeviceLacks(*runner.device, needs).empty();
  };
  if (Able(needs, soc).empty() && !Able(any_age, soc).empty() && absl::c_none_of(fleet_.devices(), fits)) {
    return MakeDiagnosis(Cause::kContextBinarySdkMismatch,
                         absl::StrCat("The binary needs QNN ", needs.least_qnn_version(),
                                      " or later, and every kit for ", soc, " is older."),
                         "Make a kit from a newer SDK with `hexforge-farm kit`, or compile with an older toolchain.");
  }
  const std::string& on = needs.selector();
  std::optional<v1::Diagnosis> problem;
  for (const Runner& runner : fleet_.devices()) {
    const v1::Device& device = *runner.device;
    if (device.serial() != on) continue;
    if (device.soc().empty() || device.soc() == soc) return std::nullopt;
    problem = MakeDiagnosis(
        Cause::kContextBinaryWrongSoc,
        absl::StrCat("The device ", on, " is a ", device.soc(), ", which cannot run a binary for ", soc, "."),
        absl::StrCat("Compile for ", device.soc(), ", or choose another device from `hexforge devices`."));
  }
  return problem;
}

}  // namespace hexforge
