#include "tests/server/service.h"

#include "common/os/digest.h"
#include "server/store/disk_blob_store.h"
#include "server/store/postgres/postgres_database.h"
#include "server/store/sqlite_database.h"
#include "tests/server/watched_stores.h"
#include "tests/storage/postgres_schema.h"

namespace hexforge {
namespace {

// Protobuf fields, for numbers under 16 and values and lengths under 128.
std::string Number(int field, int value) { return {static_cast<char>(field << 3), static_cast<char>(value)}; }
std::string Bytes(int field, const std::string& bytes) {
  return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

}  // namespace

std::string TinyModel(int seed, const std::string& note) {
  const std::string type = Bytes(2, Bytes(1, Number(1, 1) + Bytes(2, Bytes(1, Number(1, 1)) + Bytes(1, Number(1, 4)))));
  const std::string add = Bytes(1, "x") + Bytes(1, "w") + Bytes(2, "y") + Bytes(4, "Add");
  const std::string weight = Number(2, 1) + Bytes(8, "w") + Bytes(9, absl::StrCat(1000 + seed));
  const std::string graph = Bytes(1, add) + Bytes(2, "g") + Bytes(5, weight) + Bytes(11, Bytes(1, "x") + type) +
                            Bytes(12, Bytes(1, "y") + type);
  return Number(1, 8) + Bytes(6, note) + Bytes(7, graph) + Bytes(8, Number(2, 17));
}

Stores ServiceTest::OpenWatchedStores() {
  const auto clock = [this] { return absl::FromUnixSeconds(now_seconds_); };
  if (postgres_url_.empty()) postgres_url_ = NewPostgresSchema();
  auto database = postgres_url_.empty() ? OpenSqliteDatabase(folder_.path() / "db", clock)
                                        : OpenPostgresDatabase({.url = postgres_url_, .clock = clock});
  return {postgres_url_.empty() ? Dialect::kSqlite : Dialect::kPostgres,
          std::make_unique<WatchedDatabase>(std::move(database).value()),
          std::make_unique<WatchedBlobStore>(OpenDiskBlobStore(folder_.path() / "blobs").value())};
}

std::unique_ptr<Core> ServiceTest::OpenCore() {
  Stores stores = OpenWatchedStores();
  return std::make_unique<Core>(std::move(stores.database), std::move(stores.blobs), SocCatalogue::BuiltIn(), options_);
}

void ServiceTest::Restart() {
  core_.reset();
  core_ = OpenCore();
  ASSERT_OK(core_->Sweep());
}

void ServiceTest::Pass(absl::Duration duration) {
  for (int64_t left = absl::ToInt64Seconds(duration); left > 0; left -= 5) {
    now_seconds_ += std::min<int64_t>(left, 5);
    for (const v1::Worker& worker : alive_) Announce(worker);
    ASSERT_OK(core_->Sweep());
  }
}

v1::File ServiceTest::Upload(const std::string& name, const std::string& bytes) {
  v1::File file;
  file.set_name(name);
  file.set_sha256(Sha256Hex(bytes));
  file.set_size_bytes(std::ssize(bytes));
  if (const auto writer = core_->blobs.Upload({kProject, file.sha256()}, file.size_bytes(), 0).value()) {
    EXPECT_OK(writer->Append(bytes));
    EXPECT_OK(writer->Commit());
  }
  EXPECT_OK(core_->jobs.ResumeAfterUpload());
  return file;
}

std::filesystem::path ServiceTest::BlobPath(const v1::File& file) const {
  return folder_.path() / "blobs" / kProject / file.sha256().substr(0, 2) / file.sha256();
}

bool ServiceTest::IsStored(const v1::File& file) { return core_->store->Check({kProject, file.sha256()}).ok(); }

v1::Job ServiceTest::Request(int seed, const std::vector<std::string>& socs) {
  v1::Job job;
  *job.mutable_compile()->add_graphs()->mutable_model() = Upload("net.onnx", TinyModel(seed));
  job.mutable_compile()->mutable_socs()->Add(socs.begin(), socs.end());
  job.mutable_compile()->set_no_validate(true);
  return job;
}

absl::StatusOr<v1::Job> ServiceTest::TrySubmit(const v1::Job& job, const std::string& request_id) {
  v1::SubmitJobRequest request;
  *request.mutable_job() = job;
  if (job.compile().has_validation()) request.mutable_job()->mutable_compile()->clear_no_validate();
  request.set_request_id(request_id);
  return core_->jobs.Submit(kProject, "tester", request);
}

std::string ServiceTest::Log(const v1::Job& job) {
  v1::StreamLogsRequest request;
  request.set_id(job.id());
  std::string log;
  const auto take = [&](const v1::StreamLogsResponse& piece) { return !(log += piece.data()).empty(); };
  EXPECT_OK(core_->reader.StreamLogs(kProject, request, take, [] { return false; }));
  return log;
}

v1::Worker ServiceTest::Worker(const std::string& name, const std::vector<std::string>& socs) {
  v1::Worker worker;
  worker.set_id(RandomHex(4));
  worker.set_name(name);
  worker.mutable_socs()->Add(socs.begin(), socs.end());
  worker.set_slots(1);
  worker.set_step_memory_bytes(int64_t{4} << 30);
  v1::Toolchain& toolchain = *worker.add_toolchains();
  toolchain.set_name("first");
  toolchain.set_fingerprint("first build");
  v1::Compiler& compiler = *toolchain.add_compilers();
  compiler.set_format(v1::MODEL_FORMAT_ONNX);
  compiler.add_backends(v1::BACKEND_HTP);
  for (const char* precision : {"fp16", "8a8w"}) compiler.add_precisions(precision);
  for (const char* option : {"vtcm_mb", "several_graphs", "several_socs"}) compiler.add_options(option);
  (*compiler.mutable_lacks())["BACKEND_LPAI"] = "Install the full SDK.";
  return worker;
}

v1::Worker ServiceTest::Farm(const std::string& serial, const std::string& soc, bool emulated) {
  v1::Worker farm;
  farm.set_id(RandomHex(4));
  farm.set_name("farm-" + serial);
  v1::Device& device = *farm.add_devices();
  device.set_serial(serial);
  device.set_soc(soc);
  device.set_emulated(emulated);
  device.set_state(v1::DEVICE_STATE_IDLE);
  device.add_formats(v1::MODEL_FORMAT_ONNX);
  v1::KitInfo& kit = *device.add_kits();
  kit.set_backend(v1::BACKEND_HTP);
  for (const char* runner : {"qnn_executor_runner", "qnn-net-run", "qnn_llama_runner"}) kit.add_runners(runner);
  return farm;
}

void ServiceTest::Announce(const v1::Worker& worker) {
  v1::AnnounceRequest request;
  *request.mutable_worker() = worker;
  ASSERT_OK(core_->scheduler.Announce(request));
}

std::optional<v1::Lease> ServiceTest::Claim(const v1::Worker& worker, std::string lease_id) {
  v1::ClaimStepRequest request;
  request.set_worker_id(worker.id());
  if (!worker.devices().empty()) request.set_device(worker.devices(0).serial());
  request.set_lease_id(lease_id.empty() ? RandomHex(8) : std::move(lease_id));
  const v1::ClaimStepResponse response = core_->scheduler.Claim(kProject, request, [] { return false; }).value();
  return response.has_lease() ? std::optional(response.lease()) : std::nullopt;
}

v1::TaskResult ServiceTest::Result(const v1::Lease& lease, double sqnr_db) {
  v1::TaskResult result;
  if (lease.task().has_quantize()) {
    *result.add_files() = Upload("quantized.onnx", RandomHex(50));
    result.add_notices()->set_text("calibrated on noise");
  } else if (lease.task().has_compile()) {
    *result.add_files() = Upload("model_ctx.onnx", RandomHex(50));
    result.mutable_compile()->set_partitions(1);
    result.mutable_compile()->set_precision(lease.task().compile().options().precision());
  } else if (lease.task().has_layers()) {
    result.mutable_layers();
  } else if (lease.task().has_reference()) {
    *result.add_files() = Upload("golden_0_0.raw", RandomHex(8));
    result.mutable_reference()->set_samples(1);
    result.mutable_reference()->add_outputs()->set_name("y");
  } else {
    result.mutable_validation()->add_outputs()->set_sqnr_db(sqnr_db);
  }
  return result;
}

absl::Status ServiceTest::Finish(const v1::Lease& lease, const v1::TaskResult& result) {
  v1::FinishStepRequest request;
  request.set_lease_id(lease.id());
  *request.mutable_result() = result;
  return core_->scheduler.Finish(kProject, request);
}

absl::Status ServiceTest::FailWith(const v1::Lease& lease, v1::Fault fault) {
  v1::TaskResult result;
  result.mutable_failure()->set_fault(fault);
  return Finish(lease, result);
}

absl::Status ServiceTest::Renew(const v1::Lease& lease, const std::string& log, int64_t offset) {
  v1::RenewLeaseRequest request;
  request.set_lease_id(lease.id());
  request.set_log(log);
  request.set_log_offset(offset);
  return core_->scheduler.Renew(kProject, request);
}

int ServiceTest::Drain(const v1::Worker& worker) {
  int steps = 0;
  for (; const std::optional<v1::Lease> lease = Claim(worker); ++steps) EXPECT_OK(Finish(*lease, Result(*lease)));
  return steps;
}

}  // namespace hexforge
