#include "policies/judge.hpp"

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

Intent intent_in(const Scope& scope, Intent from_stack) {
  return scope.is_explicit && from_stack == Intent::implicit ? Intent::requested : from_stack;
}

bool cannot_refuse(const Framework* framework) {
  return framework != nullptr &&
         (framework->copies == Copies::unclassified || framework->copies == Copies::fatal_to_fail);
}

// A framework with a switch is known to preallocate or not. Any other request past the cap may be a
// model's weights, so it is never refused.
Ruling judge_preallocation(Ruling ruling, const Operation& operation) {
  const Framework* framework = ruling.origin.framework;
  if (ruling.origin.builds_pool) return ruling;
  if (framework != nullptr && !framework->growth_switches.empty()) {
    return listed(operation.preallocating, framework->name) ? ruling : Ruling{};
  }
  if (!operation.follows_size_query) return {};
  ruling.verdict = Verdict::logged;
  ruling.only_suspected = true;
  return ruling;
}

Verdict in_mode(Mode mode, Verdict verdict) {
  if (mode == Mode::off) return Verdict::allow;
  if (mode == Mode::audit && verdict == Verdict::refused) return Verdict::would_refuse;
  if (mode == Mode::audit && verdict == Verdict::deferred) return Verdict::logged;
  return verdict;
}

std::string_view variable_for(const Settings& settings, const Operation& operation) {
  constexpr std::array directed = {"GUARD_TRANSFER_HOST_TO_DEVICE",
                                   "GUARD_TRANSFER_DEVICE_TO_DEVICE",
                                   "GUARD_TRANSFER_DEVICE_TO_HOST"};
  const auto direction = static_cast<size_t>(operation.direction);
  switch (operation.kind) {
    case Kind::init: return "GUARD_INIT";
    case Kind::context: return "GUARD_CONTEXT";
    case Kind::memory: return "GUARD_MEMORY_LIMIT";
    case Kind::prealloc: return "GUARD_PREALLOC_LIMIT";
    default: return settings.directed_transfer[direction] ? directed[direction] : "GUARD_TRANSFER";
  }
}

}  // namespace

TransferLevel transfer_level(const Settings& settings, const Scope& scope, Direction direction) {
  const auto index = static_cast<size_t>(direction);
  return scope.levels[index].value_or(
      settings.directed_transfer[index].value_or(settings.transfer));
}

Verdict screen(const Settings& settings, const Scope& scope, const Operation& operation) {
  Verdict verdict = Verdict::allow;
  if (operation.kind == Kind::init) verdict = judge(settings.init, operation);
  if (operation.kind == Kind::context) verdict = judge(settings.context, operation);
  if (operation.kind == Kind::memory) verdict = Verdict::refused;
  if (operation.kind == Kind::prealloc) {
    verdict = settings.prealloc_limit ? Verdict::refused : Verdict::logged;
  }
  if (operation.kind == Kind::transfer && operation.bytes >= settings.transfer_min_size) {
    verdict = judge(transfer_level(settings, scope, operation.direction),
                    intent_in(scope, Intent::implicit));
  }
  return in_mode(settings.mode, verdict);
}

Ruling judge(const Settings& settings, const Scope& scope, const Operation& operation,
             Origin origin, KindSet suppressed) {
  Ruling ruling{.verdict = screen(settings, scope, operation), .origin = origin};
  if (suppressed.has(operation.kind) && operation.kind != Kind::memory) return {};
  if (operation.kind == Kind::prealloc) return judge_preallocation(ruling, operation);
  if (operation.kind != Kind::transfer || ruling.verdict == Verdict::allow) return ruling;

  ruling.origin.intent = intent_in(scope, origin.intent);
  const Verdict verdict =
      judge(transfer_level(settings, scope, operation.direction), ruling.origin.intent);
  ruling.spared = verdict == Verdict::refused && cannot_refuse(origin.framework);
  ruling.verdict = ruling.spared ? Verdict::logged : in_mode(settings.mode, verdict);
  return ruling;
}

std::string deciding_setting(const Settings& settings, const Scope& scope,
                             const Operation& operation) {
  const auto& scoped = scope.levels[static_cast<size_t>(operation.direction)];
  if (operation.kind == Kind::transfer && scoped) {
    return "a transfer scope is set to " + std::string(word_for(GUARD_TRANSFER_WORDS, *scoped));
  }
  const auto given = settings.given.find(variable_for(settings, operation));
  if (given == settings.given.end()) return "GUARD_MODE=audit";
  const bool is_shared = operation.kind == Kind::memory && !settings.memory_group.empty();
  return given->first + "=" + given->second +
         (is_shared ? " for the group " + settings.memory_group : "");
}

}  // namespace guard
