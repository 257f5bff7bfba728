#include "client/cli/sample_flags.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// "0.5", "0.485,0.456,0.406" or "[0.485, 0.456, 0.406]".
absl::Status ParseNumbers(const char* flag, const std::string& text, google::protobuf::RepeatedField<double>& numbers) {
  bool valid = true;
  for (const absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(",;[]() "), absl::SkipWhitespace())) {
    valid &= absl::SimpleAtod(part, numbers.Add());
  }
  if (valid && !numbers.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not one number or three, as in ", flag, " 0.485,0.456,0.406"));
}

}  // namespace

void AddPictureFlags(const FlagGroup& group, SampleFlags& flags) {
  group.Add("--mean", "R,G,B", flags.mean, "For pictures and --pixels: what to subtract from pixels of 0 to 1");
  group.Add("--std", "R,G,B", flags.std, "What to divide them by then");
  group.Add("--resize", "N", flags.resize, "Their shorter side before the middle is cut out; by default the input's")
      .Within(1, 1 << 14);
}

absl::Status SetWaysToRead(const SampleFlags& flags, v1::Graph& graph, JobRequest& request) {
  if (flags.mean) HF_RETURN_IF_ERROR(ParseNumbers("--mean", *flags.mean, *graph.mutable_pictures()->mutable_mean()));
  if (flags.std) HF_RETURN_IF_ERROR(ParseNumbers("--std", *flags.std, *graph.mutable_pictures()->mutable_std()));
  if (flags.resize > 0) graph.mutable_pictures()->set_resize(flags.resize);
  if (!flags.tokenizer) return absl::OkStatus();
  std::filesystem::path file = *flags.tokenizer;
  if (std::error_code error; std::filesystem::is_directory(file, error)) file /= "tokenizer.json";
  return Annotate(request.Attach(file, *graph.mutable_tokenizer()), "--tokenizer");
}

}  // namespace hexforge
