#include "policies/judge.hpp"

#include <algorithm>

#include "policies/words.hpp"

namespace guard {
namespace {

Verdict judge(Level level, const Operation& operation) {
  switch (level) {
    case Level::allow: return Verdict::allow;
    case Level::log: return Verdict::logged;
    case Level::disallow: return Verdict::refused;
    case Level::defer: break;
  }
  return operation.needed_because.empty() ? Verdict::deferred : Verdict::logged;
}

Verdict judge(WasteLevel level) {
  if (level == WasteLevel::allow) return Verdict::allow;
  return level == WasteLevel::log ? Verdict::logged : Verdict::failed;
}

Verdict judge(SyncLevel level) {
  switch (level) {
    case SyncLevel::allow: return Verdict::allow;
    case SyncLevel::log: return Verdict::logged;
    case SyncLevel::fail: return Verdict::failed;
    case SyncLevel::disallow: break;
  }
  return Verdict::refused;
}

Ruling judge_wait(Ruling ruling, const Operation& wait) {
  // A wait on a framework's background thread does not block the program.
  if (ruling.origin.is_background || is_librarys_own_call(ruling.origin)) return {};
  ruling.cannot_be_refused = ruling.verdict > Verdict::failed && !wait.can_fail;
  if (ruling.cannot_be_refused) ruling.verdict = Verdict::failed;
  return ruling;
}

Verdict in_enforce_mode(const Settings& settings, const Operation& operation) {
  using enum Verdict;
#define FINDING_KIND(name, number, variable, verdict, ...) \
  if (operation.kind == Kind::name) return verdict;
#include "policies/settings.def"
  return allow;
}

Intent intent_in(const Scope& scope, Intent from_stack) {
  return scope.is_explicit && from_stack == Intent::implicit ? Intent::requested : from_stack;
}

// An audit that was given no level for transfers also logs the explicit ones, so that its report
// knows all the bytes that a line moves.
bool logs_explicit_copies(const Settings& settings, const Scope& scope, Direction direction) {
  return settings.mode == Mode::audit && !settings.log.empty() &&
         !scope.levels[static_cast<size_t>(direction)] && !settings.directed(direction) &&
         !settings.given.contains("GUARD_TRANSFER");
}

// TensorFlow and XLA abort the process when the driver fails a copy. A JAX array whose download
// fails at PJRT can never be read again.
bool can_refuse(const Settings& settings, const Operation& transfer, const Origin& origin) {
  const Copies copies = origin.framework != nullptr ? origin.framework->copies : Copies::none;
  if (copies == Copies::fatal_to_fail) return false;
  if (copies == Copies::through_pjrt && transfer.layer < Layer::pjrt) return false;
  return transfer.layer != Layer::pjrt || transfer.direction != Direction::device_to_host ||
         origin.is_unkept_download || !settings.enforcing();
}

// For a known framework, its environment variable says whether it preallocates. Any other request
// above the cap may be a model's weights, so it is at most logged.
Ruling judge_preallocation(Ruling ruling, const Operation& operation) {
  const Framework* framework = ruling.origin.framework;
  if (ruling.origin.builds_pool) return ruling;
  if (framework != nullptr && !std::empty(framework->growth_switches)) {
    return std::ranges::count(operation.preallocating, framework->name) > 0 ? ruling : Ruling{};
  }
  if (!operation.follows_size_query) return {};
  ruling.verdict = Verdict::logged;
  ruling.only_suspected = true;
  return ruling;
}

// Users cannot change the loops in which a compiler tries kernels or DDP copies buffers. Other
// internal calls, such as cuBLAS's launches, repeat only because the program repeats them.
bool is_frameworks_own_loop(const Origin& origin) {
  return origin.intent == Intent::internal && origin.framework != nullptr &&
         !std::empty(origin.framework->bookkeepers);
}

Verdict in_mode(Mode mode, Verdict verdict) {
  if (mode == Mode::off) return Verdict::allow;
  if (mode == Mode::audit && verdict == Verdict::refused) return Verdict::would_refuse;
  if (mode == Mode::audit && verdict == Verdict::deferred) return Verdict::logged;
  return verdict;
}

constexpr Words variables_by_kind = {
#define FINDING_KIND(name, number, variable, ...) #variable,
#include "policies/settings.def"
};

std::string_view variable_for(const Settings& settings, const Operation& operation) {
  if (operation.kind != Kind::transfer || !settings.directed(operation.direction)) {
    return word_for(variables_by_kind, operation.kind);
  }
  return word_for({"GUARD_TRANSFER_HOST_TO_DEVICE", "GUARD_TRANSFER_DEVICE_TO_DEVICE",
                   "GUARD_TRANSFER_DEVICE_TO_HOST"},
                  operation.direction);
}

}  // namespace

TransferLevel transfer_level(const Settings& settings, const Scope& scope, Direction direction) {
  const auto index = static_cast<size_t>(direction);
  if (const auto& scoped = scope.levels[index]) return *scoped;
  return settings.directed(direction).value_or(settings.transfer);
}

Scope Scope::inside(const Scope& outer) const {
  Scope both{outer.levels, is_explicit || outer.is_explicit, sync ? sync : outer.sync};
  for (size_t direction = 0; direction < levels.size(); ++direction) {
    if (levels[direction]) both.levels[direction] = levels[direction];
  }
  return both;
}

bool is_librarys_own_call(const Origin& origin) {
  if (origin.is_tuning) return true;
  return origin.framework != nullptr && origin.framework->copies == Copies::internal &&
         origin.intent == Intent::internal;
}

Verdict screen(const Settings& settings, const Scope& scope, const Operation& operation) {
  Verdict verdict = in_enforce_mode(settings, operation);
  if (operation.kind == Kind::sync && scope.sync) verdict = judge(*scope.sync);
  if (operation.kind == Kind::transfer && operation.bytes >= settings.transfer_min_size) {
    verdict = judge(transfer_level(settings, scope, operation.direction),
                    intent_in(scope, Intent::implicit));
    if (verdict == Verdict::allow && logs_explicit_copies(settings, scope, operation.direction)) {
      verdict = Verdict::logged;
    }
  }
  return in_mode(settings.mode, verdict);
}

Ruling judge(const Settings& settings, const Scope& scope, const Operation& operation,
             Origin origin, KindSet suppressed) {
  Ruling ruling{.verdict = screen(settings, scope, operation), .origin = origin};
  const bool can_be_suppressed =
      operation.kind != Kind::memory && operation.kind != Kind::uncomputed;
  if (suppressed[static_cast<size_t>(operation.kind)] && can_be_suppressed) return {};
  if (operation.kind == Kind::storm && is_frameworks_own_loop(origin)) return {};
  if (operation.kind == Kind::sync) return judge_wait(ruling, operation);
  if (operation.is_repeat && is_librarys_own_call(origin)) return {};
  if (operation.kind == Kind::context && settings.context == Level::defer &&
      origin.framework != nullptr && !origin.framework->why_not_deferred.empty()) {
    return {.verdict = std::max(ruling.verdict, Verdict::logged),
            .origin = origin,
            .cannot_be_deferred = true};
  }
  if (operation.kind == Kind::prealloc) return judge_preallocation(ruling, operation);
  if (operation.kind != Kind::transfer || ruling.verdict == Verdict::allow) return ruling;

  const bool was_judged = operation.layer == Layer::driver_beneath_pjrt &&
                          origin.framework != nullptr &&
                          origin.framework->copies == Copies::through_pjrt;
  if (was_judged) return {};

  ruling.origin.intent = intent_in(scope, origin.intent_of(operation));
  const Verdict verdict =
      judge(transfer_level(settings, scope, operation.direction), ruling.origin.intent);
  ruling.verdict = in_mode(settings.mode, verdict);
  if (verdict == Verdict::refused && !can_refuse(settings, operation, origin)) {
    ruling.verdict = Verdict::failed;
    ruling.cannot_be_refused = true;
  } else if (verdict == Verdict::refused && origin.is_unclassified) {
    ruling.verdict = Verdict::logged;
    ruling.is_spared = true;
  } else if (verdict == Verdict::allow && ruling.origin.intent == Intent::requested &&
             logs_explicit_copies(settings, scope, operation.direction)) {
    ruling.verdict = Verdict::logged;
    ruling.is_informational = true;
  }
  return ruling;
}

std::string deciding_setting(const Settings& settings, const Scope& scope,
                             const Operation& operation) {
  const auto& scoped = scope.levels[static_cast<size_t>(operation.direction)];
  if (operation.kind == Kind::transfer && scoped) {
    return "a transfer scope is set to " + std::string(word_for(words_of<TransferLevel>, *scoped));
  }
  if (operation.kind == Kind::sync && scope.sync) {
    return "a sync scope is set to " + std::string(word_for(words_of<SyncLevel>, *scope.sync));
  }
  if (operation.kind == Kind::budget && !operation.remark.empty()) return "a budget is open";
  const auto given = settings.given.find(variable_for(settings, operation));
  if (given == settings.given.end()) return "GUARD_MODE=audit";
  const bool is_shared = operation.kind == Kind::memory && !settings.memory_group.empty();
  return given->first + "=" + given->second +
         (is_shared ? " for the group " + settings.memory_group : "");
}

}  // namespace guard
