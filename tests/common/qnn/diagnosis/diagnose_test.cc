#include "common/qnn/diagnosis/diagnose.h"

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/os/file.h"
#include "common/qnn/diagnosis/error_codes.h"
#include "common/qnn/diagnosis/log_lines.h"
#include "tests/support/expect.h"

namespace hexforge {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Property;

constexpr absl::string_view kRefusal = "<E> Failed to validate op aten_index_tensor_5 with error 0xc26\n";
constexpr absl::string_view kSuccess = "INFO:root:Saved exported program to ./model.pte\n";
constexpr absl::string_view kException =
    "Traceback (most recent call last):\n  File \"export.py\", line 3, in <module>\nZeroDivisionError: division by "
    "zero\n";

v1::Diagnosis DiagnoseFile(const std::string& name) {
  return Diagnose(ReadFile("tests/common/qnn/diagnosis/logs/" + name).value());
}

auto LineWith(const std::string& text) { return Property(&v1::LogLine::text, HasSubstr(text)); }

std::string Repeated(absl::string_view text, size_t bytes) {
  std::string result;
  while (result.size() < bytes) absl::StrAppend(&result, text);
  return result;
}

std::vector<std::string> CodesIn(absl::string_view line) {
  std::vector<std::string> codes;
  for (const v1::ErrorCode& code : DecodeErrorCodes(line)) codes.push_back(code.code() + " " + code.name());
  return codes;
}

TEST(Diagnose, SeparatesTheCauseFromNoiseAndEchoes) {
  const v1::Diagnosis diagnosis = DiagnoseFile("dynamic_shape.1.log");
  EXPECT_EQ(diagnosis.fault(), v1::FAULT_MODEL);
  EXPECT_THAT(diagnosis.evidence(0), LineWith("Dynamic tensor is not supported"));
  EXPECT_EQ(diagnosis.evidence(0).line(), 8);
  EXPECT_THAT(diagnosis.noise(),
              ElementsAre(LineWith("30010"), LineWith("Performance Estimates"), LineWith("Arch 68")));
  EXPECT_THAT(diagnosis.echoes(), Contains(LineWith("6005")));
  EXPECT_THAT(diagnosis.codes(),
              ElementsAre(Property(&v1::ErrorCode::code, "7005"), Property(&v1::ErrorCode::code, "6005")));
  EXPECT_THAT(diagnosis.fix(), HasSubstr("--shape"));
}

TEST(Diagnose, PutsWhatTheLogSaysIntoItsWords) {
  EXPECT_THAT(DiagnoseFile("weight_sharing_unsupported.1.log").summary(), HasSubstr("for v69"));
  EXPECT_THAT(DiagnoseFile("stub_library_missing.1.log").summary(), HasSubstr("libQnnHtpV79Stub.so could"));
  EXPECT_THAT(Diagnose("Failed in loading stub").summary(), HasSubstr("The stub library for this HTP version"));
  EXPECT_THAT(Diagnose(kException).summary(), HasSubstr("ZeroDivisionError: division by zero"));
}

TEST(Diagnose, RepeatsWhatHexforgeSaidOfAFailedJob) {
  constexpr absl::string_view kText =
      "Failed (SM8650, SM8550): The output 'y' has an SQNR of 3.0 dB. [accuracy_below_gate]\n"
      "  operator:  aten.prelu\n  fix:       Write it another way.\n"
      "Failed (SM8450): Another. [op_needs_newer_arch]\n  source:  net.py:3\n";
  constexpr absl::string_view kPython =
      "hexforge.JobFailedError: job 1 failed\nSM8650: The output 'y' has an SQNR of 3.0 dB. [accuracy_below_gate]\n"
      "  fix: Write it another way.\n";
  constexpr absl::string_view kJson = R"("diagnosis": {
    "cause": "accuracy_below_gate",
    "summary": "The output 'y' has an SQNR of 3.0 dB.",
    "fix": "Write it another way.")";
  for (const absl::string_view log : {kText, kPython, kJson}) {
    const v1::Diagnosis diagnosis = Diagnose(log);
    EXPECT_EQ(diagnosis.cause(), "accuracy_below_gate") << log;
    EXPECT_THAT(diagnosis.summary(), testing::StartsWith("The output 'y' has an SQNR of 3.0 dB"));
    EXPECT_EQ(diagnosis.fix(), "Write it another way.");
    EXPECT_EQ(diagnosis.source(), "");
  }
  EXPECT_EQ(DiagnoseFailure(kText).cause(), "unknown") << "a model may print anything into its step's log";
}

TEST(Diagnose, DoesNotCallAFailureHealthyForWantOfTheWordError) {
  for (const char* log :
       {"ModuleNotFoundError: No module named 'timm'", "bash: qnn-net-run: command not found",
        "Process finished with exit code 139", "Graph handle is invalid", R"("state": "STATE_FAILED")"}) {
    EXPECT_EQ(Diagnose(log).cause(), "unknown") << log;
  }
}

TEST(Diagnose, DoesNotCallARunHealthyThatEndedWithoutAnErrorOfTheUsualKind) {
  for (const auto& [log, cause] : {
           std::pair{"qnn-net-run pid:7\nComposing Graphs\nFinalizing Graphs\nExecuting Graphs", "unknown"},
           {"qnn-net-run pid:7\nExecuting Graphs\nFinished Executing Graphs", "none"},
           {"Completed stage: Completion (3 us)\nStarting stage: Graph Optimizations", "unknown"},
           {"fallback to CPU EP has been explicitly disabled\nCompleted stage: Completion (3 us)", "unknown"},
           {"01-01 01:58:28.592  9386  9403 E Talk : No Genie dialog. Status: -1", "unknown"},
           {"01-01 01:58:28.592  9386  9403 W System.err: ai.onnxruntime.OrtException: no", "unknown"},
           {"01-01 01:58:28.592  9386  9403 F DEBUG : #01 pc 000000000004a9f0  /apex/libc.so", "process_crashed"},
           {"[INFO] [Qnn ExecuTorch]:  <I> QnnDevice_create done. status 0x36b1", "unknown"},
           {"AssertionError: no model.pte was generated", "unknown"},
           {"loading\nTerminated", "unknown"},
           {"RuntimeError: Cannot evaluate a finite upper bound for symbolic expression u20", "data_dependent_shape"},
       }) {
    EXPECT_EQ(Diagnose(log).cause(), cause) << log;
  }
}

TEST(Diagnose, TakesAFailedTrialForAFailureOnlyIfNoOtherPassed) {
  constexpr absl::string_view kFailed = R"({"state": "STATE_FAILED", "diagnosis": {"cause": "accuracy_below_gate"}})";
  const auto tuning = [&](absl::string_view chosen) {
    return absl::StrCat("check SM8650: failed\n", R"({"targets": [{"precision": ")", chosen,
                        R"(", "trials": [{"result": )", kFailed, "}]}]}");
  };
  EXPECT_EQ(Diagnose(tuning("fp16")).cause(), "none");
  EXPECT_EQ(Diagnose(tuning("")).cause(), "accuracy_below_gate");
  const auto job = [&](absl::string_view state, absl::string_view more) {
    return absl::StrCat(R"({"id": "1", "state": ")", state, R"(", "targets": [{"trials": [)", kFailed, "]}", more,
                        "]}");
  };
  EXPECT_EQ(Diagnose(job("STATE_SUCCEEDED", "")).cause(), "none");
  EXPECT_EQ(Diagnose(job("STATE_FAILED", R"(, {"diagnosis": {"cause": "cpu_fallback"}})")).cause(), "cpu_fallback");
  EXPECT_EQ(Diagnose("  8a8w  3.0 dB  failed: accuracy_below_gate\njob 0a1b succeeded after 2 s").cause(), "none");
}

TEST(Diagnose, CallsTheFailingNodeByTheModelsOwnOperator) {
  const v1::Diagnosis diagnosis = Diagnose(
      "could not create op\n\"aten_convolution_default\" generated: x\n"
      "[hexforge] failing node: aten_convolution_default operator: aten.conv2d.default");
  EXPECT_THAT(diagnosis.summary(), HasSubstr("could not build aten.conv2d.default"));
}

TEST(Diagnose, NamesTheFailingOperator) {
  for (const auto& [log, name] : {std::pair{"op_exceeds_tcm.1.log", "InstanceNorm"},
                                  {"op_exceeds_tcm.2.log", "InputSlicePad"},
                                  {"unsupported_op.1.log", "aten.bitwise_not.default"},
                                  {"missing_kernel.1.log", "llama::update_cache.out"},
                                  {"op_validation_failed.1.log", "Prelu"},
                                  {"op_validation_failed.3.log", "BatchNormalization"},
                                  {"op_needs_newer_arch.1.log", "aten.bmm.default"},
                                  {"graph_finalize_failed.1.log", "/MatMul"},
                                  {"skel_load_failed.1.log", ""}}) {
    EXPECT_EQ(DiagnoseFile(log).operator_(), name) << log;
  }
}

TEST(Diagnose, TakesTheOperatorAndSourceFromOurCompileStep) {
  const v1::Diagnosis diagnosis = Diagnose(absl::StrCat(
      kRefusal, kException, "[hexforge] failing node: sum_1 operator: aten.sum.dim source: my net.py:42\n"));
  EXPECT_EQ(diagnosis.cause(), "lowering_failed");
  EXPECT_EQ(diagnosis.operator_(), "aten.sum.dim");
  EXPECT_EQ(diagnosis.source(), "my net.py:42");
  EXPECT_THAT(diagnosis.evidence(), Contains(LineWith("ZeroDivisionError")));
}

TEST(Diagnose, TakesTheSourceFromTheModelsInnermostFrame) {
  const v1::Diagnosis diagnosis = Diagnose(R"(KeyError: 'aten.erfinv.default'
Original traceback:
  File "/src/net.py", line 10, in forward
  File "/src/block.py", line 77, in forward
  File "/venv/lib/python3.11/site-packages/torch/nn/modules/conv.py", line 554, in forward
  File "<eval_with_key>.3", line 6, in forward)");
  EXPECT_EQ(diagnosis.source(), "/src/block.py:77");
}

TEST(Diagnose, GivesARefusedOperatorAsANoticeIfTheCompileSucceeded) {
  const v1::Diagnosis diagnosis = Diagnose(absl::StrCat(kRefusal, kSuccess));
  EXPECT_EQ(diagnosis.cause(), "none");
  ASSERT_EQ(diagnosis.notices_size(), 1);
  EXPECT_THAT(diagnosis.notices(0).text(), HasSubstr("aten_index_tensor_5, so it runs on the CPU"));
}

TEST(Diagnose, DoesNotBlameARefusedOperatorForALaterFailure) {
  const v1::Diagnosis diagnosis = Diagnose(absl::StrCat(kRefusal, kException));
  EXPECT_EQ(diagnosis.cause(), "unknown");
  EXPECT_EQ(diagnosis.operator_(), "");
  EXPECT_EQ(Diagnose(absl::StrCat(kRefusal, "Killed\n")).cause(), "host_out_of_memory");
}

TEST(Diagnose, KeepsADeviceFailureThatTheProgramSurvivedOnItsCpu) {
  EXPECT_EQ(Diagnose("dlopen failed: library \"libcdsprpc.so\" not found: needed by libQnnHtpV75Stub.so\n"
                     "<E> Failed to load skel, error: 4000\nAverage inference time cost: 80 ms")
                .cause(),
            "libcdsprpc_missing");
}

TEST(Diagnose, IgnoresAFileThatWasFoundInTheNextFolder) {
  EXPECT_EQ(Diagnose("apps_std_fopen_with_env_fd failed with 0xd for path /vendor/dsp/libQnnHtpV79Skel.so\n"
                     "Successfully opened file /data/app/libQnnHtpV79Skel.so")
                .cause(),
            "none");
}

TEST(Diagnose, IgnoresOtherProgramsInLogcat) {
  EXPECT_EQ(Diagnose("07-21 12:16:06.943  5099  5119 E BtGatt: Failed to fetch contacts\n"
                     "E/Camera  ( 812): cannot open device\n")
                .cause(),
            "none");
}

// Messages as the programs' sources and Qualcomm's libraries word them, for causes that logs/ has no such sample of.
TEST(Diagnose, KnowsEachKindOfFault) {
  for (const auto& [log, cause] : {
           std::pair{"<E> Using newer context binary on old SDK", "context_binary_sdk_mismatch"},
           {"<E> Request feature arch with value 79 unsupported", "context_binary_wrong_soc"},
           {"ERROR:Requested vtcm size (8388608) exceeds hardware size (4194304)", "vtcm_too_large"},
           {"<E> Op MatMul does not support A16W16 for dsp arch v69", "op_needs_newer_arch"},
           {"<E> Failed to find available PD for contextId 5 on deviceId 0", "dsp_memory_exhausted"},
           {"<E> Unknown config socModel 999", "soc_unknown_to_sdk"},
           {"KeyError: 'SXR2230P'", "soc_unknown_to_sdk"},
           {"[ERROR] \"memRegister ERROR(8003)\"", "shared_buffer_registration_failed"},
           {"ERROR: Qnn System library version 1.4.0 is mismatched.", "runtime_library_version_mismatch"},
           {"[WARNING] Qnn backend library version 2.14.0 is mismatched.", "none"},
           {"Input(0) size mismatch. file bytes: 12, tensor bytes: 48", "input_mismatch"},
           {"Program data size 3 is too small (minimum 64)", "bad_program_magic"},
           {"Dynamic shape is not supported yet, for input: x", "dynamic_shape"},
           {"GuardOnDataDependentSymNode: Could not guard on data-dependent expression u0 > 0", "data_dependent_shape"},
           {"SerializeError: We failed to resolve torch.ops.my.op.default to an operator.", "custom_op_not_registered"},
           {"RuntimeError: PytorchStreamReader failed reading zip archive", "model_unreadable"},
           {"OSError: [Errno 28] No space left on device", "disk_full"},
           {"run.sh: line 4:  8123 Killed                  python export.py", "host_out_of_memory"},
           {"Fatal Python error: Segmentation fault", "process_crashed"},
           {"adb: insufficient permissions for device: user in plugdev group", "adb_no_permissions"},
           {"adb: device 'R5CX10' not found", "adb_device_not_found"},
           {"gcc: error: model.c: No such file or directory", "unknown"},
           {"Command exited with non-zero status 1", "unknown"},
           {"./runner: not executable: 64-bit ELF file", "unknown"},
           {"*** stack smashing detected ***: terminated", "unknown"},
           {"07-21 12:16:06.943  5099  5119 E MyApp   : the NPU delegate could not be applied", "unknown"},
           {"42 passed, 0 failed; mean error 0.003", "none"},
       }) {
    EXPECT_EQ(Diagnose(log).cause(), cause) << log;
  }
}

TEST(Diagnose, DoesNotCallAnEmptyFileHealthy) {
  EXPECT_EQ(Diagnose("").cause(), "unknown");
  EXPECT_EQ(Diagnose(" \r\n\n").cause(), "unknown");
}

TEST(DiagnoseFailure, QuotesTheEndOfALogThatShowsNoError) {
  const v1::Diagnosis diagnosis = DiagnoseFailure("loading\ncompiling\n");
  EXPECT_EQ(diagnosis.cause(), "unknown");
  EXPECT_THAT(diagnosis.evidence(), ElementsAre(LineWith("loading"), LineWith("compiling")));
}

TEST(Diagnose, FindsAMessageAnywhereInAHugeLine) {
  for (size_t before = kMaxPieceBytes - 40; before < kMaxPieceBytes + 5; ++before) {
    const v1::Diagnosis diagnosis = Diagnose(
        absl::StrCat("\n", std::string(before, 'x'), " Dynamic tensor is not supported ", std::string(9000, 'y')));
    ASSERT_THAT(diagnosis.evidence(), Contains(LineWith("Dynamic tensor is not supported"))) << before;
    EXPECT_EQ(diagnosis.evidence(0).line(), 2);
  }
}

TEST(Diagnose, FindsTheCauseAmongThousandsOfOtherErrors) {
  const std::string errors = Repeated("<E> Failed to finalize graph (id: 1) with err 1002\n", 400'000);
  const v1::Diagnosis diagnosis = Diagnose(errors + "graph requires estimated allocation of 2741569 KB\n" + errors);
  EXPECT_EQ(diagnosis.cause(), "graph_too_large");
  EXPECT_LT(diagnosis.ByteSizeLong(), 4000);
}

TEST(Diagnose, KeepsTheOrderOfSuccessAndFailureInALongLog) {
  const std::string refusals = Repeated(kRefusal, 300'000);
  const std::string successes = Repeated(kSuccess, 300'000);
  const std::string quiet = Repeated("working\n", 400'000);
  EXPECT_EQ(Diagnose(absl::StrCat(refusals, kSuccess, quiet)).cause(), "none");
  EXPECT_EQ(Diagnose(absl::StrCat(refusals, successes, quiet, kRefusal, quiet)).cause(), "op_validation_failed");
}

TEST(Diagnose, GivesValidUtf8OfBoundedSizeForAnyBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::string junk(20'000, '\0');
    for (char& byte : junk) byte = static_cast<char>(random());
    EXPECT_EQ(Diagnose(junk).cause(), "unknown");
    const v1::Diagnosis diagnosis = Diagnose(absl::StrCat(junk, "\xFF Backend Qnn is not registered \xC3", junk));
    EXPECT_EQ(diagnosis.cause(), "backend_not_registered");
    // The parser refuses a string field that is not UTF-8.
    EXPECT_TRUE(v1::Diagnosis().ParseFromString(diagnosis.SerializeAsString()));
    EXPECT_LT(diagnosis.ByteSizeLong(), 64'000);
  }
}

TEST(Diagnose, KeepsTextBeyondAsciiInUtf16) {
  const std::u16string log = u"\uFEFF\u010A\u6A21\U0001F600: No space left on device";
  const v1::Diagnosis diagnosis = Diagnose({reinterpret_cast<const char*>(log.data()), 2 * log.size()});
  EXPECT_THAT(diagnosis.evidence(), ElementsAre(LineWith("\u010A\u6A21\U0001F600: No space")));
}

TEST(Diagnose, ReplacesHalfACharacterInUtf16) {
  const std::u16string log = u"\uFEFF\xD83D-\xDE00: No space left on device\xD83D";
  const v1::Diagnosis diagnosis = Diagnose({reinterpret_cast<const char*>(log.data()), 2 * log.size()});
  EXPECT_THAT(diagnosis.evidence(), ElementsAre(LineWith("\uFFFD-\uFFFD: No space left on device")));
}

TEST(Diagnose, CountsLinesAsGrepDoes) {
  EXPECT_EQ(Diagnose("10%\r50%\r100%\r\r\nKilled\r\n").evidence(0).line(), 2);
  EXPECT_EQ(Diagnose("a\rb\rKilled\r").evidence(0).line(), 3);
}

TEST(DecodeErrorCodes, ReadsDecimalHexadecimalAndNegativeNumbers) {
  EXPECT_THAT(CodesIn("with err 0x138d"), ElementsAre("0x138d QNN_CONTEXT_ERROR_CREATE_FROM_BINARY"));
  EXPECT_THAT(CodesIn("Error code: 6001"), ElementsAre("6001 QNN_GRAPH_ERROR_INVALID_HANDLE"));
  EXPECT_THAT(CodesIn("qnn_open failed, 0x80000406"), ElementsAre("0x80000406 AEE_EUNABLETOLOAD"));
  EXPECT_THAT(CodesIn("Error -2147482618: no main"), ElementsAre("-2147482618 AEE_EUNABLETOLOAD"));
  EXPECT_THAT(CodesIn("Init failed for backend QnnBackend: 0x1"),
              ElementsAre("0x1 executorch::runtime::Error::Internal"));
}

TEST(DecodeErrorCodes, LeavesOtherNumbersAlone) {
  EXPECT_THAT(CodesIn("12:00:01.1002 pid 5005 graph_prepare.cc:6004:ERROR: size 1000, error 10021"), IsEmpty());
}

}  // namespace
}  // namespace hexforge
