#include "server/jobs/advice.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/qnn/diagnosis/advice.h"
#include "server/jobs/compile/options.h"
#include "server/jobs/kind/preflight.h"
#include "server/jobs/llm/build.h"

namespace hexforge {
namespace {

// Gathers what is true of one target or trial.
class Witness {
 public:
  Witness(const SocCatalogue& catalogue, const records::Job& job, const v1::Target& target)
      : job_(job), spec_(job.view().compile()), target_(target) {
    facts_ = {{"job", ""}, {"id", job.view().id()}};
    for (const v1::Soc& soc : catalogue.list().socs()) {
      if (soc.name() == target.soc() || (spec_.one_binary() && absl::c_linear_search(spec_.socs(), soc.name()))) {
        socs_.push_back(soc);
      }
    }
    const auto is_newer = [&](const v1::Soc& other) {
      return absl::c_any_of(socs_, [&](const v1::Soc& soc) { return other.htp_version() > soc.htp_version(); });
    };
    Note("newer_soc", absl::c_any_of(catalogue.list().socs(), is_newer));
  }

  Facts Tell() && {
    if (job_.view().has_compile()) {
      OfModel();
      OfPrecision();
      OfCheck();
    }
    if (job_.view().has_llm()) OfLanguageModel();
    return std::move(facts_);
  }

 private:
  void Note(const std::string& fact, bool holds) {
    if (holds) facts_[fact];
  }

  std::string Precision() const {
    if (IsPrequantized(job_)) return kPrequantized;
    if (Searches(spec_)) return target_.has_report() ? target_.report().precision() : target_.candidate();
    if (!spec_.options().precision().empty()) return spec_.options().precision();
    return spec_.options().backend() == v1::BACKEND_LPAI ? "8a8w" : kFp16;
  }

  bool Quantizes() const { return Precision() != kFp16 && Precision() != kPrequantized; }
  bool IsForHtp() const { return spec_.options().backend() <= v1::BACKEND_HTP; }

  // Empty if the SoCs or the backend have none of them. Every SoC has 8a8w, 16a8w and 16a4w.
  std::string FirstAtHand(const std::vector<std::string>& precisions) const {
    for (const std::string& precision : precisions) {
      const auto has = [&](const v1::Soc& soc) { return HasCapability(soc, precision); };
      const bool optional = precision == kFp16 || precision == "16a16w";
      if (!optional || (IsForHtp() && absl::c_all_of(socs_, has))) return precision;
    }
    return "";
  }

  void OfferPrecision(const std::string& fact, std::vector<std::string> precisions) {
    if (spec_.has_recipe() || !spec_.options().layer_precisions().empty()) std::erase(precisions, kFp16);
    const std::string precision = FirstAtHand(precisions);
    if (precision.empty()) return;
    std::string& flags = facts_[fact] = "--precision " + precision;
    for (const v1::Graph& graph : spec_.graphs()) {
      if (precision == kFp16 || AsksToCalibrate(graph)) continue;
      absl::StrAppend(&flags, " --calibration ", GraphPrefix(graph), "FILE.npz");
    }
  }

  void OfferForLayer(const std::string& fact, const std::vector<std::string>& precisions) {
    // A rule must fit a layer of every graph.
    const bool possible = Quantizes() && spec_.graphs_size() == 1;
    if (const std::string precision = FirstAtHand(precisions); possible && !precision.empty()) facts_[fact] = precision;
  }

  void OfModel() {
    const v1::HtpOptions& htp = spec_.options().htp();
    Note("compile", true);
    Note("pt2", job_.graphs(0).model().format() == v1::MODEL_FORMAT_PT2);
    Note("shapes", absl::c_any_of(spec_.graphs(), [](const v1::Graph& graph) { return !graph.shapes().empty(); }) &&
                       absl::c_any_of(job_.graphs(), [](const records::CheckedGraph& graph) {
                         return graph.model().dynamic_dimensions_size() + graph.model().unranked_inputs_size() > 0;
                       }));
    Note("less_vtcm",
         htp.vtcm_mb() > 0 && absl::c_any_of(socs_, [&](const v1::Soc& soc) { return htp.vtcm_mb() < soc.vtcm_mb(); }));
    const auto shares = [](const v1::Soc& soc) { return HasCapability(soc, "weight_sharing"); };
    Note("sharing", spec_.graphs_size() > 1 && IsForHtp() &&
                        (htp.has_weight_sharing() ? htp.weight_sharing() : absl::c_all_of(socs_, shares)));
    Note("require_npu", spec_.require_npu());
  }

  void OfPrecision() {
    const std::string precision = Precision();
    const auto has_samples = [](const v1::Graph& graph) { return graph.has_calibration(); };
    Note("fp16", precision == kFp16);
    Note("prequantized", precision == kPrequantized);
    Note("calibrates", Quantizes());
    Note("stand_in", Quantizes() && !absl::c_all_of(spec_.graphs(), has_samples));
    // A search tries the others by itself, and a prequantized model keeps its own.
    if (Searches(spec_) || precision == kPrequantized) return;
    Note("tunable", Quantizes() && !spec_.one_binary() && !spec_.no_validate());
    std::vector<std::string> wider;
    if (precision != kFp16) wider = {kFp16, "16a16w"};
    if (Quantizes() && precision != "16a8w" && precision != "16a16w") wider = {"16a8w"};
    std::erase(wider, precision);
    std::vector<std::string> others = {kFp16, "16a8w", "8a8w"};
    std::erase(others, precision);
    OfferPrecision("other", others);
    OfferPrecision("wider", wider);
    if (precision != "8a8w") OfferPrecision("narrower", {"8a8w"});
    if (precision == kFp16 || precision == "16a16w") OfferPrecision("smaller", {"8a8w"});
    if (precision == "8a8w" || precision == "16a8w") OfferPrecision("smaller", {"16a4w"});
    OfferForLayer("layer", others);
    OfferForLayer("layer_wider", wider);
  }

  void OfCheck() {
    const v1::ValidationSpec& validation = spec_.validation();
    Note("skippable", !Searches(spec_) && !spec_.no_validate());
    Note("check_flags", spec_.has_validation());
    const bool may_use_a_phone = spec_.has_validation() && validation.on() != "emulator";
    Note("emulable", may_use_a_phone && !validation.has_profile() && !target_.validation().emulated());
    Note("debuggable", IsForHtp() && spec_.graphs_size() == 1 && !validation.debug_accuracy() && Precision() != kFp16 &&
                           (Searches(spec_) || validation.has_min_sqnr_db()));
  }

  void OfLanguageModel() {
    Note("llm", true);
    const bool is_widest = SettleBuild(job_.view().llm(), job_.llm()).precision == "16a8w";
    facts_["other"] = facts_[is_widest ? "smaller" : "wider"] = is_widest ? "--precision 16a4w" : "--precision 16a8w";
  }

  const records::Job& job_;
  const v1::CompileSpec& spec_;
  const v1::Target& target_;
  // Those that its binary serves.
  std::vector<v1::Soc> socs_;
  Facts facts_;
};

}  // namespace

void TailorAdvice(const SocCatalogue& catalogue, records::Job& job) {
  const auto tailor = [&](v1::Target& target) {
    if (target.has_diagnosis()) TailorFix(Witness(catalogue, job, target).Tell(), *target.mutable_diagnosis());
  };
  for (v1::Target& target : *job.mutable_view()->mutable_targets()) {
    for (v1::Target& trial : *target.mutable_trials()) tailor(trial);
    // One that searches repeats a trial's diagnosis.
    if (target.trials().empty()) tailor(target);
  }
}

}  // namespace hexforge
