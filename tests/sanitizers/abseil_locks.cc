// The system's Abseil is built without ThreadSanitizer, which would take all that its locks guard for races. These
// functions stand in front of the library's, for gRPC too, and report the order that each lock gives.

#include <dlfcn.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

// NOLINTBEGIN: the sanitizer's names
extern "C" {
void __tsan_acquire(void* address);
void __tsan_release(void* address);
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
}
// NOLINTEND

namespace {

// The next function with the name of the one that calls this.
[[gnu::noinline]] void* FindOriginal() {
  Dl_info caller{};
  void* original = dladdr(__builtin_return_address(0), &caller) == 0 ? nullptr : dlsym(RTLD_NEXT, caller.dli_sname);
  if (original == nullptr) std::abort();
  return original;
}

enum Effect { kTakes = 1, kGives = 2 };

// Inside the library, any thread may evaluate a waiter's condition. It does so under the lock.
class Crossing {
 public:
  Crossing(const void* lock, int effects) : lock_(const_cast<void*>(lock)), effects_(effects) {
    if ((effects & kGives) != 0) __tsan_release(lock_);
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  }
  ~Crossing() {
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    if ((effects_ & kTakes) != 0) __tsan_acquire(lock_);
  }

 private:
  void* const lock_;
  const int effects_;
};

template <typename Result, typename... Arguments>
Result Call(void* function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

}  // namespace

// A static's guard would be an order of its own between threads, so it is passed only once in each.
#define HF_PASS_ON(Result, lock, effects, ...)        \
  thread_local void* const original = FindOriginal(); \
  const Crossing crossing(lock, effects);             \
  return Call<Result>(original, this __VA_OPT__(, ) __VA_ARGS__)

namespace absl {
ABSL_NAMESPACE_BEGIN

void Mutex::Lock() { HF_PASS_ON(void, this, kTakes); }
void Mutex::Unlock() { HF_PASS_ON(void, this, kGives); }
void Mutex::LockWhen(const Condition& cond) { HF_PASS_ON(void, this, kTakes, &cond); }
bool Mutex::LockWhenWithTimeout(const Condition& cond, Duration timeout) {
  HF_PASS_ON(bool, this, kTakes, &cond, timeout);
}
void Mutex::Await(const Condition& cond) { HF_PASS_ON(void, this, kGives | kTakes, &cond); }
bool Mutex::AwaitWithTimeout(const Condition& cond, Duration timeout) {
  HF_PASS_ON(bool, this, kGives | kTakes, &cond, timeout);
}

void CondVar::Wait(Mutex* mu) { HF_PASS_ON(void, mu, kGives | kTakes, mu); }
bool CondVar::WaitWithTimeout(Mutex* mu, Duration timeout) { HF_PASS_ON(bool, mu, kGives | kTakes, mu, timeout); }
bool CondVar::WaitWithDeadline(Mutex* mu, Time deadline) { HF_PASS_ON(bool, mu, kGives | kTakes, mu, deadline); }

void Notification::Notify() { HF_PASS_ON(void, &notified_yet_, kGives); }
void Notification::WaitForNotification() const { HF_PASS_ON(void, &notified_yet_, kTakes); }
bool Notification::WaitForNotificationWithTimeout(Duration timeout) const {
  HF_PASS_ON(bool, &notified_yet_, kTakes, timeout);
}

ABSL_NAMESPACE_END
}  // namespace absl
