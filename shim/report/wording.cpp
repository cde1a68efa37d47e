#include "shim/report/wording.hpp"

#include <algorithm>

#include "policies/advice.hpp"
#include "policies/ownership.hpp"
#include "policies/sizes.hpp"
#include "policies/words.hpp"
#include "shim/host/files.hpp"
#include "shim/host/fixed_text.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/cells.hpp"
#include "shim/report/escaping.hpp"

namespace guard {
namespace {

constexpr Words descriptions = {
#define FINDING_KIND(name, number, variable, verdict, description, fix) description,
#include "policies/settings.def"
};
constexpr Words fixes = {
#define FINDING_KIND(name, number, variable, verdict, description, fix) fix,
#include "policies/settings.def"
};

std::string short_path(const std::string& path) {
  const std::string here = working_folder() + "/";
  return here.size() > 2 && path.starts_with(here) ? path.substr(here.size()) : path;
}

std::string subject_of(const Operation& operation) {
  if (operation.kind != Kind::transfer) return std::string(word_for(kind_words, operation.kind));
  return describe_transfer(operation.direction);
}

std::string describe_budget(const Operation& operation) {
  if (operation.measure == Measure::memory) return describe_size(operation.limit) + " of memory";
  return std::to_string(operation.limit) + " " +
         std::string(word_for(measure_words, operation.measure));
}

// A leak would take whatever is freed, so it comes first. Memory that nobody uses comes next, as it
// is the cheapest to get back.
std::string cure_for(const Operation& request, const Holdings& holdings) {
  const uint64_t needed = std::max<uint64_t>(request.bytes, 1);
  if (!holdings.growing.empty() && holdings.growing[0].bytes >= needed) {
    return "the tensors made at " + holdings.growing[0].place->label +
           " keep piling up; stop keeping them, or detach them and move them to the CPU";
  }
  if (holdings.cached >= needed) {
    return holdings.is_fragmented ? "the cache has enough free memory, but in pieces; set "
                                    "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
                                  : "call torch.cuda.empty_cache() before this line";
  }
  for (const Neighbour& other : holdings.others) {
    if (other.cached < needed) continue;
    return "call torch.cuda.empty_cache() in process " + std::to_string(other.pid) +
           " once it has freed its tensors";
  }
  if (!holdings.others.empty() && holdings.others[0].held > holdings.bytes) {
    return "process " + std::to_string(holdings.others[0].pid) +
           " holds more than this one; free memory there, or use another GPU";
  }
  std::string fix(word_for(fixes, request.kind));
  if (is_in_notebook && holdings.bytes > 0) {
    fix +=
        "; the last traceback may still hold a failed cell's tensors, and running 1/0 and then "
        "gc.collect() lets them go";
  }
  return fix;
}

}  // namespace

const char* verb_for(Verdict verdict) {
  switch (verdict) {
    case Verdict::deferred: return "deferred";
    case Verdict::failed: return "failed on";
    case Verdict::would_refuse: return "would refuse";
    case Verdict::refused: return "refused";
    default: return "logged";
  }
}

std::string place_of(const Frame& frame) {
  if (const auto cell = find_cell(frame)) {
    return "In [" + std::to_string(cell->number) + "], line " + std::to_string(frame.position);
  }
  if (frame.is_python()) return short_path(frame.path) + ":" + std::to_string(frame.position);
  if (frame.path.empty()) return "an unknown place";
  return short_path(frame.path) + FixedText<24>("+0x%lx", frame.position).c_str();
}

std::string describe(const Frame& frame) {
  return place_of(frame) + (frame.function.empty() ? "" : " in " + frame.function);
}

std::string describe_inner(const Frame& site, const Frame* user_site) {
  if (user_site == nullptr || user_site == &site) return {};
  Frame inner = site;
  if (site.is_python() && is_installed(site)) inner.path = site.package_path;
  return describe(inner);
}

std::string describe(const Frame& site, const Frame* user_site) {
  const std::string inner = describe_inner(site, user_site);
  return inner.empty() ? describe(site) : describe(*user_site) + ", inside " + inner;
}

std::string describe(const Operation& operation, const Ruling& ruling) {
  const std::string size = " of " + describe_size(operation.bytes);
  const std::string where =
      operation.device == no_device ? "" : " on GPU " + std::to_string(operation.device);
  switch (operation.kind) {
    case Kind::sync:
      return (operation.is_hidden ? "a hidden wait in " : "a wait in ") +
             std::string(operation.api);
    case Kind::storm:
      return "a storm of tiny " +
             std::string(
                 word_for({"-", "launches", "allocations", "copies", "memsets"}, operation.work)) +
             where;
    case Kind::uncomputed:
      return std::string(operation.decides_size ? "a size taken from" : "a read of") +
             " an uncomputed value";
    case Kind::budget: return "a call past the budget of " + describe_budget(operation);
    case Kind::prealloc:
      return (ruling.only_suspected ? "a suspected" : "a") + (" preallocation" + size) + where;
    case Kind::transfer: break;
    case Kind::memory: return "an allocation" + size + where;
    case Kind::out_of_memory:
      return "an out-of-memory error from " + std::string(operation.api) +
             (operation.bytes > 0 ? size : "") + where;
    default: return std::string(word_for(descriptions, operation.kind)) + where;
  }
  return "an " + std::string(word_for({"implicit", "explicit", "internal"}, ruling.origin.intent)) +
         " " + subject_of(operation) + size + where;
}

std::string describe_transfer(Direction direction) {
  std::string words(word_for(direction_words, direction));
  std::replace(words.begin(), words.end(), '_', '-');
  return words + " transfer";
}

std::string describe(const Holder& holder, bool is_fragmented) {
  const std::string size = (holder.is_estimated ? "about " : "") + describe_size(holder.bytes);
  if (holder.place == nullptr) {
    return size + (is_fragmented ? " of free fragments in PyTorch's cache, which it cannot release"
                                 : " of idle cache, which torch.cuda.empty_cache() returns");
  }
  return size + " at " + holder.place->label +
         (holder.library.empty() ? "" : ", through " + std::string(holder.library));
}

std::string describe(const Neighbour& other) {
  return "pid " + std::to_string(other.pid) + " holds " + describe_size(other.held) +
         (other.used ? " and uses " + describe_size(*other.used) : "") +
         (other.holder_text.empty() ? "" : ": " + other.holder_text);
}

std::vector<std::string> describe(const Holdings& holdings) {
  std::vector<std::string> lines;
  uint64_t rest = holdings.bytes;
  for (const Holder& holder : holdings.largest) {
    lines.push_back(describe(holder, holdings.is_fragmented));
    rest = saturating_sub(rest, holder.bytes);
  }
  if (rest > 0) lines.push_back(describe_size(rest) + " elsewhere");
  return lines;
}

std::string fix_for(const Finding& finding) {
  const Operation& operation = finding.operation;
  const Ruling& ruling = finding.ruling;
  if (ruling.cannot_be_deferred) return std::string(ruling.origin.framework->deferral_fix);
  if (finding.holdings) return cure_for(operation, *finding.holdings);
  const bool defers_start = settings().init == Level::defer;
  switch (operation.kind) {
    case Kind::transfer:
    case Kind::sync: return advise(operation, ruling, finding.stack, finding.user_site);
    case Kind::storm:
      if (const auto library = find_library(find_site(finding.stack), finding.user_site);
          !library.empty()) {
        return advise_on_library(library, ruling.verdict);
      }
      break;
    case Kind::context:
    case Kind::device:
      if (const SpecialFix* special = ruling.origin.special_context_fix;
          special != nullptr && !special->fix.empty()) {
        return std::string(special->fix);
      }
      break;
    case Kind::prealloc:
      return ruling.only_suspected ? "if it is a pool, cap it with GUARD_MEMORY_LIMIT"
                                   : std::string(ruling.origin.framework->prealloc_fix);
    case Kind::fork:
      if (defers_start) return "move this line after the fork, or spawn the child";
      break;
    case Kind::late_visibility:
      if (defers_start) return "set it before this line runs";
      break;
    default: break;
  }
  if (const auto fix = word_for(fixes, operation.kind); !fix.empty()) return std::string(fix);
  if (ruling.verdict == Verdict::deferred || !operation.needed_because.empty()) return {};
  if (is_importing(finding.stack)) return "move it out of the import, into the code that needs it";
  if (!is_violation(ruling.verdict)) return {};
  return "keep this code off the GPU, or let the site through with GUARD_SUPPRESSIONS";
}

std::string explain_sparing(const Ruling& ruling) {
  const Framework* framework = ruling.origin.framework;
  return "transfers by " + std::string(framework != nullptr ? framework->name : "this program") +
         " are logged rather than refused, because its explicit ones cannot be told from its "
         "implicit ones here";
}

std::string reason_for(const Finding& finding) {
  const Operation& operation = finding.operation;
  if (operation.kind == Kind::out_of_memory) {
    const std::string owner = operation.layer == Layer::pjrt ? "XLA's pool" : "the driver";
    if (!finding.holdings) return owner + " has no room";
    return owner + " has no room, and this process holds " + describe_size(finding.holdings->bytes);
  }
  if (operation.kind == Kind::uncomputed) {
    return "the simulator did not compute " + std::string(operation.api);
  }
  std::string reason = finding.setting;
  if (operation.kind == Kind::memory) {
    reason += ", and " + describe_size(operation.held) + " of " + describe_size(operation.limit) +
              " is already held";
    if (operation.needed > operation.bytes)
      reason += "; its pool would grow by " + describe_size(operation.needed);
  }
  if (operation.kind == Kind::storm) {
    reason += std::string(", and this stack made ") + (operation.is_estimated ? "about " : "") +
              std::to_string(operation.calls) + " in close succession";
  }
  reason += operation.remark;
  if (finding.ruling.cannot_be_refused) reason += ", and this caller cannot be given an error";
  if (finding.ruling.only_suspected) reason += ", and it follows a query of the free size";
  const std::string_view why_not_deferred = finding.ruling.cannot_be_deferred
                                                ? finding.ruling.origin.framework->why_not_deferred
                                                : operation.needed_because;
  if (!why_not_deferred.empty()) reason += ", but " + std::string(why_not_deferred);
  if (finding.ruling.is_spared) reason += ", but " + explain_sparing(finding.ruling);
  return reason;
}

std::string label_for(const Finding& finding) {
  return printable(subject_of(finding.operation) + " at " +
                   describe(find_site(finding.stack), finding.user_site));
}

}  // namespace guard
