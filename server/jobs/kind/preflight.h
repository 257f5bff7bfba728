// Reading a model and its data, to find what is wrong before any step runs.
#pragma once

#include <set>
#include <vector>

#include "common/qnn/models/checks.h"
#include "common/qnn/models/raw_samples.h"
#include "server/cache/blobs.h"
#include "server/store/records.pb.h"

namespace hexforge {

Files FilesOf(const v1::Graph& graph);

// What `hexforge compile` needs before a flag's value, for that to be about this graph.
std::string GraphPrefix(const v1::Graph& graph);

// Adds one to the job's `graphs`, and what is wrong to its `problems`.
absl::Status CheckGraph(Database& database, BlobStore& store, v1::Graph& graph, records::Job& job);
// With only what the graph says of how to read them.
SampleUse UseOfSamples(const v1::Graph& graph);
absl::Status CheckSampleFile(BlobStore& store, const v1::File& file, const std::vector<v1::Tensor>& inputs,
                             const SampleUse& use, records::Job& job);

// Deletes what preflight remembers of it.
void ForgetModel(Transaction& tx, const BlobId& id);

// Adds a problem if the graphs say how to read pictures or text, and none has any. A batch's cell only loses those
// settings, which its suite may share among all models.
absl::Status CheckWaysToRead(BlobStore& store, const std::vector<v1::Graph*>& graphs, records::Job& job);

// Of its calibration samples and its inputs.
absl::StatusOr<std::set<SampleForm>> FormsOfSamples(BlobStore& store, const std::string& project,
                                                    const v1::Graph& graph);

// Whether the toolchain can load the model, or convert it.
std::vector<v1::Diagnosis> CheckLoadable(const records::CheckedGraph& graph, const v1::Toolchain& toolchain);

}  // namespace hexforge
