#include "client/cli/command.h"

#include <algorithm>

#include "common/text/json.h"

namespace hexforge {
namespace {

Exit ExitFor(const v1::Diagnosis& diagnosis) {
  if (diagnosis.fault() == v1::FAULT_INPUT) return Exit::kWrongInput;
  return diagnosis.fault() == v1::FAULT_MACHINE ? Exit::kServiceFault : Exit::kFailed;
}

}  // namespace

Exit ExitFor(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kOk:
      return Exit::kPassed;
    case absl::StatusCode::kCancelled:
      return Exit::kFailed;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return Exit::kWrongInput;
    default:
      return Exit::kServiceFault;
  }
}

Exit ExitFor(const v1::Job& job) {
  if (job.state() == v1::STATE_CANCELLED) return Exit::kFailed;
  if (job.state() != v1::STATE_FAILED) return Exit::kPassed;
  Exit worst = Exit::kFailed;
  for (const v1::Diagnosis& problem : job.problems()) worst = std::max(worst, ExitFor(problem));
  for (const v1::Target& target : job.targets()) worst = std::max(worst, ExitFor(target.diagnosis()));
  return worst;
}

absl::Status AsWrongInput(const absl::Status& status) {
  return status.ok() ? status : absl::InvalidArgumentError(status.message());
}

Exit PrintResult(const Context& context, const google::protobuf::Message& message,
                 absl::FunctionRef<std::string()> text) {
  context.out << (context.json ? ToJson(message) : text()) << std::flush;
  return Exit::kPassed;
}

}  // namespace hexforge
