#include "server/jobs/upgrades.h"

#include "absl/algorithm/container.h"
#include "server/scheduler/steps.h"

namespace hexforge {
namespace {

// The nodes with a live step that the node at `index` waits for, or is.
void AddAwaited(const records::Plan& plan, int index, std::vector<const records::Node*>& awaited) {
  const records::Node& node = plan.nodes(index);
  if (IsLive(node.state())) awaited.push_back(&node);
  if (node.state() != v1::STATE_UNSPECIFIED) return;
  for (const records::Source& source : node.sources()) AddAwaited(plan, source.node(), awaited);
}

// Gives its place. A job has one node for each key, also when it comes back to a build.
int AddNode(records::Node node, records::Plan& plan) {
  for (int i = 0; i < plan.nodes_size() && !node.work().key().empty(); ++i) {
    if (plan.nodes(i).work().key() == node.work().key()) return i;
  }
  *plan.add_nodes() = std::move(node);
  return plan.nodes_size() - 1;
}

}  // namespace

std::vector<int> TargetsHeldUpBy(const records::Job& job, const std::string& step_id) {
  std::vector<int> held_up;
  for (int i = 0; i < job.plan().targets_size(); ++i) {
    if (!IsLive(job.view().targets(i).state())) continue;
    const records::TargetPlan& target = job.plan().targets(i);
    std::vector<const records::Node*> awaited;
    for (const int stage : target.stages()) AddAwaited(job.plan(), stage, awaited);
    if (target.has_explainer()) AddAwaited(job.plan(), target.explainer(), awaited);
    const auto is_it = [&](const records::Node* node) { return node->step_id() == step_id; };
    const auto is_on_a_worker = [](const records::Node* node) {
      return node->state() == v1::STATE_RUNNING && node->work().needs().has_worker();
    };
    if (absl::c_any_of(awaited, is_it) && absl::c_none_of(awaited, is_on_a_worker)) held_up.push_back(i);
  }
  return held_up;
}

void AdoptPlan(const records::Plan& fresh, const std::vector<int>& targets, records::Plan& plan) {
  std::vector<int> places;
  for (records::Node node : fresh.nodes()) {
    for (records::Source& source : *node.mutable_sources()) source.set_node(places[source.node()]);
    places.push_back(AddNode(std::move(node), plan));
  }
  for (const int i : targets) {
    records::TargetPlan& target = *plan.mutable_targets(i) = fresh.targets(i);
    for (int& stage : *target.mutable_stages()) stage = places[stage];
    if (target.has_explainer()) target.set_explainer(places[target.explainer()]);
  }
  plan.set_fingerprint(fresh.fingerprint());
}

}  // namespace hexforge
