// Jobs with a CompileSpec.
#pragma once

#include "server/jobs/kind/kind.h"

namespace hexforge {

// A kind that searches among compiles extends it.
class CompileJobs : public JobKind {
 public:
  absl::Status Clean(v1::Job& job, const SocCatalogue& socs) const override;
  Files InputFiles(const v1::Job& job) const override;
  absl::Status Preflight(Database& database, BlobStore& store, const SocCatalogue& socs,
                         records::Job& job) const override;
  void Plan(records::Job& job, PlanBuilder& plan) const override;
  void Show(const records::Job& job, const records::Node& node, v1::Target& target) const override;
  bool NeedsExplaining(const records::Job& job, const v1::Target& target) const override;
  bool NeedsRepair(const records::Job& job, const v1::Target& target) const override;
  void Mend(const records::Job& job, PlanBuilder& plan, v1::Target& target, records::TargetPlan& stages) const override;
};

const JobKind& CompileKind();

}  // namespace hexforge
