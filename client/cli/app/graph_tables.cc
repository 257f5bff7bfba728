#include "client/cli/app/graph_tables.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/qnn/binaries/describe.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

std::vector<std::string> Words(std::string name) {
  for (char& letter : name) letter = absl::ascii_isalnum(letter) ? letter : ' ';
  return absl::StrSplit(name, ' ', absl::SkipEmpty());
}

std::string CppText(const std::string& text) { return absl::StrCat("\"", absl::CEscape(text), "\""); }

std::string KotlinText(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"$", "\\$"}}), "\"");
}

// Nine digits tell any two 32-bit scales apart.
std::string Scale(const v1::Tensor& tensor) {
  return tensor.scale() > 0 ? absl::StrFormat("%.8ef", tensor.scale()) : "0.0f";
}

std::string InCpp(const Tensors& tensors) {
  return absl::StrJoin(tensors, ",\n     ", [](std::string* text, const v1::Tensor& tensor) {
    absl::StrAppendFormat(text, "{%s, Type::k%s, {%s}, %s, %d}", CppText(tensor.name()), InPascalCase(tensor.dtype()),
                          absl::StrJoin(tensor.shape(), ", "), Scale(tensor), tensor.zero_point());
  });
}

std::string InKotlin(const Tensors& tensors) {
  return absl::StrJoin(tensors, "", [](std::string* text, const v1::Tensor& tensor) {
    absl::StrAppendFormat(text, "                Spec(%s, Type.%s, longArrayOf(%s), %s, %d),\n",
                          KotlinText(tensor.name()), absl::AsciiStrToUpper(InPascalCase(tensor.dtype())),
                          absl::StrJoin(tensor.shape(), ", "), Scale(tensor), tensor.zero_point());
  });
}

// The server holds a graph's name to letters, digits and underscores. Case may be all that tells two apart.
std::string Identifier(const v1::Signature& graph) {
  std::string name = graph.graph();
  std::erase_if(name, [](char letter) { return !absl::ascii_isalnum(letter) && letter != '_'; });
  return name;
}

}  // namespace

std::string InPascalCase(const std::string& name) {
  std::vector<std::string> words = Words(name);
  for (std::string& word : words) word[0] = absl::ascii_toupper(word[0]);
  return absl::StrJoin(words, "");
}

std::string InSnakeCase(const std::string& name) { return absl::AsciiStrToLower(absl::StrJoin(Words(name), "_")); }

std::string NameInCode(const v1::Signature& graph) { return Identifier(graph) + "_graph"; }

std::string GraphsInCpp(const std::vector<v1::Signature>& graphs) {
  std::string text;
  for (const v1::Signature& graph : graphs) {
    absl::StrAppendFormat(&text, "inline const Graph %s = {\n    %s, %s,\n    {%s},\n    {%s}};\n", NameInCode(graph),
                          CppText(graph.graph()), CppText(graph.file()), InCpp(graph.inputs()), InCpp(graph.outputs()));
  }
  const auto address = [](std::string* list, const v1::Signature& graph) { *list += "&" + NameInCode(graph); };
  return absl::StrCat(text, "inline const Graph* const all[] = {", absl::StrJoin(graphs, ", ", address), "};");
}

std::string GraphsInKotlin(const std::vector<v1::Signature>& graphs) {
  std::string text;
  for (const v1::Signature& graph : graphs) {
    absl::StrAppendFormat(&text,
                          "        val %s = Graph(\n            %s, %s,\n            listOf(\n%s            ),\n       "
                          "     listOf(\n%s            ),\n        )\n",
                          NameInCode(graph), KotlinText(graph.graph()), KotlinText(graph.file()),
                          InKotlin(graph.inputs()), InKotlin(graph.outputs()));
  }
  const auto name = [](std::string* list, const v1::Signature& graph) { *list += NameInCode(graph); };
  return absl::StrCat(text, "        val graphs = listOf(", absl::StrJoin(graphs, ", ", name), ")");
}

std::string GraphsInMarkdown(const std::vector<v1::Signature>& graphs) {
  std::string text;
  for (const v1::Signature& graph : graphs) {
    absl::StrAppend(&text, "    ", NameInCode(graph), "\n");
    for (const v1::Tensor& tensor : graph.inputs())
      absl::StrAppend(&text, "      takes ", Printable(DescribeTensor(tensor)), "\n");
    for (const v1::Tensor& tensor : graph.outputs())
      absl::StrAppend(&text, "      gives ", Printable(DescribeTensor(tensor)), "\n");
  }
  return text;
}

}  // namespace hexforge
