#include "server/jobs/kind/estimate_table.h"

namespace hexforge {
namespace {

constexpr int kMostMeasurements = 100;

std::optional<records::EstimatedBinary> FindEstimated(Transaction& tx, const std::string& project,
                                                      const std::string& sha256, const std::string& soc) {
  return tx.Record<records::EstimatedBinary>(
      "SELECT record FROM estimates WHERE project = ? AND sha256 = ? AND soc = ?", {project, sha256, soc});
}

void RememberPrediction(Transaction& tx, const std::string& project, const v1::Target& target) {
  const v1::Estimate& shown = target.report().estimate();
  if (!shown.has_cycles() || target.artifacts().empty()) return;
  records::EstimatedBinary binary;
  binary.set_soc(target.soc());
  binary.set_sha256(target.artifacts(0).sha256());
  v1::Estimate& kept = *binary.mutable_estimate();
  kept.set_graph(shown.graph());
  kept.set_cycles(shown.cycles());
  kept.set_traffic_bytes(shown.traffic_bytes());
  kept.set_quantized(shown.quantized());
  *kept.mutable_not_counted() = shown.not_counted();
  tx.Run(
      "INSERT INTO estimates (project, sha256, soc, made, measured, record) VALUES (?, ?, ?, ?, 0, ?) "
      "ON CONFLICT (project, sha256, soc) DO UPDATE SET made = excluded.made",
      {project, binary.sha256(), binary.soc(), tx.Now(), binary});
}

// The fit is of the NPU alone, at full speed.
void RememberMeasurement(Transaction& tx, const std::string& project, const std::string& soc,
                         const v1::Profile& profile) {
  const double ms = profile.latency().median_ms();
  if (!(ms > 0) || profile.emulated() || profile.throttled() || profile.performance_mode() != "burst") return;
  std::optional<records::EstimatedBinary> binary = FindEstimated(tx, project, profile.binary_sha256(), soc);
  if (!binary || binary->estimate().graph() != profile.graph() || !binary->estimate().not_counted().empty()) return;
  binary->set_measured_ms(ms);
  tx.Run("UPDATE estimates SET measured = ?, record = ? WHERE project = ? AND sha256 = ? AND soc = ?",
         {tx.Now(), *binary, project, binary->sha256(), soc});
}

void RememberTarget(Transaction& tx, const std::string& project, const v1::Target& target) {
  for (const v1::Target& trial : target.trials()) RememberTarget(tx, project, trial);
  if (target.state() != v1::STATE_SUCCEEDED) return;
  RememberPrediction(tx, project, target);
  for (const v1::Profile& profile : target.profiles()) RememberMeasurement(tx, project, target.soc(), profile);
}

}  // namespace

void RememberEstimates(Transaction& tx, const records::Job& job) {
  for (const v1::Target& target : job.view().targets()) RememberTarget(tx, job.project(), target);
}

absl::Status RecallEstimates(Database& database, records::Job& job) {
  return database.ReadFor([&](Transaction& tx) {
    job.clear_estimated();
    for (const v1::Target& target : job.view().targets()) {
      for (const v1::File& file : job.view().run().binaries()) {
        if (const auto found = FindEstimated(tx, job.project(), file.sha256(), target.soc())) {
          *job.add_estimated() = *found;
        }
      }
      for (const records::EstimatedBinary& measured : tx.Records<records::EstimatedBinary>(
               "SELECT record FROM estimates WHERE project = ? AND soc = ? AND measured > 0 "
               "ORDER BY measured DESC LIMIT ?",
               {job.project(), target.soc(), kMostMeasurements})) {
        job.add_estimated()->CopyFrom(measured);
      }
    }
  });
}

std::vector<MeasuredModel> MeasuredOn(const records::Job& job, const std::string& soc) {
  std::vector<MeasuredModel> models;
  for (const records::EstimatedBinary& binary : job.estimated()) {
    if (binary.soc() == soc && binary.measured_ms() > 0) models.push_back({binary.estimate(), binary.measured_ms()});
  }
  return models;
}

void DeleteEstimates(Transaction& tx, absl::Time made_before) {
  tx.Run("DELETE FROM estimates WHERE measured = 0 AND made < ?", {made_before});
}

}  // namespace hexforge
