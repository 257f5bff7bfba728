// `hexforge tune`.

#include "absl/algorithm/container.h"
#include "client/cli/compile_request.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/target_folder.h"
#include "client/cli/tuning.h"
#include "client/connection/jobs.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"

namespace hexforge {
namespace {

struct TuneFlags {
  CompileFlags compile;
  std::vector<std::string> precisions;
};

void AddFlags(const FlagGroup& group, TuneFlags& tune) {
  CompileFlags& flags = tune.compile;
  group.Add("MODEL", "", flags.model, "A float .pt2 from torch.export.save, or .onnx").Required();
  group.Add("--soc", "SOC[,SOC]", flags.socs, "Each gets its own answer").Required();
  group.Add("--min-sqnr", "DB", flags.validation.min_sqnr, "The least SQNR that every output must reach").Required();
  group.Add("--calibration", "F.npz", flags.calibration,
            "Samples to take quantization ranges from; or example, or random");
  group.Add("--inputs", "F.npz", flags.inputs, "Held-out samples, on which the precisions are judged");
  group.Add("--shape", "NAME=1x3x8", flags.shapes, "The shape of a dynamic input");
  group.Add("--precision", "P[,P]", tune.precisions, "Try only these");
  group.Add("--backend", "B", flags.options.backend, "htp (the default), gpu or lpai");
  group.Switch("--require-npu", flags.require_npu, "Rule out a precision at which an operator falls back to the CPU");
  group.Add("--on", "WHERE", flags.validation.on, "hardware, emulator, or a device's label or serial");
  group.Switch("--profile", flags.validation.profile, "Show each one's latency too, which needs hardware");
  AddSubmissionFlags(group, flags.submission);
}

// Without calibration, fp16 would win for want of a rival.
absl::Status CheckIsTunable(const v1::Job& job) {
  for (const v1::Diagnosis& problem : job.problems()) {
    if (problem.cause() != Cause::kNoCalibrationData) continue;
    return absl::InvalidArgumentError(absl::StrCat(problem.summary(), " ", problem.fix()));
  }
  if (!HasNotice(job, Notice::kAlreadyQuantized)) return absl::OkStatus();
  return absl::InvalidArgumentError("the model is already quantized, so there is nothing to tune: give the float one");
}

// All are submitted before any is waited for, so that they run side by side. `jobs` has them even after an error.
absl::Status TryPrecisions(const Context& context, Remote& remote, JobRequest request, const std::string& request_id,
                           const std::vector<std::string>& precisions, std::vector<v1::Job>& jobs) {
  for (const std::string& precision : precisions) {
    request.job.mutable_compile()->mutable_options()->set_precision(precision);
    HF_ASSIGN_OR_RETURN(v1::Job job, Submit(context, remote, request, absl::StrCat(request_id, "/", precision)));
    jobs.push_back(std::move(job));
    HF_RETURN_IF_ERROR(CheckIsTunable(jobs.back()));
  }
  for (v1::Job& job : jobs) {
    remote.progress().Say(absl::StrCat(job.compile().options().precision(), ": job ", job.id()));
    HF_ASSIGN_OR_RETURN(job, remote.Follow(job, request.files));
    // A job that waited for the first worker was not planned when it was accepted.
    HF_RETURN_IF_ERROR(CheckIsTunable(job));
  }
  return absl::OkStatus();
}

// On a new connection, as the one that followed the jobs would wait for an absent server for ever.
absl::Status CancelUnfinished(const Context& context, const std::vector<v1::Job>& jobs) {
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  for (const v1::Job& job : jobs) {
    if (!IsFinal(job.state())) HF_RETURN_IF_ERROR(CancelJob(remote->connection(), job.id()).status());
  }
  return absl::OkStatus();
}

// `any` is one of the tuning's jobs, which all have its SoCs in its order.
absl::Status SaveChosen(Remote& remote, const v1::Job& any, const v1::Tuning& tuning, const std::string& folder) {
  v1::Job chosen = WithoutResults(any);
  for (int i = 0; i < tuning.targets_size(); ++i) {
    if (const v1::PrecisionTrial* trial = ChosenTrial(tuning.targets(i))) *chosen.mutable_targets(i) = trial->result();
  }
  return remote.SaveArtifacts(chosen, folder);
}

Outcome Tune(const Context& context, const TuneFlags& flags) {
  const SubmissionFlags& submission = flags.compile.submission;
  if (submission.no_wait) return absl::InvalidArgumentError("tune must wait to choose: drop --no-wait");
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> precisions, PrecisionsToTry(flags.precisions));
  HF_ASSIGN_OR_RETURN(const JobRequest request, BuildCompileRequest(context, flags.compile));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  if (submission.output) HF_RETURN_IF_ERROR(PrepareOutputFolder(*submission.output));

  const std::string request_id = submission.request_id.empty() ? RandomHex(16) : Typed(submission.request_id);
  std::vector<v1::Job> jobs;
  if (const absl::Status tried = TryPrecisions(context, *remote, request, request_id, precisions, jobs); !tried.ok()) {
    HF_RETURN_IF_ERROR(Annotate(CancelUnfinished(context, jobs), "some of its jobs go on: see hexforge jobs"));
    if (submission.output && !jobs.empty()) HF_RETURN_IF_ERROR(SaveChosen(*remote, jobs[0], {}, *submission.output));
    return absl::IsCancelled(tried) ? absl::CancelledError("interrupted: its jobs are cancelled") : tried;
  }
  const v1::Tuning tuning = ChoosePrecisions(jobs);
  const absl::Status saved =
      submission.output ? SaveChosen(*remote, jobs[0], tuning, *submission.output) : absl::OkStatus();
  remote->progress().Clear();
  if (context.json) context.err << FormatTuning(tuning);
  PrintResult(context, tuning, [&] { return FormatTuning(tuning); });
  HF_RETURN_IF_ERROR(saved);
  return ExitFor(tuning);
}

const Registration kTune(
    {.name = "tune",
     .summary = "Find the smallest precision that holds an accuracy gate",
     .examples =
         {"tune model.pt2 --soc SM8650 --min-sqnr 30 --calibration c.npz --inputs held_out.npz -o out",
          "tune model.onnx --soc SM8650,SM8550 --min-sqnr 25 --calibration c.npz --precision 8a8w,16a8w --profile"},
     .stops_cleanly = true},
    AddFlags, Tune);

}  // namespace
}  // namespace hexforge
