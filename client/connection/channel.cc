#include "client/connection/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/os/status.h"
#include "google/protobuf/descriptor.h"

namespace hexforge {
namespace {

using google::protobuf::Message;

// Empty if no method takes this request.
std::string MethodPath(const Message& request) {
  const google::protobuf::FileDescriptor& file = *request.GetDescriptor()->file();
  for (int s = 0; s < file.service_count(); ++s) {
    const google::protobuf::ServiceDescriptor& service = *file.service(s);
    for (int m = 0; m < service.method_count(); ++m) {
      if (service.method(m)->input_type() != request.GetDescriptor()) continue;
      return absl::StrCat("/", service.full_name(), "/", service.method(m)->name());
    }
  }
  return "";
}

bool IsLoopback(absl::string_view address) {
  return absl::StartsWithIgnoreCase(address, "localhost:") || absl::StartsWith(address, "127.") ||
         absl::StartsWith(address, "[::1]:") || absl::StartsWith(address, "0.0.0.0:") ||
         absl::StartsWith(address, "[::]:");
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(const ClientConfig& config) {
  const std::string& address = config.address;
  grpc::ChannelArguments arguments;
  // A shared pool would make a new channel wait out the back-off of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long connecting may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 4'000);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // The server allows a ping every 10 s.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A fixed window bounds what piles up in memory while a slow disk takes a download.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  arguments.SetMaxReceiveMessageSize(256 << 20);
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (config.tls.enabled) {
    HF_ASSIGN_OR_RETURN(const ClientKeys keys, ReadClientKeys(config.tls));
    credentials = grpc::SslCredentials({keys.ca, keys.key, keys.cert});
    if (!config.tls.server_name.empty()) arguments.SetSslTargetNameOverride(config.tls.server_name);
  }
  return grpc::CreateCustomChannel("dns:///" + address, credentials, arguments);
}

bool IsNoAnswer(const grpc::Status& status) {
  switch (status.error_code()) {
    case grpc::UNAVAILABLE:
    case grpc::DEADLINE_EXCEEDED:
    case grpc::CANCELLED:
      return true;
    case grpc::UNKNOWN:
    case grpc::INTERNAL:
      return absl::StrContains(status.error_message(), "Stream removed") ||
             absl::StrContains(status.error_message(), "RST_STREAM");
    default:
      return false;
  }
}

// gRPC puts the system's reason last, after its own account.
std::string Reason(const grpc::Status& status) {
  const std::string message = status.error_message();
  if (message.empty()) return "the call was cut off";
  const size_t last = message.rfind(": ");
  return absl::StartsWith(message, "failed to connect") && last != std::string::npos ? message.substr(last + 2)
                                                                                     : message;
}

// gRPC hardly says why a handshake failed, and a side that expects none only hangs up.
absl::string_view TlsHint(const grpc::Status& status, const ClientTls& tls) {
  const std::string message = absl::AsciiStrToLower(status.error_message());
  if (absl::StrContains(message, "not in peer certificate") || absl::StrContains(message, "hostname verification")) {
    return "; use a name that its certificate has, in the address or as `server_name`";
  }
  const bool hung_up = absl::StrContains(message, "socket closed") || absl::StrContains(message, "reset by peer");
  if (!absl::StartsWith(message, "failed to connect") || !(hung_up || absl::StrContains(message, "handshake")))
    return "";
  if (!tls.enabled) return "; if it uses TLS, set `tls = true` or `ca_file`";
  if (hung_up && !tls.cert_file.empty()) return "; check that its --tls-client-ca has signed `cert_file`";
  return "; check that it uses TLS, and that `ca_file` holds the authority that signed its certificate";
}

// Sends the requests and takes the responses. The result is the callbacks' verdict, and `answer` the server's.
absl::Status Exchange(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context, const Rpc& rpc,
                      grpc::Status& answer) {
  grpc::CompletionQueue queue;
  void* tag = nullptr;
  bool ok = false;
  const auto completed = [&] { return queue.Next(&tag, &ok) && ok; };
  const auto stream =
      grpc::TemplatedGenericStub<Message, Message>(channel).PrepareCall(&context, MethodPath(rpc.request), &queue);
  stream->StartCall(tag);
  const bool started = completed();

  absl::Status verdict;
  // A write fails when the server has answered early, so its answer is read all the same.
  for (bool more = started; more;) {
    stream->Write(rpc.request, tag);
    if (!completed()) break;
    const absl::StatusOr<bool> next = rpc.next_request ? rpc.next_request() : false;
    verdict = next.status();
    more = next.value_or(false);
    if (verdict.ok() && !more) {
      stream->WritesDone(tag);
      completed();
    }
  }
  while (started && verdict.ok()) {
    stream->Read(&rpc.response, tag);
    if (!completed()) break;
    if (rpc.on_response) verdict = rpc.on_response();
  }
  if (!verdict.ok()) context.TryCancel();
  stream->Finish(&answer, tag);
  completed();
  queue.Shutdown();
  while (queue.Next(&tag, &ok)) continue;
  return verdict;
}

// A token that is not the file's own was given for the old server, so it follows only to another port of that host.
ClientConfig ReadAgain(const ClientConfig& old) {
  const absl::StatusOr<ClientConfig> fresh = LoadClientConfig(old.file);
  // The file may be gone while the server starts again.
  if (!fresh.ok() || fresh->file.empty()) return old;
  const auto host = [](const std::string& address) { return address.substr(0, address.rfind(':')); };
  const absl::StatusOr<ClientConfig> saved = ReadClientConfig(old.file);
  const bool saved_for_it = saved.ok() && saved->address == fresh->address && saved->token == fresh->token;
  return saved_for_it || host(fresh->address) == host(old.address) ? *fresh : old;
}

class GrpcChannel final : public Channel {
 public:
  explicit GrpcChannel(ClientConfig config) : link_{std::move(config), nullptr} {}

  absl::Status Run(const Rpc& rpc) override {
    HF_ASSIGN_OR_RETURN(const Link link, Connect());
    grpc::ClientContext context;
    context.AddMetadata("authorization", "Bearer " + link.config.token);
    if (!rpc.lease_id.empty()) context.AddMetadata("hexforge-lease", rpc.lease_id);
    if (rpc.timeout != absl::InfiniteDuration()) context.set_deadline(absl::ToChronoTime(absl::Now() + rpc.timeout));
    const std::stop_callback on_stop(rpc.stop, [&] { context.TryCancel(); });
    grpc::Status answer;
    if (absl::Status verdict = Exchange(link.channel, context, rpc, answer); !verdict.ok()) return verdict;
    if (!IsNoAnswer(answer)) return {static_cast<absl::StatusCode>(answer.error_code()), answer.error_message()};
    if (rpc.stop.stop_requested()) return absl::CancelledError("stopped");
    const bool answered =
        answer.error_code() == grpc::UNAVAILABLE && link.channel->GetState(false) == GRPC_CHANNEL_READY;
    Drop(link);
    if (answered) {
      return absl::UnavailableError(
          absl::StrCat("the server at ", link.config.address, " cannot serve now: ", answer.error_message()));
    }
    return absl::UnavailableError(absl::StrCat("cannot reach the server at ", link.config.address, ": ", Reason(answer),
                                               TlsHint(answer, link.config.tls)));
  }

 private:
  struct Link {
    ClientConfig config;
    std::shared_ptr<grpc::Channel> channel;
  };

  absl::StatusOr<Link> Connect() {
    const absl::MutexLock lock(&mutex_);
    if (link_.channel != nullptr) return link_;
    if (dropped_ && !link_.config.file.empty()) link_.config = ReadAgain(link_.config);
    const absl::StatusOr<std::shared_ptr<grpc::Channel>> dialled = Dial(link_.config);
    // A certificate and its key may be halfway through their renewal.
    if (!dialled.ok()) return absl::UnavailableError(dialled.status().message());
    link_.channel = *dialled;
    return link_;
  }

  // RPCs under way keep the old channel alive.
  void Drop(const Link& failed) {
    const absl::MutexLock lock(&mutex_);
    if (link_.channel == failed.channel) link_.channel = nullptr;
    dropped_ = true;
  }

  absl::Mutex mutex_;
  Link link_ ABSL_GUARDED_BY(mutex_);
  bool dropped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

std::unique_ptr<Channel> OpenChannel(ClientConfig config) {
  // gRPC shuts down with its last channel, and starting it again for each new dial is slow.
  [[maybe_unused]] static const bool kept_running = (grpc_init(), true);
  return std::make_unique<GrpcChannel>(std::move(config));
}

}  // namespace hexforge
