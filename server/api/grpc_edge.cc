#include "server/api/grpc_edge.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/support/server_interceptor.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "google/protobuf/descriptor.h"
#include "server/events/events.h"

namespace hexforge {
namespace {

// Lives as long as its call.
class RpcTimer final : public grpc::experimental::Interceptor {
 public:
  explicit RpcTimer(std::string method) : method_(std::move(method)) {}
  ~RpcTimer() override { RecordRpc(method_, code_, absl::Now() - start_); }

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(grpc::experimental::InterceptionHookPoints::PRE_SEND_STATUS)) {
      code_ = static_cast<absl::StatusCode>(batch->GetSendStatus().error_code());
    }
    batch->Proceed();
  }

 private:
  const std::string method_;
  const absl::Time start_ = absl::Now();
  absl::StatusCode code_ = absl::StatusCode::kCancelled;
};

class RpcTimers final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  grpc::experimental::Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* info) override {
    // A caller can make up any number of names.
    const absl::string_view path = info->method() == nullptr ? "" : info->method();
    const google::protobuf::MethodDescriptor* method =
        google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
            absl::StrReplaceAll(absl::StripPrefix(path, "/"), {{"/", "."}}));
    if (method == nullptr || !RegisteredServices().contains(method->service()->full_name())) return nullptr;
    return new RpcTimer(absl::StrCat(method->service()->name(), "/", method->name()));
  }
};

std::shared_ptr<grpc::ServerCredentials> Credentials(const TlsKeys& keys) {
  if (keys.own.chain.empty()) return grpc::InsecureServerCredentials();
  // Users have no certificate, so it is the gate that demands one of workers.
  grpc::SslServerCredentialsOptions options(keys.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                                   : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys.client_ca;
  options.pem_key_cert_pairs.push_back({keys.own.key, keys.own.chain});
  return grpc::SslServerCredentials(options);
}

}  // namespace

GrpcEdge::GrpcEdge(Core& core, const AccessOptions& access) : gate_(*core.database, access) {
  for (const auto& [name, make] : RegisteredServices()) services_.push_back(make(core, gate_));
}

GrpcEdge::~GrpcEdge() {
  gate_.Close();
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
}

absl::StatusOr<int> GrpcEdge::Listen(const std::string& host, int port, const TlsKeys& keys) {
  const std::string address = JoinHostPort(host, port);
  int bound_port = 0;
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, Credentials(keys), &bound_port);
  // Otherwise a second server on this port would silently take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Pings free the calls and uploads of a client that vanished, and let clients notice that the server did.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  // A window that grows with the link would buffer as much of an upload as the disk is behind.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // The threads that are kept between calls. With the default of two, nearly every call under load starts a new one.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 64);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<RpcTimers>());
  builder.experimental().SetInterceptorCreators(std::move(factories));
  for (const auto& service : services_) builder.RegisterService(service.get());
  server_ = builder.BuildAndStart();
  if (server_ == nullptr || bound_port == 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address, "; if it is in use, choose another --port"));
  }
  for (const auto& [name, make] : RegisteredServices()) server_->GetHealthCheckService()->SetServingStatus(name, true);
  return bound_port;
}

std::shared_ptr<grpc::Channel> GrpcEdge::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

std::string JoinHostPort(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

}  // namespace hexforge
