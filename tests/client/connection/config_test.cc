#include "client/connection/config.h"

#include <arpa/inet.h>

#include <cstdlib>

#include "client/connection/channel.h"
#include "common/os/environment.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "hexforge/v1/fleet_service.pb.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() {
    ClearEnvironment();
    setenv("HEXFORGE_HOME", folder_.path().c_str(), 1);
  }
  ~ConfigTest() override { ClearEnvironment(); }

  static void ClearEnvironment() {
    for (const auto& [name, value] : AllVariables()) {
      if (name.starts_with("HEXFORGE_")) unsetenv(name.c_str());
    }
  }

  absl::StatusOr<ClientConfig> Load(const std::string& text) {
    HF_RETURN_IF_ERROR(WriteFileAtomically(file_, text));
    return LoadClientConfig(file_);
  }

  TempFolder folder_ = TempFolder::Create().value();
  std::filesystem::path file_ = folder_.path() / "my.toml";
};

TEST_F(ConfigTest, ReadsAFileAsPeopleSaveIt) {
  for (const char* text : {"address = \"lab:1\"\ntoken = \"t\"\n",
                           "\xEF\xBB\xBF"
                           "address = 'lab:1'\r\ntoken = 't'\r\n",
                           "# the lab\n\n token=\" t \" # mine\naddress=\"http://lab:1/\"\nother = 3"}) {
    ASSERT_OK_AND_ASSIGN(const ClientConfig config, Load(text));
    EXPECT_EQ(config.address, "lab:1");
    EXPECT_EQ(config.token, "t");
  }
}

TEST_F(ConfigTest, ReadsWhatPowerShellWrites) {
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string("address = 'lab:1'\r\ntoken = 't'\r\n")) utf16 += {letter, '\0'};
  EXPECT_EQ(Load(utf16).value().address, "lab:1");
  EXPECT_THAT(Load(utf16.substr(2)), FailsWith(absl::StatusCode::kInvalidArgument, "save it as UTF-8"));
}

TEST_F(ConfigTest, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT(Load(""), FailsWith(kInvalid, "my.toml has no `address`"));
  EXPECT_THAT(Load("address = 'lab:1'"), FailsWith(kInvalid, "has no `token`"));
  EXPECT_THAT(Load("address = 50551"), FailsWith(kInvalid, "`address` must be a string"));
  EXPECT_THAT(Load("address = 'lab:1'\ntoken = secret"), FailsWith(kInvalid, "line 2 is not valid TOML"));
  EXPECT_THAT(Load("address = 'lab:1'\ntoken = \"a\\nb\""), FailsWith(kInvalid, "the token must be"));
  for (const std::string address : {"lab", ":1", "lab:0", "lab:65536", "lab:x", "ftp://lab:1", "my lab:1"}) {
    EXPECT_THAT(Load("token = 't'\naddress = '" + address + "'"), FailsWith(kInvalid, "is not HOST:PORT")) << address;
  }
}

TEST_F(ConfigTest, SaysHowToGetAServer) {
  EXPECT_THAT(LoadClientConfig(), FailsWith(kInvalid, "no server configured: run hexforge up"));
  setenv("HEXFORGE_SERVER", "lab:1", 1);
  EXPECT_THAT(LoadClientConfig(), FailsWith(kInvalid, "needs HEXFORGE_TOKEN too"));
}

TEST_F(ConfigTest, TheEnvironmentNamesTheFileAndOverridesIt) {
  ASSERT_OK(Load("address = 'file:1'\ntoken = 'from-file'"));
  setenv("HEXFORGE_CONFIG", file_.c_str(), 1);
  setenv("HEXFORGE_TOKEN", "from-variable\n", 1);
  ASSERT_OK_AND_ASSIGN(const ClientConfig config, LoadClientConfig());
  EXPECT_EQ(config.address, "file:1");
  EXPECT_EQ(config.token, "from-variable");
  EXPECT_EQ(ReadClientConfig(file_).value().token, "from-file");
}

TEST_F(ConfigTest, AFilesTokenIsNotGivenWithAnotherAddress) {
  ASSERT_OK(WriteFileAtomically(folder_.path() / "secret", "t"));
  for (const char* other : {"other:1", "lab:2", "grpcs://lab.example:1"}) {
    setenv("HEXFORGE_SERVER", other, 1);
    EXPECT_THAT(Load("address = 'lab:1'\ntoken = 't'"), FailsWith(kInvalid, "is for lab:1")) << other;
    EXPECT_THAT(Load("address = 'lab:1'\ntoken_file = 'secret'"), FailsWith(kInvalid, "set HEXFORGE_TOKEN")) << other;
  }
}

TEST_F(ConfigTest, NamingTheFilesOwnServerKeepsItsAddressAndItsTls) {
  setenv("HEXFORGE_SERVER", "http://LocalHost:1/", 1);
  ASSERT_OK_AND_ASSIGN(const ClientConfig config, Load("address = 'grpcs://127.0.0.1:1'\ntoken = 't'"));
  EXPECT_EQ(config.address, "127.0.0.1:1");
  EXPECT_TRUE(config.tls.enabled);
}

// An address of our own at which nothing answers.
class ClosedPort {
 public:
  explicit ClosedPort(const char* host) {
    sockaddr_in name{.sin_family = AF_INET, .sin_addr = {inet_addr(host)}};
    socklen_t size = sizeof name;
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&name), size), 0);
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&name), &size);
    address = absl::StrCat(host, ":", ntohs(name.sin_port));
  }

  std::string address;

 private:
  Fd socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

TEST_F(ConfigTest, AVariablesTokenFollowsTheFileToAnotherPortButNotToAnotherHost) {
  const ClosedPort first("127.0.0.1"), other_port("127.0.0.1"), other_host("127.0.0.2");
  setenv("HEXFORGE_TOKEN", "for-the-first", 1);
  const auto channel = OpenChannel(Load("address = '" + first.address + "'").value());
  const auto expect_dials = [&](const ClosedPort& written, const ClosedPort& dialled) {
    ASSERT_OK(Load("token = 'saved'\naddress = '" + written.address + "'"));
    v1::ListSocsResponse response;
    EXPECT_THAT(channel->Run({.request = v1::ListSocsRequest(), .response = response}),
                FailsWith(absl::StatusCode::kUnavailable, "server at " + dialled.address));
  };
  expect_dials(first, first);
  expect_dials(other_port, other_port);
  expect_dials(other_host, other_port);
  unsetenv("HEXFORGE_TOKEN");
  expect_dials(other_host, other_host);
}

TEST_F(ConfigTest, TlsIsOnIfAnythingAsksForIt) {
  for (const std::string rest : {"'https://lab:1/'", "'grpcs://lab:1'", "'lab:1'\ntls = true", "'lab:1'\ntls = 'yes'",
                                 "'lab:1'\nserver_name = 'lab'\ntls = false"}) {
    ASSERT_OK_AND_ASSIGN(const ClientConfig config, Load("token = 't'\naddress = " + rest));
    EXPECT_TRUE(config.tls.enabled) << rest;
    EXPECT_EQ(config.address, "lab:1");
  }
  const std::string plain = "token = 't'\naddress = 'lab:1'\n";
  EXPECT_FALSE(Load(plain + "tls = false").value().tls.enabled);
  EXPECT_THAT(Load(plain + "tls = 'ture'"), FailsWith(kInvalid, "must be true or false"));
  EXPECT_THAT(Load(plain + "key_file = 'k'"), FailsWith(kInvalid, "both `cert_file` and `key_file`"));
  EXPECT_THAT(Load(plain + "ca_file = 'my.toml'"), FailsWith(kInvalid, "my.toml holds no certificate"));
  setenv("HEXFORGE_TLS", "1", 1);
  EXPECT_TRUE(Load(plain).value().tls.enabled);
}

TEST_F(ConfigTest, ATokenMayHaveAFileOfItsOwn) {
  const std::filesystem::path secret = folder_.path() / "secret";
  ASSERT_OK(WriteFileAtomically(secret, "\xEF\xBB\xBFkept\r\n"));
  EXPECT_EQ(Load("address = 'lab:1'\ntoken_file = 'secret'").value().token, "kept");
  setenv("HEXFORGE_TOKEN_FILE", secret.c_str(), 1);
  EXPECT_EQ(Load("address = 'lab:1'\ntoken = 't'").value().token, "kept");
  ASSERT_OK(WriteFileAtomically(secret, "\n"));
  EXPECT_THAT(LoadClientConfig(file_), FailsWith(kInvalid, "secret has no token"));
}

TEST_F(ConfigTest, BothVariablesNeedNoFile) {
  setenv("HEXFORGE_CONFIG", file_.c_str(), 1);
  setenv("HEXFORGE_SERVER", "[::1]:7", 1);
  setenv("HEXFORGE_TOKEN", "t", 1);
  EXPECT_EQ(LoadClientConfig().value().address, "[::1]:7");
}

}  // namespace
}  // namespace hexforge
