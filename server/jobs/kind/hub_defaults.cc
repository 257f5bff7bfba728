#include "server/jobs/kind/hub_defaults.h"

#include <algorithm>
#include <set>

#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/language_models/file_names.h"
#include "common/qnn/models/hub/hub_config.h"
#include "server/jobs/kind/preflight.h"
#include "server/jobs/kind/spec_checks.h"

namespace hexforge {
namespace {

const v1::File* Beside(const v1::Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.external_data(), name, &v1::File::name);
  return found == graph.external_data().end() ? nullptr : &*found;
}

absl::StatusOr<HubPictures> ReadPictures(BlobStore& store, const std::string& project, const v1::Graph& graph) {
  HF_ASSIGN_OR_RETURN(const MappedFile config, store.Map({project, graph.model().sha256()}));
  const v1::File* file = Beside(graph, kHubPreprocessor);
  if (file == nullptr) return ReadHubPictures(config.bytes(), "");
  HF_ASSIGN_OR_RETURN(const MappedFile preprocessor, store.Map({project, file->sha256()}));
  return ReadHubPictures(config.bytes(), preprocessor.bytes());
}

// The other inputs follow from the first.
void SetShape(const v1::ModelInfo& model, const HubPictures& pictures, v1::Graph& graph) {
  v1::InputShape& shape = *graph.add_shapes();
  shape.set_name(model.inputs(0).name());
  *shape.mutable_dims() = model.inputs(0).shape();
  for (const v1::DynamicDimension& dimension : model.dynamic_dimensions()) {
    const int64_t side = dimension.symbol() == "height"  ? pictures.height
                         : dimension.symbol() == "width" ? pictures.width
                                                         : 0;
    if (dimension.input() == shape.name()) shape.set_dims(dimension.axis(), side > 0 ? side : dimension.example());
  }
}

}  // namespace

absl::Status ApplyHubDefaults(BlobStore& store, records::Job& job, v1::Graph& graph, v1::ModelInfo& model) {
  if (model.inputs().empty()) return absl::OkStatus();
  for (const v1::File& file : graph.external_data()) {
    if (file.name().ends_with(kHubWeightsSuffix) || file.name() == kHubWeightsIndex)
      model.add_external_data(file.name());
  }
  if (model.external_data().empty()) {
    *model.add_problems() = MakeDiagnosis(Cause::kMissingExternalData, "It came without its .safetensors weights.",
                                          "Give the model's folder as hf:FOLDER.");
  }
  HF_ASSIGN_OR_RETURN(HubPictures pictures, ReadPictures(store, job.project(), graph));
  if (graph.shapes().empty()) {
    SetShape(model, pictures, graph);
  } else {
    // It goes with the model's own size.
    pictures.spec.clear_resize();
  }
  HF_ASSIGN_OR_RETURN(const std::set<SampleForm> forms, FormsOfSamples(store, job.project(), graph));
  const bool needs_mean = forms.contains(SampleForm::kPictures) || !job.view().compile().options().pixels().empty();
  if (needs_mean && graph.pictures().mean().empty() && CheckPictureSpec(pictures.spec).ok()) {
    if (graph.pictures().resize() > 0) pictures.spec.set_resize(graph.pictures().resize());
    *graph.mutable_pictures() = pictures.spec;
  }
  const v1::File* tokenizer = Beside(graph, kHubTokenizer);
  if (tokenizer != nullptr && forms.contains(SampleForm::kText) && !graph.has_tokenizer()) {
    *graph.mutable_tokenizer() = *tokenizer;
  }
  return absl::OkStatus();
}

}  // namespace hexforge
