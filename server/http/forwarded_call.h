// A call to this server's own gRPC services, with the token of an HTTP request.
#pragma once

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"

namespace hexforge {

// Write the requests, then read until kEnded, then Finish. Dropping it earlier cancels the call. Not thread-safe.
class ForwardedCall {
 public:
  enum class Reading { kMessage, kNothingYet, kEnded };

  ForwardedCall(const std::shared_ptr<grpc::Channel>& channel, const google::protobuf::MethodDescriptor& method,
                const std::string& token);
  ~ForwardedCall();

  // False if the service has answered already.
  bool Write(const google::protobuf::Message& request);
  Reading Read(absl::Duration patience = absl::InfiniteDuration());
  // What the last kMessage brought, until the next Read.
  const google::protobuf::Message& response() const { return *response_; }
  // Drops what is left of the responses, but for the last.
  absl::Status Finish();

 private:
  // A read has the tag `&read_`. Of the other operations, one is under way at a time.
  void StartRead();
  // For the operation that is not a read.
  bool Await();

  const std::string path_;
  const std::unique_ptr<google::protobuf::Message> response_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<google::protobuf::Message, google::protobuf::Message>> stream_;
  grpc::Status status_;
  bool writable_ = false;
  bool reading_ = false;
  // Whether the read that is under way brought a message, once that is known.
  std::optional<bool> read_;
  bool ended_ = false;
  bool finished_ = false;
};

// By a name such as "hexforge.v1.JobService.GetJob". Null if there is none.
const google::protobuf::MethodDescriptor* FindMethod(const std::string& name);
std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor& type);

}  // namespace hexforge
