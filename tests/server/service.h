// The server's core on a real database and disk, with a clock that tests move and workers that tests play.
// The database is SQLite, or PostgreSQL under tests/storage/test_contract.py, which skips tests named for SQLite.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "server/core/core.h"
#include "server/upkeep/stores.h"
#include "tests/support/expect.h"

namespace hexforge {

inline constexpr char kProject[] = "default";

// A real ONNX model with the input `x` of 1x4. Each seed gives other weights; `note` changes only a debug field.
std::string TinyModel(int seed, const std::string& note = "");

class ServiceTest : public testing::Test {
 protected:
  void SetUp() override { Restart(); }

  // They fail the test if the blob store is called inside a transaction.
  Stores OpenWatchedStores();
  // Another server on the same data.
  std::unique_ptr<Core> OpenCore();
  // Opens the same data anew, as after a crash.
  void Restart();
  // Moves the clock as if the server had been sweeping, and the workers in `alive_` announcing, all along.
  void Pass(absl::Duration duration);

  v1::File Upload(const std::string& name, const std::string& bytes);
  std::filesystem::path BlobPath(const v1::File& file) const;
  bool IsStored(const v1::File& file);

  // Only a compile. It is submitted as unchecked, unless a test gives it a validation.
  v1::Job Request(int seed = 0, const std::vector<std::string>& socs = {"SM8650"});
  absl::StatusOr<v1::Job> TrySubmit(const v1::Job& job, const std::string& request_id = "");
  v1::Job Submit(const v1::Job& job) { return TrySubmit(job).value(); }
  v1::Job Get(const v1::Job& job) { return core_->reader.Get(kProject, job.id()).value(); }
  std::string Log(const v1::Job& job);

  static v1::Worker Worker(const std::string& name, const std::vector<std::string>& socs = {});
  static v1::Worker Farm(const std::string& serial, const std::string& soc, bool emulated);
  void Announce(const v1::Worker& worker);

  // Without waiting. A farm claims for its first device.
  std::optional<v1::Lease> Claim(const v1::Worker& worker, std::string lease_id = "");
  // What a sound worker or farm would give.
  v1::TaskResult Result(const v1::Lease& lease, double sqnr_db = 40);
  absl::Status Finish(const v1::Lease& lease, const v1::TaskResult& result);
  absl::Status FailWith(const v1::Lease& lease, v1::Fault fault);
  absl::Status Renew(const v1::Lease& lease, const std::string& log = "", int64_t offset = 0);
  // Runs steps until none is left, and gives how many.
  int Drain(const v1::Worker& worker);

  const TempFolder folder_ = TempFolder::Create().value();
  std::atomic<int64_t> now_seconds_ = 1'800'000'000;
  std::string postgres_url_;
  Core::Options options_;
  std::unique_ptr<Core> core_;
  std::vector<v1::Worker> alive_;
  const v1::Worker worker_ = Worker("w");
};

}  // namespace hexforge
