#include "client/cli/app/runtimes.h"

#include "common/text/version.h"

namespace hexforge {
namespace {

using Packages = std::vector<std::string>;

Packages ForExecuTorch(const std::string& version, const std::string&) {
  return {"org.pytorch:executorch-android-qnn:" + version};
}

// The provider takes no QNN that is older than its own. Its 2.4.0 finds no NPU inside an app, and 2.3.0 loads in no
// ONNX Runtime after 1.27.
Packages ForOnnxRuntime(const std::string& version, const std::string& qnn) {
  const char* provider = "2.3.0";
  for (const auto& [least_qnn, release] :
       {std::pair("2.49", "2.5.0"), std::pair("2.50", "2.6.0"), std::pair("2.51", "2.7.0")}) {
    if (!IsOlderVersion(qnn, least_qnn)) provider = release;
  }
  return {"com.microsoft.onnxruntime:onnxruntime-android:" + (IsOlderVersion(qnn, "2.49") ? "1.27.0" : version),
          std::string("com.qualcomm.qti:onnxruntime-android-qnn:") + provider};
}

Packages ForLiteRt(const std::string& version, const std::string&) {
  return {"com.google.ai.edge.litert:litert:" + version};
}

}  // namespace

const AppRuntime* AppRuntimeOf(v1::BinaryFormat format) {
  static const auto& all = *new std::vector<AppRuntime>{{v1::BINARY_FORMAT_PTE,
                                                         "ExecuTorch",
                                                         "executorch",
                                                         "executorch",
                                                         "libqnn_executorch_backend.so",
                                                         "QnnBackend",
                                                         "",
                                                         {"bool", "int16", "uint16", "uint32"},
                                                         ForExecuTorch},
                                                        {v1::BINARY_FORMAT_EP_CONTEXT,
                                                         "ONNX Runtime",
                                                         "onnxruntime",
                                                         "onnxruntime",
                                                         "libonnxruntime_providers_qnn.so",
                                                         "htp_performance_mode",
                                                         "libonnxruntime.so",
                                                         {"uint16", "uint32"},
                                                         ForOnnxRuntime},
                                                        {v1::BINARY_FORMAT_LITERT,
                                                         "LiteRT",
                                                         "ai-edge-litert",
                                                         "litert",
                                                         "libLiteRtDispatch_Qualcomm.so",
                                                         "",
                                                         "",
                                                         {"float16", "float64", "int16", "uint16", "uint32"},
                                                         ForLiteRt}};
  for (const AppRuntime& runtime : all) {
    if (runtime.format == format) return &runtime;
  }
  return nullptr;
}

}  // namespace hexforge
