#include "shim/host/threads.hpp"

#include <csignal>

#include "shim/host/clock.hpp"

namespace guard {

std::optional<pthread_t> start_thread(void* (*function)(void*), void* argument) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, function, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started ? std::optional(thread) : std::nullopt;
}

bool run_on_new_thread(void (*work)(), int patience_ms) {
  const auto run = [](void* work) -> void* {
    reinterpret_cast<void (*)()>(work)();
    return nullptr;
  };
  const auto thread = start_thread(run, reinterpret_cast<void*>(work));
  if (!thread) return false;
  const int64_t end_ns = clock_ns(CLOCK_REALTIME) + int64_t{patience_ms} * 1'000'000;
  const timespec deadline{end_ns / second_ns, end_ns % second_ns};
  if (pthread_timedjoin_np(*thread, nullptr, &deadline) != 0) pthread_detach(*thread);
  return true;
}

}  // namespace guard
