// What SeaweedFS never does, played by a small server: errors that pass, and errors that do not.
#include <httplib.h>

#include <atomic>
#include <thread>

#include "absl/time/clock.h"
#include "common/os/environment.h"
#include "common/os/file.h"
#include "server/store/s3/bucket.h"
#include "server/store/s3/s3_blob_store.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using absl::StatusCode;
using Variables = std::map<std::string, std::string>;

// Returns those that they replace.
Variables SwapAwsVariables(const Variables& variables) {
  Variables before = AllVariables();
  std::erase_if(before, [](const auto& variable) { return !variable.first.starts_with("AWS_"); });
  for (const auto& [name, value] : before) unsetenv(name.c_str());
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  return before;
}

absl::StatusOr<S3Settings> Settings(const std::string& url, const Variables& variables) {
  const Variables before = SwapAwsVariables(variables);
  absl::StatusOr<S3Settings> settings = ReadS3Settings(url);
  SwapAwsVariables(before);
  return settings;
}

Variables WithKeys(Variables more = {}) {
  more.insert({{"AWS_ACCESS_KEY_ID", "id"}, {"AWS_SECRET_ACCESS_KEY", "hunter2\n"}});
  return more;
}

TEST(S3SettingsTest, TheBucketsAddressFollowsTheEndpointOrTheRegion) {
  EXPECT_EQ(Settings("s3://b", WithKeys()).value().bucket_url, "https://b.s3.us-east-1.amazonaws.com");
  EXPECT_EQ(Settings("s3://b.c/", WithKeys({{"AWS_REGION", "eu-west-1"}})).value().bucket_url,
            "https://s3.eu-west-1.amazonaws.com/b.c");
  const S3Settings own = Settings("s3://b//x/y/", WithKeys({{"AWS_ENDPOINT_URL", "http://host:1/"}})).value();
  EXPECT_EQ(own.bucket_url, "http://host:1/b");
  EXPECT_EQ(own.prefix, "x/y/");
  EXPECT_EQ(own.credentials().value().secret_key, "hunter2");
}

TEST(S3SettingsTest, AMistakeIsNamedWithoutTheSecret) {
  const auto expect_refused = [](const absl::StatusOr<S3Settings>& settings, const std::string& words) {
    EXPECT_THAT(settings, FailsWith(StatusCode::kInvalidArgument, words));
    EXPECT_THAT(settings.status().ToString(), testing::Not(testing::HasSubstr("hunter2")));
  };
  for (const char* url : {"s3://", "s3://id:hunter2@b", "s3://b/../c", "s3://b/a b"}) {
    expect_refused(Settings(url, WithKeys()), "s3://BUCKET");
  }
  expect_refused(Settings("s3://b", {}), "AWS_SHARED_CREDENTIALS_FILE");
  expect_refused(Settings("s3://b", {{"AWS_SECRET_ACCESS_KEY", "hunter2"}}), "both");
  expect_refused(Settings("s3://b", WithKeys({{"AWS_SESSION_TOKEN", "hunter2\r\nx: y"}})), "control character");
  for (const char* endpoint : {"host:9000", "file:///x", "https://id:hunter2@host"}) {
    expect_refused(Settings("s3://b", WithKeys({{"AWS_ENDPOINT_URL", endpoint}})), "AWS_ENDPOINT_URL");
  }
}

TEST(S3SettingsTest, AFileOfKeysIsReadAsPeopleSaveItAndAgainWhenItChanges) {
  const TempFolder folder = TempFolder::Create().value();
  const std::string file = folder.path() / "credentials";
  ASSERT_OK(WriteFileAtomically(file,
                                "\xEF\xBB\xBF[ci]\r\n# aws_access_key_id = old\r\nAWS_ACCESS_KEY_ID = a \r\n"
                                "aws_secret_access_key=b=\r\n[default]\r\naws_access_key_id = other\r\n"));
  const S3Settings settings =
      Settings("s3://b", {{"AWS_SHARED_CREDENTIALS_FILE", file}, {"AWS_PROFILE", "ci"}}).value();
  EXPECT_EQ(settings.credentials().value().access_key, "a");
  EXPECT_EQ(settings.credentials().value().secret_key, "b=");
  ASSERT_OK(WriteFileAtomically(file, "[ci]\naws_access_key_id=c\naws_secret_access_key=d\naws_session_token=e"));
  EXPECT_EQ(settings.credentials().value().session_token, "e");
}

class S3FaultTest : public testing::Test {
 protected:
  using Answers = std::vector<std::pair<int, std::string>>;

  void SetUp() override {
    const auto answer = [this](const httplib::Request& request, httplib::Response& response) {
      const absl::MutexLock lock(&mutex_);
      std::tie(response.status, response.body) = answers_[std::min(requests_.size(), answers_.size() - 1)];
      if (request.method == "DELETE" && versioned_) response.set_header("x-amz-delete-marker", "true");
      requests_.push_back(request);
    };
    server_.Get(".*", answer).Put(".*", answer).Post(".*", answer).Delete(".*", answer);
    const std::string endpoint = absl::StrCat("http://127.0.0.1:", server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) absl::SleepFor(absl::Milliseconds(1));
    settings_ = Settings("s3://b/p", WithKeys({{"AWS_ENDPOINT_URL", endpoint}, {"AWS_SESSION_TOKEN", "t"}})).value();
    bucket_.emplace(settings_, 2);
  }

  void TearDown() override {
    bucket_.reset();
    server_.stop();
  }

  // The last one repeats.
  void Answer(Answers answers) {
    const absl::MutexLock lock(&mutex_);
    answers_ = std::move(answers);
    requests_.clear();
  }

  std::vector<httplib::Request> Requests() {
    const absl::MutexLock lock(&mutex_);
    return requests_;
  }

  static std::string Error(const std::string& code) { return "<Error><Code>" + code + "</Code></Error>"; }

  absl::Mutex mutex_;
  Answers answers_;
  std::vector<httplib::Request> requests_;
  httplib::Server server_;
  std::jthread thread_;
  std::atomic<bool> versioned_ = false;
  S3Settings settings_;
  std::optional<Bucket> bucket_;
};

TEST_F(S3FaultTest, APassingErrorIsTriedAgainWithTheSameBytes) {
  Answer({{503, Error("SlowDown")}, {400, Error("RequestTimeout")}, {200, ""}});
  EXPECT_OK(bucket_->Put("k", "abc"));
  ASSERT_EQ(Requests().size(), 3);
  const httplib::Request last = Requests().back();
  EXPECT_EQ(last.body, "abc");
  EXPECT_THAT(last.get_header_value("x-amz-content-sha256"), testing::StartsWith("ba7816bf"));
  EXPECT_THAT(last.get_header_value("authorization"), testing::HasSubstr("x-amz-date;x-amz-security-token,"));
}

TEST_F(S3FaultTest, AnErrorInsideASuccessfulAnswerIsAnError) {
  Answer({{200, Error("InternalError")}, {200, "  "}, {200, "<CompleteMultipartUploadResult/>"}});
  EXPECT_OK(bucket_->CompleteUpload("k", "u", {"\"e\""}));
  EXPECT_EQ(Requests().size(), 3);
}

TEST_F(S3FaultTest, NoTroubleIsTakenForAnAbsentBlob) {
  for (const auto& [status, code] : Answers{{403, "AccessDenied"}, {404, "NoSuchBucket"}, {301, "PermanentRedirect"}}) {
    Answer({{status, Error(code)}});
    EXPECT_THAT(bucket_->Get("k"), FailsWith(StatusCode::kUnavailable, code));
    EXPECT_EQ(Requests().size(), 1);
  }
  Answer({{500, ""}});
  EXPECT_THAT(bucket_->Size("k"), FailsWith(StatusCode::kUnavailable, "HTTP 500"));
  EXPECT_THAT(Requests().size(), testing::AllOf(testing::Gt(1), testing::Le(6)));
}

TEST_F(S3FaultTest, APagesTokenIsSentInTheFormThatIsSigned) {
  const std::string page =
      "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a+/=&amp;"
      "</NextContinuationToken></ListBucketResult>";
  Answer({{200, page}});
  EXPECT_THAT(bucket_->List([](const std::string&) { return absl::OkStatus(); }),
              FailsWith(StatusCode::kUnavailable, "does not advance"));
  EXPECT_EQ(Requests().at(1).target, "/b/?continuation-token=a%2B%2F%3D%26&list-type=2&max-keys=2&prefix=p%2F");
}

TEST_F(S3FaultTest, OnlyABucketWithVersionsNeedsThePermissionToListThem) {
  Answer({{200, "<ListBucketResult/>"}});
  const auto store = OpenS3BlobStore(settings_, {}).value();
  Answer({{204, ""}, {403, Error("AccessDenied")}});
  EXPECT_OK(store->TryFreeing());
  versioned_ = true;
  Answer({{204, ""}, {403, Error("AccessDenied")}});
  EXPECT_THAT(store->TryFreeing(), FailsWith(StatusCode::kUnavailable, "s3:ListBucketVersions"));
}

TEST_F(S3FaultTest, FreeingVersionsNeitherRevivesAnObjectNorHitsOneThatArrivesMeanwhile) {
  const auto entry = [](const char* kind, const char* key, const char* id, bool latest) {
    return absl::StrCat("<", kind, "><Key>p/", key, "</Key><VersionId>", id, "</VersionId><IsLatest>",
                        latest ? "true" : "false", "</IsLatest></", kind, ">");
  };
  const std::string listing = entry("DeleteMarker", "k1", "marker", true) + entry("Version", "k1", "null", false) +
                              entry("Version", "k2", "current", true) + entry("Version", "k2", "old", false) +
                              entry("DeleteMarker", "k3", "null", true) + entry("Version", "k3", "a+b", false);
  versioned_ = true;
  Answer({{204, ""}, {200, "<ListVersionsResult>" + listing + "</ListVersionsResult>"}, {204, ""}});
  ASSERT_OK(bucket_->Delete("k1"));
  ASSERT_OK(bucket_->FreeHiddenVersions("k"));
  std::vector<std::string> targets;
  for (const httplib::Request& request : Requests()) targets.push_back(request.target);
  EXPECT_THAT(targets,
              testing::ElementsAre("/b/p/k1", "/b/?max-keys=2&prefix=p%2Fk&versions=", "/b/p/k1?versionId=null",
                                   "/b/p/k2?versionId=old", "/b/p/k3?versionId=a%2Bb", "/b/p/k1?versionId=marker"));
}

}  // namespace
}  // namespace hexforge
