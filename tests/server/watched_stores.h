// A database and a blob store that pass every call on. They fail the test that calls the store inside a transaction.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "common/os/status.h"
#include "server/store/blob_store.h"
#include "server/store/database.h"

namespace hexforge {

class WatchedDatabase : public Database {
 public:
  explicit WatchedDatabase(std::unique_ptr<Database> real) : real_(std::move(real)) {}

  absl::Status Write(Body body) override { return Watch(&Database::Write, body); }
  absl::Status Contend(Body body) override { return Watch(&Database::Contend, body); }
  absl::Status Read(Body body) override { return Watch(&Database::Read, body); }
  Subscription Subscribe(const std::string& topic) override { return real_->Subscribe(topic); }

  static inline thread_local bool in_transaction = false;
  std::atomic<int> transactions = 0;

 private:
  absl::Status Watch(absl::Status (Database::*transact)(Body), Body body) {
    ++transactions;
    // The body may run on another writer's thread.
    return (*real_.*transact)([&](Transaction& tx) {
      in_transaction = true;
      absl::Status status = body(tx);
      in_transaction = false;
      return status;
    });
  }

  const std::unique_ptr<Database> real_;
};

class WatchedBlobStore : public BlobStore {
 public:
  explicit WatchedBlobStore(std::unique_ptr<BlobStore> real) : real_(std::move(real)) {}

  absl::StatusOr<std::unique_ptr<BlobWriter>> Write(const BlobId& id, int64_t offset) override {
    HF_RETURN_IF_ERROR(Watch("Write"));
    return real_->Write(id, offset);
  }
  int64_t Received(const BlobId& id) override { return Watch("Received").ok() ? real_->Received(id) : 0; }
  absl::StatusOr<int64_t> Check(const BlobId& id) override {
    HF_RETURN_IF_ERROR(Watch("Check"));
    return real_->Check(id);
  }
  absl::Status Read(const BlobId& id, int64_t offset,
                    absl::FunctionRef<absl::Status(absl::string_view)> take) override {
    HF_RETURN_IF_ERROR(Watch("Read"));
    return real_->Read(id, offset, take);
  }
  absl::StatusOr<MappedFile> Map(const BlobId& id) override {
    HF_RETURN_IF_ERROR(Watch("Map"));
    return real_->Map(id);
  }
  absl::Status Remove(const BlobId& id) override {
    HF_RETURN_IF_ERROR(Watch("Remove"));
    return real_->Remove(id);
  }
  absl::Status List(absl::FunctionRef<absl::Status(const BlobId&)> take) override {
    HF_RETURN_IF_ERROR(Watch("List"));
    return real_->List(take);
  }
  absl::Status FreeHidden(const BlobId& id) override {
    HF_RETURN_IF_ERROR(Watch("FreeHidden"));
    return real_->FreeHidden(id);
  }

  // Given the name of each call. It may hold the call up, or fail it.
  std::function<absl::Status(absl::string_view)> before_call;

 private:
  absl::Status Watch(absl::string_view call) const {
    EXPECT_FALSE(WatchedDatabase::in_transaction) << "BlobStore::" << call << " was called inside a transaction";
    return before_call ? before_call(call) : absl::OkStatus();
  }

  const std::unique_ptr<BlobStore> real_;
};

}  // namespace hexforge
