// All that differs between the kinds of `Job.spec`.
#pragma once

#include "common/qnn/socs/catalogue.h"
#include "server/cache/blobs.h"
#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// It has no state. The calls come in the order in which they stand here.
class JobKind {
 public:
  virtual ~JobKind() = default;

  // Spells the spec's names one way. INVALID_ARGUMENT if it is malformed or past a limit.
  virtual absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const = 0;
  // Every file that the user gave.
  virtual Files InputFiles(const v1::Job& job) const = 0;

  // Reads the files, keeps what planning needs, and adds the job's targets and problems. It may be slow: it is called
  // outside any transaction.
  virtual absl::Status Preflight(Database& database, BlobStore& store, const SocCatalogue& socs,
                                 records::Job& job) const = 0;

  // Adds the steps that the job may need, and a plan for each target. What the toolchain cannot do goes into the job's
  // problems, and what only one SoC cannot do into that target's diagnosis. It is called on a job that has problems
  // too, so that all are reported at once.
  virtual void Plan(records::Job& job, PlanBuilder& plan) const = 0;

  // Puts the result of one of a target's stages into the target, and sets its diagnosis if it misses a gate. Gates are
  // no part of any key: each job applies its own. It may be called again for the same node. An explainer, a repairer or
  // a simulation is shown even if it failed, and an estimator in any state.
  virtual void Show(const records::Job& job, const records::Node& node, v1::Target& target) const = 0;

  // For a kind that plans explainers: whether a failed target or trial needs its own.
  virtual bool NeedsExplaining(const records::Job& /*job*/, const v1::Target& /*target*/) const { return false; }

  // For a kind that plans repairers: whether a failed target or trial needs its own. If that finds mends, `Mend` plans
  // the stages anew with them.
  virtual bool NeedsRepair(const records::Job& /*job*/, const v1::Target& /*target*/) const { return false; }
  virtual void Mend(const records::Job& /*job*/, PlanBuilder& /*plan*/, v1::Target& /*target*/,
                    records::TargetPlan& /*stages*/) const {}

  // For a kind that plans trials instead of stages, whenever a live target's searcher and trials have all ended. It
  // looks at them, and either plans more or ends the target.
  virtual void Search(const records::Job& /*job*/, PlanBuilder& /*plan*/, v1::Target& /*target*/,
                      records::TargetPlan& /*trials*/) const {}
};

}  // namespace hexforge
