// The part of ONNX Runtime's C API that the runner calls. That is one table of functions, to which releases only add.
#pragma once

#include "device_farm/small_runner/libc.h"

namespace ort {

// The first with execution providers as plugins, and the size of a tensor.
inline constexpr unsigned kApiVersion = 23;
inline constexpr int kVerbose = 0;
inline constexpr int kWarning = 2;

struct Status;
struct Env;
struct Options;
struct Session;
struct Allocator;
struct TypeInfo;
struct TensorInfo;
struct Value;
struct Device;

using Table = void* const*;
using Names = const char* const*;

using Logger = void (*)(void* own, int level, const char* category, const char* id, const char* place,
                        const char* text);

struct Base {
  Table (*table)(unsigned version);
  const char* (*version)();
};

// A place in the table.
template <typename Signature>
struct Function {
  int place;
};

inline constexpr Function<const char*(const Status*)> kGetErrorMessage{2};
inline constexpr Function<Status*(Logger, void*, int, const char*, Env**)> kCreateEnvWithCustomLogger{4};
inline constexpr Function<Status*(const Env*)> kDisableTelemetryEvents{6};
inline constexpr Function<Status*(const Env*, const char*, const Options*, Session**)> kCreateSession{7};
inline constexpr Function<Status*(Session*, const void*, Names, const Value* const*, Size, Names, Size, Value**)> kRun{
    9};
inline constexpr Function<Status*(Options**)> kCreateSessionOptions{10};
inline constexpr Function<Status*(Options*, int)> kSetSessionLogSeverityLevel{22};
inline constexpr Function<Status*(Options*, int)> kSetIntraOpNumThreads{24};
inline constexpr Function<Status*(const Session*, Size*)> kSessionGetInputCount{30};
inline constexpr Function<Status*(const Session*, Size*)> kSessionGetOutputCount{31};
inline constexpr Function<Status*(const Session*, Size, TypeInfo**)> kSessionGetInputTypeInfo{33};
inline constexpr Function<Status*(const Session*, Size, Allocator*, char**)> kSessionGetInputName{36};
inline constexpr Function<Status*(const Session*, Size, Allocator*, char**)> kSessionGetOutputName{37};
inline constexpr Function<Status*(Allocator*, const Int64*, Size, int, Value**)> kCreateTensorAsOrtValue{48};
inline constexpr Function<Status*(Value*, void**)> kGetTensorMutableData{51};
inline constexpr Function<Status*(const TypeInfo*, const TensorInfo**)> kCastTypeInfoToTensorInfo{55};
inline constexpr Function<Status*(const TensorInfo*, int*)> kGetTensorElementType{60};
inline constexpr Function<Status*(const TensorInfo*, Size*)> kGetDimensionsCount{61};
inline constexpr Function<Status*(const TensorInfo*, Int64*, Size)> kGetDimensions{62};
inline constexpr Function<Status*(Allocator**)> kGetAllocatorWithDefaultOptions{78};
inline constexpr Function<void(Env*)> kReleaseEnv{92};
inline constexpr Function<void(Session*)> kReleaseSession{95};
inline constexpr Function<void(Value*)> kReleaseValue{96};
inline constexpr Function<Status*(Env*, const char*, const char*)> kRegisterExecutionProviderLibrary{301};
inline constexpr Function<Status*(const Env*, const Device* const**, Size*)> kGetEpDevices{303};
inline constexpr Function<Status*(Options*, Env*, const Device* const*, Size, Names, Names, Size)> kAppendProvider{304};
inline constexpr Function<const char*(const Device*)> kEpDeviceEpName{312};
inline constexpr Function<Status*(const Value*, Size*)> kGetTensorSizeInBytes{318};

}  // namespace ort
