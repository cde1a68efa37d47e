#include "shim/startup/questions.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "policies/memory.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/libraries.hpp"
#include "shim/startup/helper_process.hpp"

namespace guard {
namespace {

using Key = std::tuple<int, int, int, int>;  // the library, question, device and attribute

struct Answer {
  int result;
  std::array<std::string, 2> outputs;
};

// Holds all the answers from one run of the helper. A forked child keeps its parent's.
struct Survey {
  std::string numbering;
  std::vector<std::string> libraries;
  std::map<Key, Answer> answers = {};
  std::string_view failure = {};
  const Survey* earlier = nullptr;
};
std::atomic<const Survey*> latest{nullptr};

// These two decide which card has which number.
std::string current_numbering() {
  return std::string(find_variable("CUDA_VISIBLE_DEVICES").value_or("\nall")) + "\n" +
         std::string(find_variable("CUDA_DEVICE_ORDER").value_or(""));
}

bool is_runtime(const Module& module) {
  return matches_any_glob({"libcudart*.so.*"}, module.soname());
}

// The helper queries all loaded runtimes in one run, because each run pays for a cuInit.
std::vector<std::string> loaded_libraries(const Module& driver) {
  std::vector<Module> modules{driver};
  find_module([&](const Module& module) {
    if (is_runtime(module)) modules.push_back(module);
    return false;
  });
  std::vector<std::string> files(modules.size());
  std::ranges::transform(modules, files.begin(), &Module::file);
  return files;
}

void read_answers(std::string_view bytes, Survey& survey) {
  AnswerHead head{};
  while (bytes.size() >= sizeof head) {
    std::memcpy(&head, bytes.data(), sizeof head);
    bytes.remove_prefix(sizeof head);
    if (bytes.size() < uint64_t{head.sizes[0]} + head.sizes[1]) return;
    survey.answers[{head.library, head.question, head.device, head.attribute}] = {
        head.result,
        {std::string(bytes.substr(0, head.sizes[0])),
         std::string(bytes.substr(head.sizes[0], head.sizes[1]))}};
    bytes.remove_prefix(head.sizes[0] + head.sizes[1]);
  }
}

// Threads that ask at the same time wait for one helper.
const Survey& survey_of(const Module& driver, const std::string& library) {
  struct Asking {};
  Survey wanted{current_numbering(), loaded_libraries(driver)};
  const Locked<Asking> lock;
  const Survey* known = latest;
  if (known != nullptr && known->numbering == wanted.numbering &&
      std::ranges::count(known->libraries, library) > 0) {
    return *known;
  }
  std::string request = std::string(asked_variable) + "=";
  for (const std::string& file : wanted.libraries) request.append(file).append("\n");
  const HelperOutput output = run_helper(request);
  wanted.failure = output.failure;
  wanted.earlier = known;
  read_answers(output.bytes, wanted);
  latest = new Survey(std::move(wanted));
  return *latest;
}

// Returns false and writes nothing if only the real function can handle these arguments.
bool write_outputs(const Question& question, Answer answer, std::span<const uint64_t> arguments) {
  std::vector<void*> places;
  for (size_t at = 0; at < question.parameters.size(); ++at) {
    const char kind = question.parameters[at];
    if (kind == 'l' && static_cast<int>(arguments[at]) < std::ssize(answer.outputs[0]))
      return false;
    if (kind == 'o' || kind == 't') places.push_back(reinterpret_cast<void*>(arguments[at]));
  }
  if (std::ranges::count(places, nullptr) > 0) return false;
  if (answer.result != 0) return !question.is_runtimes();  // A runtime must record its own errors.

  uint64_t size = 0;
  if (question.size_offset >= 0 && answer.outputs[0].size() >= question.size_offset + sizeof size) {
    std::memcpy(&size, &answer.outputs[0][question.size_offset], sizeof size);
    size = shown_total(settings(), size);
    std::memcpy(&answer.outputs[0][question.size_offset], &size, sizeof size);
  }
  for (size_t at = 0; at < places.size(); ++at) {
    std::memcpy(places[at], answer.outputs[at].data(), answer.outputs[at].size());
  }
  return true;
}

}  // namespace

Reply reply_to(std::string_view api, std::span<const uint64_t> arguments, const void* function) {
  const auto* question = std::ranges::find(questions, api, &Question::name);
  if (question == questions.end()) return {};
  const Undisturbed undisturbed;
  const auto driver = real::loaded(Library::driver);
  const auto owner = question->is_runtimes() ? module_at(function) : driver;
  if (!driver || !owner || (question->is_runtimes() && !is_runtime(*owner))) return {};

  const std::string library = owner->file();
  const Survey& survey = survey_of(*driver, library);
  if (!survey.failure.empty()) return {.why_driver_is_needed = survey.failure};
  const auto argument = [&](char kind) {
    const size_t at = question->parameters.find(kind);
    return at == std::string_view::npos ? 0 : static_cast<int>(arguments[at]);
  };
  const auto found = survey.answers.find(
      Key(std::ranges::find(survey.libraries, library) - survey.libraries.begin(),
          question - questions.begin(), argument('d'), argument('a')));
  if (found == survey.answers.end() || !write_outputs(*question, found->second, arguments)) {
    return {};
  }
  return {true, found->second.result};
}

std::string_view remark_on_stale_answers() {
  for (const Survey* survey = latest; survey != nullptr; survey = survey->earlier) {
    if (survey->numbering != current_numbering()) {
      return ", and what the program was told about the cards is out of date, as "
             "CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER has changed since";
    }
  }
  return {};
}

}  // namespace guard
