#include <algorithm>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/ids/ids.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/dynamic_dimension.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

using Shape = std::vector<int64_t>;
using Dimension = v1::DynamicDimension;

// Fit to paste into a shell, whatever the name.
std::string ShapeFlag(absl::string_view name, const Shape& shape) {
  const std::string value = absl::StrCat(name, "=", FormatShape(shape));
  const bool plain = std::all_of(value.begin(), value.end(),
                                 [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_.:/=-", c); });
  return absl::StrCat("--shape ", plain ? value : absl::StrCat("'", absl::StrReplaceAll(value, {{"'", "'\\''"}}), "'"));
}

std::string Where(const Dimension& dimension) {
  return absl::StrCat("dimension ", dimension.axis(), " of ", Quoted(dimension.input()));
}

// For a model that has no example: a batch of one, an RGB image of 224 by 224, or 128 tokens.
int64_t UsualSize(int axis, size_t rank) {
  if (axis == 0) return 1;
  if (rank != 4) return 128;
  return axis == 1 ? 3 : 224;
}

struct Input {
  std::string name;
  // As the model has it, until it is fixed.
  Shape shape;
  std::vector<const Dimension*> dynamic;
  bool unranked = false;
  const v1::InputShape* given = nullptr;
};

class Fixer {
 public:
  explicit Fixer(const v1::ModelInfo& model) : model_(model) {
    for (const v1::Tensor& tensor : model.inputs()) {
      index_.try_emplace(tensor.name(), inputs_.size());
      names_.push_back(tensor.name());
      inputs_.push_back({tensor.name(), {tensor.shape().begin(), tensor.shape().end()}});
    }
    for (const Dimension& dimension : model.dynamic_dimensions()) {
      Input* input = Find(dimension.input());
      if (input && dimension.axis() >= 0 && dimension.axis() < std::ssize(input->shape)) {
        input->dynamic.push_back(&dimension);
      }
    }
    for (const std::string& name : model.unranked_inputs()) {
      if (Input* input = Find(name)) input->unranked = true;
    }
  }

  FixedInputs Fix(const v1::Graph& graph) && {
    if (static_cast<uint64_t>(graph.shapes_size()) > kMaxInputs) {
      Report(Cause::kBadShape, absl::StrCat("There are more than ", kMaxInputs, " shapes."),
             "Give one for each input.");
    } else {
      for (const v1::InputShape& shape : graph.shapes()) Apply(shape);
    }
    for (Input& input : inputs_) {
      if (input.given == nullptr) Infer(input);
    }
    ReportDynamic();
    for (int i = 0; i < model_.inputs_size(); ++i) {
      v1::Tensor& tensor = result_.inputs.emplace_back(model_.inputs(i));
      tensor.mutable_shape()->Assign(inputs_[i].shape.begin(), inputs_[i].shape.end());
      if (inputs_[i].given != nullptr) SetType(*inputs_[i].given, tensor);
      // An empty shape would pass for a scalar's.
      if (inputs_[i].unranked) tensor.add_shape(-1);
    }
    return std::move(result_);
  }

 private:
  Input* Find(const std::string& name) {
    const auto found = index_.find(name);
    return found == index_.end() ? nullptr : &inputs_[found->second];
  }

  void Report(Cause cause, absl::string_view summary, absl::string_view fix) {
    result_.problems.push_back(MakeDiagnosis(cause, summary, fix));
  }

  void SetType(const v1::InputShape& given, v1::Tensor& input) {
    if (given.dtype().empty() || given.dtype() == input.dtype()) return;
    if (FormatOf(model_.format()).is_untyped) return input.set_dtype(given.dtype());
    Report(Cause::kBadShape,
           absl::StrCat("--shape makes ", Quoted(input.name()), " ", given.dtype(), ", but the model takes ",
                        input.dtype(), "."),
           "Leave the type out.");
  }

  void Apply(const v1::InputShape& given) {
    Input* input = Find(given.name());
    if (input == nullptr) return ReportUnknown(given.name());
    const Shape shape(given.dims().begin(), given.dims().end());
    if (const v1::InputShape* earlier = std::exchange(input->given, &given)) {
      if (shape == Shape(earlier->dims().begin(), earlier->dims().end())) return;
      return Report(Cause::kBadShape, absl::StrCat("--shape gives ", Quoted(input->name), " two different shapes."),
                    "Give each input one shape: only a compile takes several.");
    }
    const std::vector<std::string> faults = Faults(*input, shape);
    if (!faults.empty()) {
      const bool fixed = input->dynamic.empty() && !input->unranked;
      return Report(
          Cause::kBadShape,
          absl::StrCat("--shape ", Quoted(input->name), " does not fit the model: ", absl::StrJoin(faults, "; "), "."),
          fixed ? "Leave it out: this input's shape is fixed. For another shape, export the model again."
                : absl::StrCat("Give a shape that fits, such as ", SuggestAlone(*input), "."));
    }
    for (const Dimension* dimension : input->dynamic) symbols_.Bind(*dimension, shape[dimension->axis()]);
    input->shape = shape;
    input->unranked = false;
  }

  void ReportUnknown(const std::string& name) {
    // Comparing with every name is slow, and only the first few problems get read.
    const bool suggest = result_.problems.size() < 8 && name.size() <= 200;
    const std::vector<std::string> near = suggest ? NearestChoices(name, names_) : std::vector<std::string>();
    Report(Cause::kUnknownInput, absl::StrCat("--shape names ", Quoted(name), ", which is no input of the model."),
           absl::StrCat(near.empty() ? "" : absl::StrCat("Did you mean ", Quoted(near.front()), "? "),
                        "The model's inputs: ", QuotedList(names_), "."));
  }

  std::vector<std::string> Faults(const Input& input, const Shape& shape) const {
    if (shape.size() > kMaxRank) return {absl::StrCat("it has more than ", kMaxRank, " dimensions")};
    if (!input.unranked && shape.size() != input.shape.size()) {
      return {absl::StrCat("it has ", shape.size(), " dimensions, and the input has ", input.shape.size(), " (",
                           FormatShape(input.shape), ")")};
    }
    int64_t elements = 1;
    for (const int64_t size : shape) {
      if (size < 1) return {"each size must be 1 or more"};
      if (size > kMaxInputElements / elements)
        return {absl::StrCat("it has more than ", kMaxInputElements, " elements")};
      elements *= size;
    }
    std::vector<std::string> faults;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] < 0 || input.shape[axis] == shape[axis]) continue;
      faults.push_back(absl::StrCat("dimension ", axis, " is fixed at ", input.shape[axis], ", not ", shape[axis]));
    }
    Symbols symbols(&symbols_);
    for (const Dimension* dimension : input.dynamic) {
      const int64_t size = shape[dimension->axis()];
      const std::string axis = absl::StrCat("dimension ", dimension->axis());
      if (!Allows(*dimension, size)) {
        faults.push_back(absl::StrCat(axis, " takes ", Allowed(*dimension), ", not ", size));
      } else if (const int64_t tied = symbols.Size(*dimension).value_or(size); tied != size) {
        faults.push_back(absl::StrCat(axis, " is tied to ", Where(symbols.Source(*dimension)), ", so it must be ", tied,
                                      ", not ", size));
      } else {
        symbols.Bind(*dimension, size);
      }
    }
    return faults;
  }

  // Takes the sizes that follow from other inputs' shapes.
  void Infer(Input& input) {
    for (const Dimension* dimension : input.dynamic) {
      const std::optional<int64_t> size = symbols_.Size(*dimension);
      if (!size) continue;
      if (Allows(*dimension, *size) && *size <= kMaxInputElements) {
        input.shape[dimension->axis()] = *size;
        continue;
      }
      Report(Cause::kBadShape,
             absl::StrCat("The size of ", Where(symbols_.Source(*dimension)), " makes ", Where(*dimension), " ", *size,
                          ", but that takes ", Allowed(*dimension), "."),
             "Give a size that suits both.");
    }
  }

  // A flag that agrees with `symbols`, which learns the sizes that it picks.
  static std::string Suggest(const Input& input, Symbols& symbols) {
    Shape shape = input.unranked ? Shape{1, 3, 224, 224} : input.shape;
    for (const Dimension* dimension : input.dynamic) {
      const int64_t usual =
          dimension->example() > 0 ? dimension->example() : UsualSize(dimension->axis(), shape.size());
      symbols.Bind(*dimension, usual);
      shape[dimension->axis()] = symbols.Size(*dimension).value_or(usual);
    }
    return ShapeFlag(input.name, shape);
  }

  std::string SuggestAlone(const Input& input) const {
    Symbols symbols(&symbols_);
    return Suggest(input, symbols);
  }

  void ReportDynamic() {
    std::vector<std::string> places, flags;
    bool guessed = false;
    Symbols symbols(&symbols_);
    for (const Input& input : inputs_) {
      if (input.given != nullptr) continue;
      const size_t before = places.size();
      if (input.unranked) places.push_back(absl::StrCat("all of ", Quoted(input.name)));
      guessed |= input.unranked;
      for (const Dimension* dimension : input.dynamic) {
        if (symbols_.Size(*dimension)) continue;
        guessed |= dimension->example() == 0;
        places.push_back(absl::StrCat(Where(*dimension), Detail(*dimension)));
      }
      if (places.size() > before) flags.push_back(Suggest(input, symbols));
    }
    if (places.empty()) return;
    Report(
        Cause::kDynamicShape,
        absl::StrCat("The NPU needs static shapes, and the model has dynamic ones: ", absl::StrJoin(places, ", "), "."),
        absl::StrCat(
            guessed ? "Give the sizes that your app uses, for example: "
                    : "Give the sizes that your app uses. For those of the export's example: ",
            absl::StrJoin(flags, " "),
            FormatOf(model_.format()).is_untyped ? " (and after any that is no float32, a type such as :int64)" : ""));
  }

  std::string Detail(const Dimension& dimension) const {
    if (FormatOf(model_.format()).has_ranges) return absl::StrCat(" (", Allowed(dimension), ")");
    return dimension.symbol().empty() ? "" : absl::StrCat(" (", dimension.symbol(), ")");
  }

  const v1::ModelInfo& model_;
  std::vector<Input> inputs_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, size_t> index_;
  Symbols symbols_;
  FixedInputs result_;
};

}  // namespace

FixedInputs FixInputs(const v1::ModelInfo& model, const v1::Graph& graph) {
  const SourceFormat& format = FormatOf(model.format());
  const bool unread = format.readable_version && format.readable_version != model.format_version();
  // CheckLoadable tells what is wrong.
  if (format.id == model.format() && unread && model.inputs().empty()) return {};
  return Fixer(model).Fix(graph);
}

}  // namespace hexforge
