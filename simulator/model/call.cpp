#include "model/call.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <new>
#include <thread>

#include "machine/held.h"
#include "machine/settings.h"
#include "model/devices.h"
#include "model/errors.h"
#include "model/progress.h"

namespace cudasim {
namespace {

constinit std::mutex lock;
Call* serving = nullptr;
constinit std::atomic<void (*)()> pause_function = nullptr;

// Changing a thread's capture mode is nothing that another thread could race with.
void pause_if_asked(std::string_view name) {
  const auto pause = pause_function.load();
  if (pause != nullptr && name != "cuThreadExchangeStreamCaptureMode") pause();
}

// The lock is not taken around fork, where it could deadlock with the program's own handlers.
// The child of a started driver never reads the model, so a half-made change does no harm.
[[gnu::constructor]] void watch_for_fork() {
  pthread_atfork(nullptr, nullptr, [] {
    new (&lock) std::mutex;
    disown_driver();
  });
}

// A sleep ends late, so the last of a known wait is spent spinning, as a real driver spends it all.
void pause_until(Clock::time_point until) {
  using std::chrono_literals::operator""us;
  if (until <= Clock::now()) return std::this_thread::sleep_for(100us);
  std::this_thread::sleep_until(until - 100us);
  while (Clock::now() < until) continue;
}

// Empty if the call has to wait, perhaps `until` a known time.
std::optional<CUresult> attempt(const char* symbol, Needs needs, void (*body)(void*), void* closure,
                                Clock::time_point& until) {
  try {
    if (const int code = forced_failure(symbol)) return static_cast<CUresult>(code);
    if (needs == Needs::kInit && !driver_started()) return CUDA_ERROR_NOT_INITIALIZED;
    body(closure);
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return failure.code;
  } catch (const MustWait& wait) {
    until = wait.until;
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace

Call& call() { return *serving; }

std::unique_lock<std::mutex> lock_model() { return std::unique_lock(lock); }

void report_held(CUdevice device) {
  call().line.device = device;
  call().reports_held = true;
}

CUresult serve(const char* symbol, Needs needs, void (*body)(void*), void* closure) {
  const int saved_errno = errno;
  const std::string_view name = symbol;
  Call served;
  served.line.api = symbol;
  served.per_thread_stream = is_per_thread(name);
  pause_if_asked(name);
  for (Clock::time_point until{};; pause_until(until)) {
    const std::lock_guard one_at_a_time(lock);
    serving = &served;
    const std::optional<CUresult> result = attempt(symbol, needs, body, closure, until);
    if (!result) continue;
    served.line.result = *result;
    if (served.reports_held) served.line.held = devices()[*served.line.device].held;
    record(served.line);
    serving = nullptr;
    break;
  }
  for (const auto& callback : served.callbacks) callback();
  pause_if_asked(name);
  errno = saved_errno;
  return static_cast<CUresult>(served.line.result);
}

}  // namespace cudasim

void cudasim_pause_with(void (*pause)()) { cudasim::pause_function = pause; }

uint64_t cudasim_held(int index) {
  using namespace cudasim;
  const std::lock_guard one_at_a_time(lock);
  if (!driver_started()) return 0;
  for (const Device& device : devices()) {
    if (device.index == index) return device.held;
  }
  return 0;
}
