#include "client/cli/app/integration.h"

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/app/graph_tables.h"
#include "client/cli/app/runtimes.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/qnn/binaries/runtime.h"
#include "common/qnn/models/source_format.h"
#include "common/text/printable.h"
#include "common/text/version.h"

namespace hexforge {

const char* AppTemplates();

namespace {

// One sample may well do worse than all of a check's together. A binary that is fed or loaded wrongly gets about 0 dB.
constexpr double kSampleMarginDb = 6, kLeastDb = 3, kAgreementMargin = 0.1;

std::string Template(const std::string& name) {
  const absl::string_view all = AppTemplates();
  const std::string heading = absl::StrCat("==> ", name, ".in\n");
  const absl::string_view rest = all.substr(all.find(heading) + heading.size());
  return std::string(rest.substr(0, rest.find("==> ")));
}

// Qualcomm's Android package has no patch releases, and the next release surely loads what one wrote.
std::string QnnForApp(const v1::Job& job, const std::string& compiled) {
  const std::string& wanted = job.qnn_version().empty() ? compiled : job.qnn_version();
  Release release = ParseRelease(wanted).value_or(Release());
  if (job.qnn_version().empty() && IsOlderVersion(ReleaseText(release), compiled)) ++release.second;
  return ReleaseText(release) + ".0";
}

// A country's domain, such as `in` or `is`, may be a keyword.
std::string PackageInKotlin(const std::string& package) {
  constexpr absl::string_view kKeywords =
      " as break class continue do else false for fun if in interface is null object package return super this throw "
      "true try typealias typeof val var when while ";
  return absl::StrJoin(absl::StrSplit(package, '.'), ".", [&](std::string* text, absl::string_view part) {
    const char* quote = absl::StrContains(kKeywords, absl::StrCat(" ", part, " ")) ? "`" : "";
    absl::StrAppend(text, quote, part, quote);
  });
}

class Planner {
 public:
  Planner(const v1::Job& job, const v1::Target& target, const AppRuntime& runtime)
      : job_(job), target_(target), runtime_(runtime) {}

  absl::StatusOr<Integration> Plan(const std::string& package) && {
    std::string title = std::filesystem::path(job_.compile().graphs(0).model().name()).stem();
    if (InSnakeCase(title).empty() || absl::ascii_isdigit(InSnakeCase(title)[0])) title = "model " + title;
    name_ = InSnakeCase(title + " npu");
    HF_RETURN_IF_ERROR(AddAssets());
    SetValues(InPascalCase(title + " npu"), package);
    Fill("README.md", "README.md");
    for (const char* file : {"build.gradle.kts", "AndroidManifest.xml", "proguard-rules.pro"}) Fill(file, file);
    Fill("cpp/CMakeLists.txt", absl::StrCat(runtime_.templates, ".cmake"));
    Fill("cpp/self_test.cc", "self_test.cc");
    Fill(absl::StrCat("cpp/", name_, ".h"), "model.h", ".h");
    if (HasJavaTypes()) Fill(absl::StrCat("kotlin/", values_.at("{{class}}"), ".kt"), "Model.kt", ".kt");
    if (target_.golden_sample().empty()) {
      result_.notes.emplace_back(
          "Its self-test will fail for want of a golden sample, which only the check makes: compile without "
          "--no-validate.");
    }
    return std::move(result_);
  }

 private:
  absl::Status AddAsset(const std::string& name, const v1::File& file) {
    // The generated code and the app's build take these names as they are.
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("_./", c); };
    if (!IsSafeRelativePath(name) || !absl::c_all_of(name, is_plain)) {
      return absl::InternalError(absl::StrCat("the server gave the unsafe name '", Printable(name), "'"));
    }
    result_.assets[absl::StrCat("assets/", name_, "/", name)] = file;
    return absl::OkStatus();
  }

  absl::Status AddAssets() {
    const v1::CompileReport& report = target_.report();
    const Runtime& runtime = RuntimeOf(runtime_.format);
    for (v1::Signature graph : report.signatures()) {
      const auto file = std::ranges::find(target_.artifacts(), graph.file(), &v1::File::name);
      if (file == target_.artifacts().end()) return absl::InternalError("the job lacks the file of a graph");
      graph.set_file((runtime.has_one_graph ? graph.graph() : "model") + runtime.binary_ending);
      HF_RETURN_IF_ERROR(AddAsset(graph.file(), *file));
      graphs_.push_back(std::move(graph));
    }
    shares_context_ = std::ranges::count(report.signatures(), report.binary(), &v1::Signature::file) == 0;
    if (shares_context_) HF_RETURN_IF_ERROR(AddAsset(report.binary(), target_.artifacts(0)));
    for (const v1::File& file : target_.golden_sample()) HF_RETURN_IF_ERROR(AddAsset(file.name(), file));
    return absl::OkStatus();
  }

  std::string Version(const std::string& component) const {
    const auto& versions = target_.report().oldest_runtime();
    const std::string given = versions.contains(component) ? versions.at(component) : "";
    return given.substr(0, given.find_first_not_of("0123456789."));
  }

  void SetValues(const std::string& class_name, const std::string& package) {
    const std::string qnn = QnnForApp(job_, Version("qnn"));
    if (IsOlderVersion(qnn, Version("qnn"))) {
      result_.notes.push_back(absl::StrCat("QNN ", Version("qnn"), " compiled it, and whether the app's ", qnn,
                                           " loads it is not known: run the self-test on a phone."));
    }
    std::string dependencies;
    for (const std::string& each : runtime_.packages(Version(runtime_.component), qnn)) {
      absl::StrAppend(&dependencies, "    implementation(\"", each, "\")\n");
    }
    Sha256 digest;
    for (const auto& [path, file] : result_.assets) digest.UpdateField(path + file.sha256());
    const v1::Validation& check = target_.validation();
    values_ = {{"{{class}}", class_name},
               {"{{name}}", name_},
               {"{{package}}", PackageInKotlin(package)},
               {"{{soc}}", InPascalCase(target_.soc())},
               {"{{runtime}}", runtime_.name},
               {"{{runtime_version}}", Version(runtime_.component)},
               {"{{qnn}}", qnn},
               {"{{compiled_qnn}}", Version("qnn")},
               {"{{dependencies}}", dependencies},
               {"{{digest}}", digest.Finish().substr(0, 12)},
               {"{{shares_context}}", shares_context_ ? "true" : "false"},
               {"{{least_db}}", absl::StrFormat("%.1f", std::max(check.min_sqnr_db() - kSampleMarginDb, kLeastDb))},
               {"{{least_agreement}}", absl::StrFormat("%.2f", check.min_agreement() - kAgreementMargin)},
               {"{{first_graph}}", NameInCode(graphs_[0])},
               {"{{cpp_graphs}}", GraphsInCpp(graphs_)},
               {"{{kotlin_graphs}}", GraphsInKotlin(graphs_)},
               {"{{graphs}}", GraphsInMarkdown(graphs_)}};
  }

  // A runtime's part of a class is its imports, a line of "----", and its members.
  void Fill(const std::string& path, const std::string& name, const char* runtime_ending = nullptr) {
    std::string text =
        absl::StrReplaceAll(Template(name), {{"{{runtime_notes}}", Template(absl::StrCat(runtime_.templates, ".md"))}});
    if (runtime_ending != nullptr) {
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(Template(absl::StrCat(runtime_.templates, runtime_ending)), "----\n");
      absl::StrReplaceAll({{"{{imports}}\n", parts.first}, {"{{members}}\n", parts.second}}, &text);
    }
    result_.texts[path] = absl::StrReplaceAll(text, values_);
  }

  bool HasJavaTypes() {
    for (const v1::Signature& graph : graphs_) {
      for (const auto* side : {&graph.inputs(), &graph.outputs()}) {
        const auto unfit = absl::c_find_if(*side, [&](const v1::Tensor& tensor) {
          return absl::c_linear_search(runtime_.not_in_java, tensor.dtype());
        });
        if (unfit == side->end()) continue;
        result_.notes.push_back(absl::StrCat("There is no Kotlin class: '", unfit->name(), "' is ", unfit->dtype(),
                                             ", which ", runtime_.name, "'s Java classes lack.",
                                             unfit->scale() > 0 && job_.compile().options().quantize_io()
                                                 ? " Compile without --quantize-io, or use the C++."
                                                 : " Use the C++."));
        return false;
      }
    }
    return true;
  }

  const v1::Job& job_;
  const v1::Target& target_;
  const AppRuntime& runtime_;
  std::string name_;
  // With their files' names among the assets.
  std::vector<v1::Signature> graphs_;
  bool shares_context_ = false;
  std::map<std::string, std::string> values_;
  Integration result_;
};

}  // namespace

absl::StatusOr<Integration> PlanIntegration(const v1::Job& job, const v1::Target& target, const std::string& package) {
  const v1::CompileOptions& options = job.compile().options();
  if (!job.has_compile())
    return absl::FailedPreconditionError("only a job of `compile` or `tune` has a binary with fixed tensors");
  if (options.direct() || options.backend() == v1::BACKEND_GPU || options.backend() == v1::BACKEND_LPAI) {
    return absl::FailedPreconditionError(
        "it is written only for a binary that an app runs on the HTP, through Android");
  }
  if (target.report().signatures().empty()) {
    return absl::FailedPreconditionError(
        "an older Hexforge compiled it, which kept no names or scales: submit it again");
  }
  for (const Runtime* runtime : Runtimes()) {
    if (!target.report().signatures(0).file().ends_with(runtime->binary_ending)) continue;
    return Planner(job, target, *AppRuntimeOf(runtime->id)).Plan(package);
  }
  return absl::FailedPreconditionError("its binary is for a runtime that this client does not know: upgrade it");
}

}  // namespace hexforge
