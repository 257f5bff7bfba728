#include "server/jobs/upgrades.h"

#include "absl/algorithm/container.h"
#include "server/jobs/kind/plan_builder.h"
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

}  // namespace

std::vector<int> TargetsHeldUpBy(const records::Job& job, const std::string& step_id) {
  std::vector<int> held_up;
  for (int i = 0; i < job.plan().targets_size(); ++i) {
    if (!IsLive(job.view().targets(i).state())) continue;
    std::vector<const records::Node*> awaited;
    for (const int goal : GoalsOf(job.plan().targets(i))) {
      if (!job.plan().nodes(goal).work().task().has_estimate()) AddAwaited(job.plan(), goal, awaited);
    }
    const auto is_it = [&](const records::Node* node) { return node->step_id() == step_id; };
    const auto is_on_a_worker = [](const records::Node* node) {
      return node->state() == v1::STATE_RUNNING && node->work().needs().has_worker();
    };
    if (absl::c_any_of(awaited, is_it) && absl::c_none_of(awaited, is_on_a_worker)) held_up.push_back(i);
  }
  return held_up;
}

}  // namespace hexforge
