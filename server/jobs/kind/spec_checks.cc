#include "server/jobs/kind/spec_checks.h"

#include <cmath>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/os/status.h"
#include "common/qnn/accuracy/element_type.h"
#include "common/text/printable.h"

namespace hexforge {

namespace {

constexpr size_t kMaxTextBytes = 1024;
constexpr int kMaxExternalFiles = 4096;

absl::Status CleanProfile(v1::ProfileSpec& profile) {
  if (profile.iterations() == 0) profile.set_iterations(50);
  if (profile.warm_up() == 0) profile.set_warm_up(5);
  if (profile.rounds() == 0) profile.set_rounds(1);
  const auto within = [](absl::string_view what, int count, int most) {
    return Require(count > 0 && count <= most, "a profile takes 1 to ", most, " ", what, ", not ", count);
  };
  HF_RETURN_IF_ERROR(within("iterations", profile.iterations(), 1000));
  HF_RETURN_IF_ERROR(within("warm-up runs", profile.warm_up(), 1000));
  return within("rounds", profile.rounds(), 20);
}

}  // namespace

absl::Status CheckPictureSpec(const v1::PictureSpec& pictures) {
  constexpr int kLongestSide = 16384;
  HF_RETURN_IF_ERROR(Require(pictures.mean().empty() == pictures.std().empty(), "--mean and --std go together"));
  for (const auto* numbers : {&pictures.mean(), &pictures.std()}) {
    HF_RETURN_IF_ERROR(Require(numbers->size() <= 1 || numbers->size() == 3,
                               "--mean and --std take one number or three, not ", numbers->size()));
    HF_RETURN_IF_ERROR(Require(absl::c_all_of(*numbers, [](double number) { return std::isfinite(number); }),
                               "--mean and --std take finite numbers"));
  }
  HF_RETURN_IF_ERROR(
      Require(absl::c_all_of(pictures.std(), [](double number) { return number > 0; }), "--std must be above 0"));
  return Require(pictures.resize() >= 0 && pictures.resize() <= kLongestSide, "--resize goes up to ", kLongestSide);
}

absl::Status CheckText(absl::string_view what, const std::string& text) {
  return Require(Printable(text, kMaxTextBytes) == text, what, " must be one line of at most ", kMaxTextBytes,
                 " bytes");
}

absl::Status CheckCount(absl::string_view what, size_t count, size_t limit) {
  return Require(count <= limit, "a job takes at most ", limit, " ", what, ", not ", count);
}

std::string CleanPrecision(const std::string& typed) {
  static const auto& spellings = *new std::map<std::string, std::string>{{"float16", "fp16"},
                                                                         {"f16", "fp16"},
                                                                         {"half", "fp16"},
                                                                         {"int8", "8a8w"},
                                                                         {"w8a8", "8a8w"},
                                                                         {"a8w8", "8a8w"},
                                                                         {"w8a16", "16a8w"},
                                                                         {"a16w8", "16a8w"},
                                                                         {"w16a16", "16a16w"},
                                                                         {"a16w16", "16a16w"},
                                                                         {"w4a16", "16a4w"},
                                                                         {"a16w4", "16a4w"},
                                                                         {"block_16a4w", "16a4w_block"}};
  const std::string precision = absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(Printable(typed, 64))), {{"-", "_"}, {" ", "_"}});
  const auto found = spellings.find(precision);
  return found == spellings.end() ? precision : found->second;
}

absl::Status CleanSocs(google::protobuf::RepeatedPtrField<std::string>& socs, const SocCatalogue& catalogue) {
  HF_RETURN_IF_ERROR(Require(!socs.empty(), "the job names no SoC; `hexforge socs` lists them"));
  HF_RETURN_IF_ERROR(CheckCount("SoCs", socs.size(), kMaxListItems));
  google::protobuf::RepeatedPtrField<std::string> names;
  for (const std::string& typed : socs) {
    HF_ASSIGN_OR_RETURN(const v1::Soc soc, catalogue.Find(typed));
    if (!absl::c_linear_search(names, soc.name())) *names.Add() = soc.name();
  }
  socs = std::move(names);
  return absl::OkStatus();
}

absl::Status CleanDeviceChoice(std::string& on) {
  if (const std::string lower = absl::AsciiStrToLower(on); lower == "hardware" || lower == "emulator") on = lower;
  return CheckText("the device to run on", on);
}

absl::Status CleanValidation(v1::ValidationSpec& validation) {
  HF_RETURN_IF_ERROR(Require(std::isfinite(validation.min_sqnr_db()), "the SQNR gate must be a finite number"));
  HF_RETURN_IF_ERROR(Require(validation.min_agreement() >= 0 && validation.min_agreement() <= 1,
                             "the gate on agreement goes from 0 to 1"));
  HF_RETURN_IF_ERROR(Require(std::abs(validation.min_cosine()) <= 1, "the gate on the cosine goes from -1 to 1"));
  HF_RETURN_IF_ERROR(Require(validation.max_accuracy_drop() >= 0 && validation.max_accuracy_drop() <= 100,
                             "the gate on the drop in accuracy goes from 0 to 100 points"));
  if (validation.has_profile()) HF_RETURN_IF_ERROR(CleanProfile(*validation.mutable_profile()));
  return CleanDeviceChoice(*validation.mutable_on());
}

absl::Status CleanGraph(v1::Graph& graph) {
  if (graph.name().empty()) graph.set_name("forward");
  const std::string& name = graph.name();
  const bool identifier = name.size() <= 64 && !absl::ascii_isdigit(name[0]) &&
                          absl::c_all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  HF_RETURN_IF_ERROR(Require(identifier, "the graph name '", Printable(name, 80),
                             "' must be an identifier of up to 64 letters, digits and _"));
  HF_RETURN_IF_ERROR(Require(v1::CalibrationStandIn_IsValid(graph.calibration_stand_in()), "unknown calibration"));
  HF_RETURN_IF_ERROR(
      Require(!graph.has_calibration() || graph.calibration_stand_in() == v1::CALIBRATION_STAND_IN_UNSPECIFIED,
              "the graph '", name, "' has both calibration samples and a stand-in for them"));
  HF_RETURN_IF_ERROR(CheckCount("external data files", graph.external_data_size(), kMaxExternalFiles));
  HF_RETURN_IF_ERROR(CheckCount("shapes", graph.shapes_size(), kMaxListItems));
  for (const v1::InputShape& shape : graph.shapes()) {
    HF_RETURN_IF_ERROR(CheckText("an input's name", shape.name()));
    if (!shape.dtype().empty()) HF_RETURN_IF_ERROR(Annotate(FindElementType(shape.dtype()).status(), "--shape"));
  }
  HF_RETURN_IF_ERROR(CheckText("a graph's name", graph.size_of()));
  return CheckPictureSpec(graph.pictures());
}

}  // namespace hexforge
