#include "common/qnn/models/model_info.h"

#include <string>
#include <vector>

#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/qnn/models/foreign_file.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/source_format.h"

namespace hexforge {
namespace {

absl::Status Read(absl::string_view bytes, v1::ModelInfo& info) {
  if (const SourceFormat* format = RecognizeFormat(bytes)) {
    info.set_format(format->id);
    return format->read(bytes, info);
  }
  HF_ASSIGN_OR_RETURN(const ForeignFile file, RecognizeForeignFile(bytes));
  *info.add_problems() = MakeDiagnosis(file.cause, absl::StrCat("The model file is ", file.what, "."), file.fix);
  return absl::OkStatus();
}

v1::Diagnosis Unreadable(const absl::Status& error) {
  if (absl::IsResourceExhausted(error)) {
    return MakeDiagnosis(
        Cause::kModelTooLarge, absl::StrCat("The model file is past a limit: ", error.message(), "."),
        "Keep a .pt2 uncompressed, as torch.export.save writes it, and save a large ONNX model with external "
        "data. Otherwise, split the model.");
  }
  return MakeDiagnosis(Cause::kCorruptModel,
                       absl::StrCat("The model file is cut off or damaged: ", error.message(), "."),
                       "Export or download it again, and compare its size and checksum with the original's.");
}

void CheckInputTypes(v1::ModelInfo& info) {
  std::vector<std::string> untyped;
  for (const v1::Tensor& input : info.inputs()) {
    if (input.dtype().empty()) untyped.push_back(input.name());
  }
  if (untyped.empty()) return;
  *info.add_problems() = MakeDiagnosis(
      Cause::kUnsupportedInput,
      absl::StrCat("A binary takes only tensors of ordinary number types, and these inputs are something else: ",
                   QuotedList(untyped), "."),
      "For bfloat16, call model.float() and export with float32 inputs. Move the handling of strings, sequences and "
      "complex numbers out of the model.");
}

}  // namespace

v1::ModelInfo ReadModelInfo(absl::string_view bytes) {
  v1::ModelInfo info;
  if (const absl::Status read = Read(bytes, info); !read.ok()) {
    info.Clear();
    *info.add_problems() = Unreadable(read);
  }
  CheckInputTypes(info);
  if (info.format() != v1::MODEL_FORMAT_UNSPECIFIED && info.content_sha256().empty()) {
    // The label keeps a file from posing as the stream that another model's digest is taken from.
    Sha256 digest;
    digest.UpdateField("bytes");
    digest.Update(bytes);
    info.set_content_sha256(digest.Finish());
  }
  return info;
}

}  // namespace hexforge
