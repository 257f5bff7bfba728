#include "server/jobs/request.h"

#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/jobs/kind/spec_checks.h"
#include "server/jobs/kinds.h"
#include "server/scheduler/toolchains.h"

namespace hexforge {
namespace {

absl::Status CheckFile(const v1::File& file) {
  HF_RETURN_IF_ERROR(Require(IsSafeRelativePath(file.name()), "the file name '", Printable(file.name(), 200),
                             "' is not a plain relative path"));
  return Annotate(CheckBlobFields(file.sha256(), file.size_bytes()), file.name());
}

absl::Status CheckScheduling(const v1::Job& job) {
  HF_RETURN_IF_ERROR(Require(job.priority() >= -100 && job.priority() <= 100,
                             "the priority goes from -100 to 100, not ", job.priority()));
  const absl::Duration timeout = FromProto(job.timeout());
  HF_RETURN_IF_ERROR(Require(!job.has_timeout() || (timeout > absl::ZeroDuration() && timeout <= absl::Hours(366 * 24)),
                             "the timeout must be above zero and at most a year"));
  HF_RETURN_IF_ERROR(CheckText("the submitter", job.submitter()));
  HF_RETURN_IF_ERROR(CheckText("the toolchain", job.toolchain()));
  HF_RETURN_IF_ERROR(Require(job.qnn_version().empty() || IsQnnVersion(job.qnn_version()), "'",
                             Printable(job.qnn_version(), 80), "' is no version of QNN, such as 2.49 or 2.49.0"));
  HF_RETURN_IF_ERROR(CheckCount("labels", job.labels_size(), kMaxListItems));
  for (const auto& [key, value] : job.labels()) {
    HF_RETURN_IF_ERROR(Require(!key.empty() && key.find('=') == std::string::npos, "a label needs a key without '='"));
    HF_RETURN_IF_ERROR(CheckText("a label", absl::StrCat(key, "=", value)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Job> CleanRequest(const v1::Job& job, const SocCatalogue& socs,
                                     const std::string& default_submitter) {
  HF_RETURN_IF_ERROR(Require(FindKind(job) != nullptr, "the job has no spec that this server knows"));
  HF_RETURN_IF_ERROR(CheckScheduling(job));
  v1::Job clean = job;
  clean.DiscardUnknownFields();
  HF_RETURN_IF_ERROR(Require(clean.ByteSizeLong() == job.ByteSizeLong(),
                             "the job has options that this server does not know; upgrade the server"));
  // From this number on, the fields are the server's.
  for (int i = 0; i < v1::Job::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = v1::Job::descriptor()->field(i);
    if (field->number() >= v1::Job::kIdFieldNumber) v1::Job::GetReflection()->ClearField(&clean, field);
  }
  if (job.submitter().empty()) clean.set_submitter(default_submitter);
  if (job.has_timeout()) *clean.mutable_timeout() = ToProto(FromProto(job.timeout()));
  HF_RETURN_IF_ERROR(KindOf(clean).Clean(clean, socs));
  for (const v1::File& file : KindOf(clean).InputFiles(clean)) HF_RETURN_IF_ERROR(CheckFile(file));
  return clean;
}

std::string CanonicalBytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
  coded.Trim();
  return bytes;
}

}  // namespace hexforge
