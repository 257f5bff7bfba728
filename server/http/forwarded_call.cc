#include "server/http/forwarded_call.h"

#include <grpcpp/channel.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace hexforge {

using google::protobuf::Message;

ForwardedCall::ForwardedCall(const std::shared_ptr<grpc::Channel>& channel,
                             const google::protobuf::MethodDescriptor& method, const std::string& token)
    : path_(absl::StrCat("/", method.service()->full_name(), "/", method.name())),
      response_(NewMessage(*method.output_type())) {
  context_.AddMetadata("authorization", "Bearer " + token);
  stream_ = grpc::TemplatedGenericStub<Message, Message>(channel).PrepareCall(&context_, path_, &queue_);
  stream_->StartCall(this);
  writable_ = Await();
  ended_ = !writable_;
  // In-process, nothing is buffered: a service that answers early would wait for a read while we wait in a write.
  if (writable_) StartRead();
}

ForwardedCall::~ForwardedCall() {
  if (!finished_) {
    context_.TryCancel();
    Finish().IgnoreError();
  }
  queue_.Shutdown();
  while (Await()) continue;
}

bool ForwardedCall::Write(const Message& request) {
  if (!writable_ || read_) return false;
  stream_->Write(request, this);
  return writable_ = Await();
}

ForwardedCall::Reading ForwardedCall::Read(absl::Duration patience) {
  if (std::exchange(writable_, false)) {
    stream_->WritesDone(this);
    Await();
  }
  if (ended_) return Reading::kEnded;
  if (!reading_) StartRead();
  if (!read_) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(absl::Now() + patience)) == grpc::CompletionQueue::TIMEOUT) {
      return Reading::kNothingYet;
    }
    read_ = ok;
  }
  reading_ = false;
  ended_ = !*std::exchange(read_, std::nullopt);
  return ended_ ? Reading::kEnded : Reading::kMessage;
}

absl::Status ForwardedCall::Finish() {
  while (Read() != Reading::kEnded) continue;
  if (!std::exchange(finished_, true)) {
    stream_->Finish(&status_, this);
    Await();
  }
  return {static_cast<absl::StatusCode>(status_.error_code()), status_.error_message()};
}

void ForwardedCall::StartRead() {
  reading_ = true;
  stream_->Read(response_.get(), &read_);
}

bool ForwardedCall::Await() {
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok); read_ = ok) {
    if (tag != &read_) return ok;
  }
  return false;
}

const google::protobuf::MethodDescriptor* FindMethod(const std::string& name) {
  return google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
}

std::unique_ptr<Message> NewMessage(const google::protobuf::Descriptor& type) {
  return std::unique_ptr<Message>(google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type)->New());
}

}  // namespace hexforge
