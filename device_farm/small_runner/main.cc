// hexforge_runner: runs an ONNX model with EPContext nodes through ONNX Runtime and QNN, whose libraries lie beside it.
// It needs nothing of C++'s own library. What it allocates lasts until it exits.

#include "device_farm/small_runner/onnx_runtime.h"

namespace {

constexpr char kUsage[] =
    "Usage: hexforge_runner --model_path F --input_list_path F [--output_folder_path DIR]\n"
    "         [--performance_mode burst] [--warm_up N] [--profile_path F.csv] [--print_times]\n"
    "Each line of the list names one sample's raw files. It writes output_<sample>_<index>.raw.\n"
    "Exit status: 0 it ran; 1 the model failed; 126 it cannot start.\n";
constexpr char kProvider[] = "QNNExecutionProvider";
constexpr int kModelFailed = 1;
// As shells have it.
constexpr int kCannotStart = 126;

template <typename... Values>
char* Format(const char* format, Values... values) {
  char* text = nullptr;
  if (asprintf(&text, format, values...) < 0) exit(kModelFailed);
  return text;
}

template <typename... Values>
[[noreturn]] void Fail(int status, const char* format, Values... values) {
  dprintf(kStderr, "hexforge_runner: %s\n", Format(format, values...));
  exit(status);
}

template <typename Element>
Element* NewArray(Size count) {
  void* memory = calloc(count + 1, sizeof(Element[1]));
  if (memory == nullptr) Fail(kModelFailed, "out of memory for %zu values", count);
  return static_cast<Element*>(memory);
}

double NowMs() {
  Timespec now{};
  clock_gettime(kMonotonicClock, &now);
  return static_cast<double>(now.seconds) * 1e3 + static_cast<double>(now.nanoseconds) / 1e6;
}

struct Flags {
  const char* model = nullptr;
  const char* input_list = nullptr;
  const char* output_folder = nullptr;
  const char* performance_mode = nullptr;
  const char* warm_up = "0";
  const char* profile = nullptr;
  bool print_times = false;
};

Flags ReadFlags(char** words) {
  Flags flags;
  const struct {
    const char* name;
    const char** value;
  } valued[] = {{"--model_path", &flags.model},
                {"--input_list_path", &flags.input_list},
                {"--output_folder_path", &flags.output_folder},
                {"--performance_mode", &flags.performance_mode},
                {"--warm_up", &flags.warm_up},
                {"--profile_path", &flags.profile}};
  for (; *words != nullptr; ++words) {
    if (strcmp(*words, "--print_times") == 0) {
      flags.print_times = true;
      continue;
    }
    const char** value = nullptr;
    for (const auto& flag : valued) value = strcmp(*words, flag.name) == 0 ? flag.value : value;
    if (value == nullptr || words[1] == nullptr) Fail(kCannotStart, "unknown flag or no value: %s\n%s", *words, kUsage);
    *value = *++words;
  }
  if (flags.model == nullptr || flags.input_list == nullptr) Fail(kCannotStart, "a flag is missing\n%s", kUsage);
  return flags;
}

// Absolute, since ONNX Runtime takes other paths from its own library's folder. The program itself may be a link.
const char* FolderOf(const char* program) {
  char* folder = Format("%s", program);
  char* slash = strrchr(folder, '/');
  if (slash != nullptr) *slash = '\0';
  const char* absolute = realpath(slash != nullptr ? folder : ".", nullptr);
  if (absolute == nullptr) Fail(kCannotStart, "cannot find the folder of %s", program);
  return absolute;
}

// The provider passes on all of QNN's lines as verbose, and only they say why an NPU does not start.
void Log(void*, int level, const char*, const char*, const char*, const char* text) {
  if (level >= ort::kWarning || strstr(text, "<E>") != nullptr) dprintf(kStderr, "%s\n", text);
}

class Runner {
 public:
  Runner(const char* libraries, const Flags& flags) {
    Start(libraries);
    ort::Options* options = QnnOptions(libraries, flags);
    failure_ = kModelFailed;
    const double start = NowMs();
    Do(ort::kCreateSession, env_, flags.model, options, &session_);
    if (flags.print_times) dprintf(kStderr, "[hexforge_runner] loading took %.6f ms\n", NowMs() - start);
    Describe();
  }

  // The NPU is freed in order, and a profile is written out.
  ~Runner() {
    Get(ort::kReleaseSession)(session_);
    Get(ort::kReleaseEnv)(env_);
  }

  // False if the line is blank.
  bool ReadSample(char* line) {
    Size count = 0;
    char* rest = nullptr;
    for (; const char* path = strtok_r(count == 0 ? line : nullptr, " \t\r\n", &rest); ++count) {
      if (count < input_count_) ReadInput(path, count);
    }
    if (count == 0 && input_count_ > 0) return false;
    if (count == input_count_) return true;
    Fail(kModelFailed, "Number of inputs mismatch: a sample has %zu, expected %zu", count, input_count_);
  }

  // Gives its time. An output's size may depend on the inputs, so each inference makes its own.
  double Infer() {
    for (Size i = 0; i < output_count_; ++i) {
      if (outputs_[i] != nullptr) Get(ort::kReleaseValue)(outputs_[i]);
      outputs_[i] = nullptr;
    }
    const double start = NowMs();
    Do(ort::kRun, session_, nullptr, input_names_, inputs_, input_count_, output_names_, output_count_, outputs_);
    return NowMs() - start;
  }

  void WriteOutputs(const char* folder, int sample) {
    for (Size i = 0; i < output_count_; ++i) {
      const auto [data, size] = BytesOf(outputs_[i]);
      char* path = Format("%s/output_%d_%zu.raw", folder, sample, i);
      File* file = fopen(path, "wb");
      if (file == nullptr || (size > 0 && fwrite(data, 1, size, file) != size) || fclose(file) != 0) {
        Fail(kModelFailed, "cannot write %s", path);
      }
      free(path);
    }
  }

 private:
  struct Bytes {
    void* data = nullptr;
    Size size = 0;
  };

  template <typename Signature>
  Signature* Get(ort::Function<Signature> function) const {
    return reinterpret_cast<Signature*>(table_[function.place]);
  }

  template <typename Signature, typename... Arguments>
  void Do(ort::Function<Signature> function, Arguments... arguments) const {
    const ort::Status* error = Get(function)(arguments...);
    if (error == nullptr) return;
    const char* text = Get(ort::kGetErrorMessage)(error);
    // The NPU starts only when a model is loaded.
    const bool is_devices =
        strstr(text, "Failed to create device") != nullptr || strstr(text, "Unable to load") != nullptr;
    Fail(is_devices ? kCannotStart : failure_, "%s", text);
  }

  void Start(const char* libraries) {
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    void* library = dlopen(Format("%s/libonnxruntime.so", libraries), kBindNow);
    void* entry = library == nullptr ? nullptr : dlsym(library, "OrtGetApiBase");
    if (entry == nullptr) Fail(kCannotStart, "%s", dlerror());
    const ort::Base* base = reinterpret_cast<const ort::Base* (*)()>(entry)();
    table_ = base->table(ort::kApiVersion);
    if (table_ == nullptr) Fail(kCannotStart, "ONNX Runtime %s is older than 1.%u", base->version(), ort::kApiVersion);
    Do(ort::kCreateEnvWithCustomLogger, Log, nullptr, ort::kVerbose, "hexforge_runner", &env_);
    Do(ort::kDisableTelemetryEvents, env_);
    Do(ort::kRegisterExecutionProviderLibrary, env_, kProvider,
       Format("%s/libonnxruntime_providers_qnn.so", libraries));
  }

  ort::Options* QnnOptions(const char* libraries, const Flags& flags) const {
    const ort::Device* const* devices = nullptr;
    Size count = 0;
    Do(ort::kGetEpDevices, env_, &devices, &count);
    while (count > 0 && strcmp(Get(ort::kEpDeviceEpName)(*devices), kProvider) != 0) ++devices, --count;
    if (count == 0)
      Fail(kCannotStart, "%s finds no NPU: it needs Android 12, or on Linux /dev/fastrpc-cdsp", kProvider);

    const char* keys[4] = {};
    const char* values[4] = {};
    Size given = 0;
    const auto set = [&](const char* key, const char* value) {
      keys[given] = key;
      values[given] = value;
      if (value != nullptr) ++given;
    };
    set("backend_path", Format("%s/libQnnHtp.so", libraries));
    set("htp_performance_mode", flags.performance_mode);
    set("profiling_level", flags.profile != nullptr ? "detailed" : nullptr);
    set("profiling_file_path", flags.profile);
    ort::Options* options = nullptr;
    Do(ort::kCreateSessionOptions, &options);
    Do(ort::kSetSessionLogSeverityLevel, options, ort::kWarning);
    // More would spin beside the NPU, and heat the device.
    Do(ort::kSetIntraOpNumThreads, options, 1);
    Do(ort::kAppendProvider, options, env_, devices, 1, keys, values, given);
    return options;
  }

  void Describe() {
    ort::Allocator* allocator = nullptr;
    Do(ort::kGetAllocatorWithDefaultOptions, &allocator);
    Do(ort::kSessionGetInputCount, session_, &input_count_);
    Do(ort::kSessionGetOutputCount, session_, &output_count_);
    input_names_ = NewArray<char*>(input_count_);
    output_names_ = NewArray<char*>(output_count_);
    inputs_ = NewArray<ort::Value*>(input_count_);
    outputs_ = NewArray<ort::Value*>(output_count_);
    for (Size i = 0; i < output_count_; ++i) Do(ort::kSessionGetOutputName, session_, i, allocator, &output_names_[i]);
    for (Size i = 0; i < input_count_; ++i) {
      Do(ort::kSessionGetInputName, session_, i, allocator, &input_names_[i]);
      inputs_[i] = NewInput(i, allocator);
    }
  }

  ort::Value* NewInput(Size index, ort::Allocator* allocator) const {
    ort::TypeInfo* type = nullptr;
    const ort::TensorInfo* tensor = nullptr;
    Do(ort::kSessionGetInputTypeInfo, session_, index, &type);
    Do(ort::kCastTypeInfoToTensorInfo, type, &tensor);
    if (tensor == nullptr) Fail(kModelFailed, "the input %s is no tensor", input_names_[index]);
    int element = 0;
    Size rank = 0;
    Do(ort::kGetTensorElementType, tensor, &element);
    Do(ort::kGetDimensionsCount, tensor, &rank);
    auto* shape = NewArray<Int64>(rank);
    Do(ort::kGetDimensions, tensor, shape, rank);
    for (Size axis = 0; axis < rank; ++axis) {
      if (shape[axis] < 0) Fail(kModelFailed, "the input %s has a dynamic shape", input_names_[index]);
    }
    ort::Value* value = nullptr;
    Do(ort::kCreateTensorAsOrtValue, allocator, shape, rank, element, &value);
    return value;
  }

  Bytes BytesOf(ort::Value* value) const {
    Bytes bytes;
    Do(ort::kGetTensorSizeInBytes, value, &bytes.size);
    Do(ort::kGetTensorMutableData, value, &bytes.data);
    return bytes;
  }

  void ReadInput(const char* path, Size index) const {
    const auto [data, size] = BytesOf(inputs_[index]);
    File* file = fopen(path, "rb");
    if (file == nullptr) Fail(kModelFailed, "cannot read %s", path);
    Size found = size > 0 ? fread(data, 1, size, file) : 0;
    for (char more[4096]; const Size count = fread(more, 1, sizeof(more), file);) found += count;
    fclose(file);
    if (found == size) return;
    Fail(kModelFailed, "Input(%s) size mismatch. file bytes: %zu, tensor bytes: %zu", input_names_[index], found, size);
  }

  ort::Table table_ = nullptr;
  // The exit status if a call fails.
  int failure_ = kCannotStart;
  ort::Env* env_ = nullptr;
  ort::Session* session_ = nullptr;
  Size input_count_ = 0;
  Size output_count_ = 0;
  char** input_names_ = nullptr;
  char** output_names_ = nullptr;
  ort::Value** inputs_ = nullptr;
  ort::Value** outputs_ = nullptr;
};

}  // namespace

int main(int, char** words) {
  const Flags flags = ReadFlags(words + 1);
  File* list = fopen(flags.input_list, "r");
  if (list == nullptr) Fail(kModelFailed, "cannot read %s", flags.input_list);
  Runner runner(FolderOf(words[0]), flags);
  int samples = 0;
  char* line = nullptr;
  for (Size room = 0; getline(&line, &room, list) >= 0;) {
    if (!runner.ReadSample(line)) continue;
    for (int left = samples == 0 ? atoi(flags.warm_up) : 0; left > 0; --left) runner.Infer();
    const double ms = runner.Infer();
    if (flags.print_times) dprintf(kStderr, "[hexforge_runner] 1 inference took %.6f ms\n", ms);
    if (flags.output_folder != nullptr) runner.WriteOutputs(flags.output_folder, samples);
    ++samples;
  }
  if (samples == 0) Fail(kModelFailed, "%s lists no sample", flags.input_list);
  if (Usage usage{}; flags.print_times && getrusage(0, &usage) == 0) {
    dprintf(kStderr, "Max RSS (KiB): %ld\n", usage.peak_kibibytes);
  }
  return 0;
}
