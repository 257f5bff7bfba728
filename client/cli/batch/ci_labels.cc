#include "client/cli/batch/ci_labels.h"

#include "absl/strings/str_cat.h"
#include "common/os/environment.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

std::string RunUrl() {
  const std::string server = Variable("GITHUB_SERVER_URL");
  const std::string repository = Variable("GITHUB_REPOSITORY");
  const std::string run = Variable("GITHUB_RUN_ID");
  if (!server.empty() && !repository.empty() && !run.empty()) {
    return absl::StrCat(server, "/", repository, "/actions/runs/", run);
  }
  return FirstVariable({"CI_PIPELINE_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"});
}

}  // namespace

void AddCiLabels(google::protobuf::Map<std::string, std::string>& labels) {
  const auto add = [&](const std::string& key, const std::string& value) {
    if (!value.empty()) labels.insert({key, Printable(value)});
  };
  add("commit", FirstVariable({"GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT"}));
  add("branch", FirstVariable({"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH",
                               "CIRCLE_BRANCH", "BRANCH_NAME", "GIT_BRANCH"}));
  add("ci_url", RunUrl());
}

}  // namespace hexforge
