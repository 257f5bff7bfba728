// The server's parts, wired together. They know nothing of gRPC or HTTP.
#pragma once

#include <memory>

#include "server/jobs/jobs.h"
#include "server/jobs/reader.h"

namespace hexforge {

// Thread-safe, as each part is.
struct Core {
  struct Options {
    Blobs::Options blobs;
    Jobs::Options jobs;
    Scheduler::Options scheduler;
  };

  Core(std::unique_ptr<Database> opened, std::unique_ptr<BlobStore> blob_store, SocCatalogue catalogue,
       const Options& options);

  // Ends the leases, workers and jobs whose time is up.
  absl::Status Sweep();

  const std::unique_ptr<Database> database;
  const std::unique_ptr<BlobStore> store;
  const SocCatalogue socs;
  Blobs blobs;
  Jobs jobs;
  JobReader reader;
  Scheduler scheduler;
};

}  // namespace hexforge
