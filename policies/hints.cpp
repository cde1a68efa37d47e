#include "policies/hints.hpp"

#include "policies/frameworks/all.hpp"
#include "policies/words.hpp"

namespace guard {
namespace {

class Chooser {
 public:
  explicit Chooser(const Lookup& environment) : environment_(environment) {}

  void take_back(const std::string& mark, std::string_view text) {
    const std::string name = mark.substr(hint_mark.size());
    const size_t bar = text.find('|');
    hinting_.changes[mark] = std::nullopt;
    if (environment_(name) != text.substr(0, bar)) return;  // the user has changed it since
    hinting_.changes[name] = std::nullopt;
    if (bar != std::string_view::npos) hinting_.changes[name] = text.substr(bar + 1);
  }

  void force(std::string_view assignments) {
    for (const std::string_view assignment : split(assignments)) {
      const size_t equals = assignment.find('=');
      set(std::string(assignment.substr(0, equals)), std::string(assignment.substr(equals + 1)));
    }
  }

  Hinting result() { return std::move(hinting_); }

 private:
  [[nodiscard]] std::optional<std::string> users_value(const std::string& name) const {
    const auto changed = hinting_.changes.find(name);
    if (changed != hinting_.changes.end()) return changed->second;
    return std::optional<std::string>(environment_(name));
  }

  void set(const std::string& name, const std::string& value) {
    const auto replaced = users_value(name);
    hinting_.changes[std::string(hint_mark) + name] = replaced ? value + "|" + *replaced : value;
    hinting_.changes[name] = value;
    hinting_.hints[name] = value;
  }

  const Lookup& environment_;
  Hinting hinting_;
};

}  // namespace

Hinting choose_hints(const Settings& settings, const Variables& marks, const Lookup& environment) {
  Chooser chooser(environment);
  for (const auto& [mark, text] : marks) chooser.take_back(mark, text);
  if (settings.enforcing() && settings.cpu_only) {
    chooser.force("CUDA_VISIBLE_DEVICES=");
    for (const Framework* framework : frameworks::all) chooser.force(framework->cpu_only_hints);
  }
  return chooser.result();
}

}  // namespace guard
