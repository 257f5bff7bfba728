#include "common/qnn/models/hub/hub_config.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/ids/ids.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxConfigBytes = 16 << 20;
constexpr int64_t kLongestSide = 16384;
constexpr int64_t kUsualSide = 224, kUsualTokens = 128, kSecondOfSound = 16000;

Json Parse(absl::string_view bytes) {
  if (bytes.size() > kMaxConfigBytes) return {};
  return Json::parse(bytes.begin(), bytes.end(), nullptr, /*allow_exceptions=*/false);
}

// Null if it is not there.
const Json& At(const Json& json, const std::string& pointer) {
  static const auto& absent = *new Json;
  const Json::json_pointer path(pointer);
  return json.contains(path) ? json.at(path) : absent;
}

int64_t SizeOr(const Json& json, int64_t otherwise) {
  return json.is_number_unsigned() && json > 0 && json <= kLongestSide ? json.get<int64_t>() : otherwise;
}

struct Axis {
  int64_t size;
  // Set if the user may choose another size.
  const char* symbol = nullptr;
};

void AddInput(const std::string& name, const char* dtype, const std::vector<Axis>& axes, v1::ModelInfo& info) {
  v1::Tensor& input = *info.add_inputs();
  input.set_name(name);
  input.set_dtype(dtype);
  for (const Axis& axis : axes) {
    input.add_shape(axis.symbol != nullptr ? -1 : axis.size);
    if (axis.symbol == nullptr) continue;
    v1::DynamicDimension& dimension = *info.add_dynamic_dimensions();
    dimension.set_input(name);
    dimension.set_axis(input.shape_size() - 1);
    dimension.set_symbol(axis.symbol);
    dimension.set_factor(1);
    dimension.set_min(1);
    dimension.set_example(axis.size);
  }
}

void AddPicture(const std::string& name, int64_t channels, int64_t height, int64_t width, v1::ModelInfo& info) {
  AddInput(name, "float32", {{1, "batch"}, {channels}, {height, "height"}, {width, "width"}}, info);
}

bool IsHubConfig(absl::string_view bytes) {
  if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(bytes.substr(0, 100)), "{")) return false;
  const Json config = Parse(bytes);
  return At(config, "/model_type").is_string() || At(config, "/pretrained_cfg").is_object();
}

absl::Status ReadHubConfig(absl::string_view bytes, v1::ModelInfo& info) {
  const Json config = Parse(bytes);
  if (At(config, "/pretrained_cfg").is_object()) {
    const auto size = [&](const char* axis, int64_t usual) {
      return SizeOr(At(config, absl::StrCat("/pretrained_cfg/input_size/", axis)), usual);
    };
    AddPicture("x", size("0", 3), size("1", kUsualSide), size("2", kUsualSide), info);
    return absl::OkStatus();
  }
  const auto has = [&](const char* key) { return config.contains(key); };
  const auto refuse = [&](absl::string_view why, absl::string_view fix) {
    const std::string type = Quoted(config["model_type"].get<std::string>());
    *info.add_problems() =
        MakeDiagnosis(Cause::kUnsupportedArchitecture, absl::StrCat("A ", type, " model ", why), fix);
  };
  const bool sees = has("num_channels") || has("image_size") || has("backbone_config");
  if (has("quantization_config")) {
    refuse("that is quantized for a GPU cannot be exported.", "Give the float model, and a --precision.");
  } else if (has("text_config") || has("vision_config") || (At(config, "/is_encoder_decoder") == true && !sees)) {
    refuse("has several parts, which an app calls in turn.",
           "Export each part with torch.export, and compile them together with --graph.");
  } else if (sees) {
    const int64_t side = SizeOr(At(config, "/image_size"), kUsualSide);
    AddPicture("pixel_values", SizeOr(At(config, "/num_channels"), 3), side, side, info);
  } else if (has("conv_dim")) {
    AddInput("input_values", "float32", {{1, "batch"}, {kSecondOfSound, "length"}}, info);
  } else if (has("vocab_size")) {
    const int64_t length = std::min(kUsualTokens, SizeOr(At(config, "/max_position_embeddings"), kUsualTokens));
    const std::vector<Axis> axes = {{1, "batch"}, {length, "length"}};
    AddInput("input_ids", "int64", axes, info);
    AddInput("attention_mask", "int64", axes, info);
    if (SizeOr(At(config, "/type_vocab_size"), 0) > 1) AddInput("token_type_ids", "int64", axes, info);
  } else {
    refuse("takes neither text, pictures nor sound, as far as its config says.", "Export it with torch.export.");
  }
  return absl::OkStatus();
}

// One number or three.
void AddNumbers(const Json& json, google::protobuf::RepeatedField<double>& numbers) {
  for (const Json& each : json.is_array() && json.size() != 1 && json.size() != 3 ? Json() : json) {
    if (each.is_number()) numbers.Add(each.get<double>());
  }
}

void ReadTimmPictures(const Json& settings, HubPictures& pictures) {
  AddNumbers(At(settings, "/mean"), *pictures.spec.mutable_mean());
  AddNumbers(At(settings, "/std"), *pictures.spec.mutable_std());
  const Json& share = At(settings, "/crop_pct");
  const auto side = static_cast<double>(SizeOr(At(settings, "/input_size/1"), 0));
  if (share.is_number() && share > 0.5 && share < 1)
    pictures.spec.set_resize(static_cast<int>(side / share.get<double>()));
}

void ReadProcessorPictures(const Json& settings, HubPictures& pictures) {
  if (At(settings, "/do_normalize") == false) {
    pictures.spec.add_mean(0);
    pictures.spec.add_std(1);
  } else {
    AddNumbers(At(settings, "/image_mean"), *pictures.spec.mutable_mean());
    AddNumbers(At(settings, "/image_std"), *pictures.spec.mutable_std());
  }
  // Such a model counts its pixels another way, which the user must then say.
  const Json& factor = At(settings, "/rescale_factor");
  const auto is_set = [&](const char* key) { return At(settings, key) == true; };
  // EfficientNet's divides by the deviation twice, unless `include_top` is false.
  const bool divides_twice = At(settings, "/image_processor_type").dump().starts_with("\"EfficientNet") &&
                             At(settings, "/include_top") != false;
  if (At(settings, "/do_rescale") == false || (factor.is_number() && std::abs(255 * factor.get<double>() - 1) > 1e-4) ||
      is_set("/do_flip_channel_order") || is_set("/rescale_offset") || is_set("/include_top") || divides_twice) {
    pictures.spec.Clear();
  }
  const bool crops = settings.contains("crop_size") && At(settings, "/do_center_crop") != false;
  const Json& size = At(settings, crops ? "/crop_size" : "/size");
  pictures.height = SizeOr(At(size, "/height"), SizeOr(size, 0));
  pictures.width = SizeOr(At(size, "/width"), SizeOr(size, 0));
  const int64_t shorter = SizeOr(At(settings, "/size/shortest_edge"), SizeOr(At(settings, "/size"), 0));
  if (crops && shorter > pictures.height) pictures.spec.set_resize(static_cast<int>(shorter));
}

}  // namespace

HubPictures ReadHubPictures(absl::string_view config, absl::string_view preprocessor) {
  HubPictures pictures;
  if (const Json parsed = Parse(config); At(parsed, "/pretrained_cfg").is_object()) {
    ReadTimmPictures(At(parsed, "/pretrained_cfg"), pictures);
  } else {
    ReadProcessorPictures(Parse(preprocessor), pictures);
  }
  return pictures;
}

extern const SourceFormat kHub{.id = v1::MODEL_FORMAT_HUB,
                               .name = "transformers and timm",
                               .extension = ".json",
                               .runtime = v1::BINARY_FORMAT_PTE,
                               .recognizes = IsHubConfig,
                               .read = ReadHubConfig,
                               .converts_to = v1::MODEL_FORMAT_PT2,
                               .step_file = "config.json"};

}  // namespace hexforge
