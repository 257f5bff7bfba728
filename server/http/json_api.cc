// Every RPC that takes one request, as JSON over POST.
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/os/status.h"
#include "common/text/json.h"
#include "common/text/printable.h"
#include "server/access/options.h"
#include "server/http/forwarded_call.h"
#include "server/http/routes.h"

namespace hexforge {
namespace {

// How soon a stream notices that its client has gone, or that the server is closing.
constexpr absl::Duration kLookInterval = absl::Milliseconds(250);
// Keeps proxies from closing a quiet stream.
constexpr absl::Duration kHeartbeatInterval = absl::Seconds(10);

// Sends the next line, if one is due. False ends the connection.
bool Relay(ForwardedCall& call, absl::Time& last_line, httplib::DataSink& sink) {
  const auto send = [&](std::string line) {
    last_line = absl::Now();
    line += '\n';
    return sink.write(line.data(), line.size());
  };
  switch (call.Read(kLookInterval)) {
    case ForwardedCall::Reading::kMessage:
      return send(absl::StrCat(R"({"result":)", CompactJson(call.response()), "}"));
    case ForwardedCall::Reading::kNothingYet:
      return absl::Now() - last_line < kHeartbeatInterval ? sink.is_writable() : send("");
    case ForwardedCall::Reading::kEnded:
      if (const absl::Status status = call.Finish(); !status.ok() && !send(ErrorJson(status))) return false;
      sink.done();
      break;
  }
  return true;
}

}  // namespace

absl::Status CallMethod(Exchange& exchange) {
  const auto* method = FindMethod("hexforge.v1." + absl::StrReplaceAll(exchange.rest, {{"/", "."}}));
  if (method == nullptr || method->service()->name() == "LeaseService") {
    return absl::NotFoundError(absl::StrCat("there is no method '", Printable(exchange.rest, 200), "' over HTTP"));
  }
  if (method->client_streaming()) {
    return absl::InvalidArgumentError(method->name() + " needs gRPC; to upload a file, POST it to /api/files");
  }
  const Quota::Share share = method->server_streaming() ? exchange.site.streams.Take() : nullptr;
  if (method->server_streaming() && share == nullptr) {
    return absl::ResourceExhaustedError("the server has too many open streams; try again later");
  }
  HF_ASSIGN_OR_RETURN(const std::string json, exchange.ReadJson(kMaxMessageBytes));
  const std::unique_ptr<google::protobuf::Message> request = NewMessage(*method->input_type());
  HF_RETURN_IF_ERROR(Annotate(FromJson(json, *request), "the body is not the JSON of a " + request->GetTypeName()));

  const auto call = std::make_shared<ForwardedCall>(exchange.site.channel, *method, exchange.token);
  call->Write(*request);
  if (!method->server_streaming()) {
    HF_RETURN_IF_ERROR(call->Finish());
    return exchange.SendJson(CompactJson(call->response()));
  }
  // Otherwise nginx holds the lines back.
  exchange.response.set_header("X-Accel-Buffering", "no");
  exchange.response.set_chunked_content_provider(
      "application/x-ndjson", [share, call, last_line = absl::Now()](size_t, httplib::DataSink& sink) mutable {
        return Relay(*call, last_line, sink);
      });
  return absl::OkStatus();
}

}  // namespace hexforge
