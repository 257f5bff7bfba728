#include "server/store/s3/settings.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/environment.h"
#include "common/os/status.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

std::string Trimmed(absl::string_view text) { return std::string(absl::StripAsciiWhitespace(text)); }

bool IsPlainName(absl::string_view name) {
  const auto plain = [](char letter) { return absl::ascii_isalnum(letter) || absl::StrContains("-_.", letter); };
  return absl::c_all_of(name, plain) && name != "." && name != "..";
}

// They go into headers.
absl::StatusOr<S3Credentials> Checked(S3Credentials credentials, const std::string& source) {
  if (credentials.access_key.empty() || credentials.secret_key.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(source, " must give both an access key id and a secret access key"));
  }
  if (!absl::c_all_of(credentials.access_key + credentials.session_token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(source, " has a key with a space or a control character in it"));
  }
  return credentials;
}

absl::StatusOr<S3Credentials> ReadProfile(const std::string& file, const std::string& profile) {
  HF_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, 1 << 20));
  S3Credentials credentials;
  bool inside = false;
  for (absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "[")) inside = Trimmed(line.substr(0, line.find(']'))) == profile;
    if (!inside) continue;
    const std::pair<absl::string_view, absl::string_view> entry = absl::StrSplit(line, absl::MaxSplits('=', 1));
    const std::string key = absl::AsciiStrToLower(Trimmed(entry.first));
    if (key == "aws_access_key_id") credentials.access_key = Trimmed(entry.second);
    if (key == "aws_secret_access_key") credentials.secret_key = Trimmed(entry.second);
    if (key == "aws_session_token") credentials.session_token = Trimmed(entry.second);
  }
  return Checked(credentials, absl::StrCat("[", profile, "] in ", file));
}

absl::StatusOr<std::string> BucketUrl(const std::string& bucket, const std::string& region,
                                      absl::string_view endpoint) {
  if (endpoint.empty()) {
    const std::string host =
        absl::StrCat("s3.", region, ".amazonaws.com", absl::StartsWith(region, "cn-") ? ".cn" : "");
    // Amazon's certificate does not cover a bucket's name with a dot.
    return absl::StrContains(bucket, '.') ? absl::StrCat("https://", host, "/", bucket)
                                          : absl::StrCat("https://", bucket, ".", host);
  }
  endpoint = absl::StripSuffix(endpoint, "/");
  if ((!absl::StartsWith(endpoint, "http://") && !absl::StartsWith(endpoint, "https://")) ||
      endpoint.find_first_of("@?# ") != absl::string_view::npos) {
    return absl::InvalidArgumentError("AWS_ENDPOINT_URL must look like https://HOST:PORT, with no user or password");
  }
  return absl::StrCat(endpoint, "/", bucket);
}

}  // namespace

absl::StatusOr<S3Settings> ReadS3Settings(const std::string& url) {
  const std::vector<std::string> names = absl::StrSplit(absl::StripPrefix(url, "s3://"), '/', absl::SkipEmpty());
  if (names.empty() || !absl::c_all_of(names, IsPlainName)) {
    return absl::InvalidArgumentError(
        "write the bucket as s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits, '-', '_' and '.'; keys go in "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a host in AWS_ENDPOINT_URL");
  }
  S3Settings settings{.region = FirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1"),
                      .ca_file = Variable("AWS_CA_BUNDLE")};
  if (!IsPlainName(settings.region)) return absl::InvalidArgumentError("AWS_REGION must be a name like us-east-1");
  for (size_t i = 1; i < names.size(); ++i) absl::StrAppend(&settings.prefix, names[i], "/");
  HF_ASSIGN_OR_RETURN(settings.bucket_url,
                      BucketUrl(names[0], settings.region, FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})));

  const S3Credentials given{Variable("AWS_ACCESS_KEY_ID"), Variable("AWS_SECRET_ACCESS_KEY"),
                            Variable("AWS_SESSION_TOKEN")};
  if (!given.access_key.empty() || !given.secret_key.empty()) {
    settings.credentials = [given] { return Checked(given, "the environment"); };
  } else if (const std::string file = Variable("AWS_SHARED_CREDENTIALS_FILE"); !file.empty()) {
    settings.credentials = [file, profile = Variable("AWS_PROFILE", "default")] { return ReadProfile(file, profile); };
  } else {
    return absl::InvalidArgumentError(
        "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a file of them in AWS_SHARED_CREDENTIALS_FILE");
  }
  HF_RETURN_IF_ERROR(settings.credentials().status());
  return settings;
}

}  // namespace hexforge
