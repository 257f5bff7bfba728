// What a transformers or timm model's own files say, for what a request leaves open.
#pragma once

#include "server/store/blob_store.h"
#include "server/store/records.pb.h"

namespace hexforge {

// Gives the graph its shapes, and where its samples or its pixels need them, its mean and std or its tokenizer. Gives
// `model` the weights as its external data.
absl::Status ApplyHubDefaults(BlobStore& store, records::Job& job, v1::Graph& graph, v1::ModelInfo& model);

}  // namespace hexforge
