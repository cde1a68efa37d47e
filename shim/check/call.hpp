// A program's call, held while a hook looks at it.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "shim/process/watch.hpp"
#include "shim/real/cuda_api.hpp"
#include "shim/real/functions.hpp"

namespace guard {

// Where a call goes on to: the real function, or another interposer's, which leads there in turn.
enum class Route : uint8_t { direct, foreign };

// Whether a call makes the host wait for the device, and whether its name says so.
enum class Wait : uint8_t { none, asked_for, hidden };

class Call {
 public:
  template <typename Result, typename... Arguments>
  Call(Function function, Route route, const void* caller, Result (*target)(Arguments...),
       Arguments... arguments)
      : function_(function),
        route_(route),
        caller_(caller),
        target_(reinterpret_cast<void*>(target)),
        invoke_(invoke<Result, Arguments...>),
        arguments_{to_word(arguments)...} {
    (note_stream(arguments), ...);
  }

  // The program sees errno as the real function left it, whatever the hook did.
  ~Call() { *errno_place_ = errno_; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Makes the call, once any deferred context that it needs exists.
  CUresult operator()() {
    const bool is_plain = route_ == Route::direct && wait_ == Wait::none;
    return is_plain && !watch::any(watch::deferring) ? make() : make_with_care();
  }

  // Has the real call timed and checked as a wait, while waits are watched.
  void will_wait(Wait wait) { wait_ = watch::any(watch::waits) ? wait : Wait::none; }

  [[nodiscard]] Function function() const { return function_; }
  [[nodiscard]] std::string_view name() const { return name_of(function_); }
  [[nodiscard]] const void* caller() const { return caller_; }

  // The stream that it names, with a per-thread form's default spelt out. Null if it names none.
  [[nodiscard]] CUstream stream() const;

  // Passes `changed` wherever the program passed `original`.
  void substitute(const void* original, const void* changed);

 private:
  using Words = std::array<uint64_t, 11>;

  template <typename T>
  static uint64_t to_word(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<uint64_t>(value);
    } else {
      return static_cast<uint64_t>(value);
    }
  }

  template <typename T>
  static T from_word(uint64_t word) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(word);
    } else {
      return static_cast<T>(word);
    }
  }

  template <typename Result, typename... Arguments>
  static int invoke(void* target, const Words& words) {
    return [&]<size_t... at>(std::index_sequence<at...>) {
      return reinterpret_cast<Result (*)(Arguments...)>(target)(from_word<Arguments>(words[at])...);
    }
    (std::index_sequence_for<Arguments...>());
  }

  void note_stream(auto /*other*/) {}
  void note_stream(CUstream stream) { stream_ = stream; }

  CUresult make() {
    *errno_place_ = errno_;
    const int result = invoke_(target_, arguments_);
    errno_ = *errno_place_;
    return static_cast<CUresult>(result);
  }
  CUresult make_with_care();

  Function function_;
  Route route_;
  Wait wait_ = Wait::none;
  int* errno_place_ = &errno;
  int errno_ = *errno_place_;
  const void* caller_;
  void* target_;
  int (*invoke_)(void*, const Words&);
  Words arguments_;
  CUstream stream_ = nullptr;
};

}  // namespace guard
