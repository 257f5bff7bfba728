#include "common/qnn/models/pt2/exported_program.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/ids/ids.h"
#include "common/os/status.h"
#include "common/qnn/models/json_walk.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/pt2/debug_field_filter.h"
#include "common/text/printable.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

int64_t Integer(const JsonValue& value) {
  int64_t number = 0;
  return absl::SimpleAtoi(value.text, &number) ? number : 0;
}

// Empty for a type that no binary takes.
absl::string_view DtypeName(int64_t scalar_type) {
  constexpr std::pair<int64_t, absl::string_view> kNames[] = {
      {1, "uint8"},   {2, "int8"},    {3, "int16"}, {4, "int32"},   {5, "int64"},   {6, "float16"},
      {7, "float32"}, {8, "float64"}, {12, "bool"}, {28, "uint16"}, {34, "uint32"}, {35, "uint64"}};
  for (const auto& [number, name] : kNames) {
    if (number == scalar_type) return name;
  }
  return "";
}

// Reads `factor * symbol + offset` in SymPy's two spellings. Any other expression is a symbol of its own.
void ReadExpression(const std::string& expression, v1::DynamicDimension& dimension) {
  static const LazyRE2 kSum = {R"(Add\((.*), Integer\((-?\d{1,9})\)\)|(.*) ([+-] \d{1,9}))"};
  static const LazyRE2 kProduct = {R"(Mul\(Integer\(([1-9]\d{0,8})\), (.*)\)|([1-9]\d{0,8})\*(.*))"};
  static const LazyRE2 kSymbol = {R"(Symbol\('(\w+)'[^()]*\)|(\w+))"};
  std::string term = expression, a, b, c, d;
  int64_t factor = 1, offset = 0;
  bool linear = true;
  if (RE2::FullMatch(term, *kSum, &a, &b, &c, &d)) {
    std::erase(d, ' ');
    linear &= absl::SimpleAtoi(b + d, &offset);
    term = a + c;
  }
  if (RE2::FullMatch(term, *kProduct, &a, &b, &c, &d)) {
    linear &= absl::SimpleAtoi(a + c, &factor);
    term = b + d;
  }
  linear &= RE2::FullMatch(term, *kSymbol, &a, &b);
  dimension.set_symbol(Printable(linear ? a + b : expression));
  dimension.set_factor(linear ? factor : 1);
  dimension.set_offset(linear ? offset : 0);
}

// Gathers what preflight needs while the JSON goes by.
class ProgramReader {
 public:
  explicit ProgramReader(v1::ModelInfo& info) : info_(info) {}

  void Visit(const JsonValue& value) {
    if (!limit_.ok()) return;
    if (value.path.size() >= 5 && value.path[1] == "graph" && value.path[2] == "tensor_values") {
      VisitTensor(value);
    } else if (value.PathEndsWith({"graph", "nodes", "", "target"})) {
      VisitOperator(value.text);
    } else if (value.PathIs({"graph_module", "signature", "input_specs", "", "user_input", "arg", "*", "*"})) {
      VisitInput(value);
    } else if (value.PathIs({"range_constraints", "*", "*"})) {
      Range& range = ranges_[value.path[1]];
      (value.path[2] == "min_val" ? range.min : range.max) = std::clamp<int64_t>(Integer(value), 0, kMaxInputElements);
    } else if (value.PathIs({"schema_version", "major"}) || value.PathIs({"schema_version"})) {
      info_.set_format_version(Integer(value));
    } else if (value.PathIs({"torch_version"})) {
      info_.set_torch_version(Printable(value.text, 100));
    }
    if (tensors_.size() + ranges_.size() > kMaxTensors) limit_ = PastLimit(kMaxTensors, "tensors");
  }

  absl::Status Finish() {
    HF_RETURN_IF_ERROR(limit_);
    if (info_.format_version() <= 0) return absl::DataLossError("its graph has no schema version");
    if (info_.format_version() != kProgramSchema) return absl::OkStatus();
    for (const std::string& name : inputs_) HF_RETURN_IF_ERROR(AddInput(name));
    if (!scalar_inputs_.empty()) {
      *info_.add_problems() =
          MakeDiagnosis(Cause::kUnsupportedInput,
                        absl::StrCat("A binary takes only tensors, and these inputs are variable numbers or objects: ",
                                     QuotedList(scalar_inputs_), "."),
                        "Pass them as tensors, or export with them as constants: leave them out of dynamic_shapes.");
    }
    if (observed_) {
      *info_.add_problems() =
          MakeDiagnosis(Cause::kUnconvertedQat,
                        "The model still has the observers of quantization-aware training: it was never converted.",
                        "Call convert_pt2e on the trained model, then export and save the result.");
    }
    return absl::OkStatus();
  }

 private:
  struct Size {
    // The example's, if there is an expression.
    int64_t value = 0;
    // Index in `expressions_`, from 1.
    size_t expression = 0;
  };
  struct Tensor {
    int64_t scalar_type = 0;
    std::vector<Size> sizes;
  };
  struct Range {
    int64_t min = 0, max = 0;
  };

  // The signature comes last, so each tensor is kept until it is known which are inputs.
  void VisitTensor(const JsonValue& value) {
    if (value.path[4] != "dtype" && value.path[4] != "sizes") return;
    Tensor& tensor = tensors_[value.path[3]];
    if (value.path[4] == "dtype") {
      tensor.scalar_type = Integer(value);
    } else if (value.PathEndsWith({"sizes", "", "as_int"})) {
      tensor.sizes.push_back({Integer(value)});
    } else if (value.PathEndsWith({"sizes", "", "as_expr", "expr_str"})) {
      expressions_.emplace_back(value.text.substr(0, 1000));
      tensor.sizes.push_back({0, expressions_.size()});
    } else if (value.PathEndsWith({"as_expr", "hint", "as_int"}) && !tensor.sizes.empty()) {
      tensor.sizes.back().value = Integer(value);
    }
    if (tensor.sizes.size() > kMaxRank) limit_ = PastLimit(kMaxRank, "dimensions in a tensor");
  }

  void VisitOperator(absl::string_view target) {
    for (const absl::string_view prefix :
         {"torch.ops.quantized_decomposed.", "torch.ops.torchao.dequantize", "torch.ops.pt2e_quant.dequantize"}) {
      if (absl::StartsWith(target, prefix)) info_.set_quantized(true);
    }
    observed_ |= absl::StrContains(target, "fused_moving_avg_obs_f");
  }

  void VisitInput(const JsonValue& value) {
    if (value.PathEndsWith({"as_tensor", "name"})) {
      inputs_.emplace_back(value.text);
    } else if (value.PathEndsWith({"as_name"}) || value.PathEndsWith({"as_custom_obj", "name"})) {
      scalar_inputs_.emplace_back(value.text);
    }
    if (inputs_.size() + scalar_inputs_.size() > kMaxInputs) limit_ = PastLimit(kMaxInputs, "inputs");
  }

  absl::Status AddInput(const std::string& name) {
    const auto tensor = tensors_.find(name);
    if (tensor == tensors_.end()) return absl::DataLossError(absl::StrCat("its input ", Quoted(name), " has no type"));
    v1::Tensor& input = *info_.add_inputs();
    input.set_name(Printable(name));
    input.set_dtype(std::string(DtypeName(tensor->second.scalar_type)));
    for (const Size& size : tensor->second.sizes) {
      if (size.value < 0) return absl::DataLossError(absl::StrCat("its input ", Quoted(name), " has a negative size"));
      if (size.expression > 0) AddDynamicDimension(input, size);
      input.add_shape(size.expression > 0 ? -1 : size.value);
    }
    return absl::OkStatus();
  }

  void AddDynamicDimension(const v1::Tensor& input, const Size& size) {
    v1::DynamicDimension& dimension = *info_.add_dynamic_dimensions();
    dimension.set_input(input.name());
    dimension.set_axis(input.shape_size());
    dimension.set_example(std::min(size.value, kMaxInputElements));
    ReadExpression(expressions_[size.expression - 1], dimension);
    const Range range = ranges_[dimension.symbol()];
    const int64_t min = range.min * dimension.factor() + dimension.offset();
    // PyTorch traces as if no size were below 2, and then lets smaller ones pass.
    dimension.set_min(min > 2 ? min : 1);
    if (range.max > 0) dimension.set_max(range.max * dimension.factor() + dimension.offset());
  }

  v1::ModelInfo& info_;
  absl::flat_hash_map<std::string, Tensor> tensors_;
  absl::flat_hash_map<std::string, Range> ranges_;
  std::vector<std::string> expressions_, inputs_, scalar_inputs_;
  bool observed_ = false;
  absl::Status limit_;
};

}  // namespace

absl::StatusOr<std::string> ReadExportedProgram(absl::string_view json, v1::ModelInfo& info) {
  ProgramReader reader(info);
  DebugFieldFilter filter;
  const auto visit = [&](const JsonValue& value) {
    reader.Visit(value);
    return filter.Content(value);
  };
  HF_ASSIGN_OR_RETURN(std::string digest, WalkJson(json, visit));
  HF_RETURN_IF_ERROR(reader.Finish());
  return digest;
}

absl::StatusOr<std::string> DigestWithoutNumbers(absl::string_view json) {
  DebugFieldFilter filter;
  return WalkJson(json, [&](const JsonValue& value) {
    const bool is_number = !value.is_string && value.PathEndsWith({"nodes", "", "inputs", "", "arg", "*"});
    return is_number ? absl::string_view() : filter.Content(value);
  });
}

}  // namespace hexforge
