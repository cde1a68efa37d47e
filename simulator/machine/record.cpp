#include "machine/record.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string>

#include "machine/settings.h"

namespace cudasim {
namespace {

std::string as_json(const RecordLine& line) {
  std::string text = "{\"pid\":" + std::to_string(getpid()) + ",\"api\":\"" + line.api +
                     "\",\"result\":" + std::to_string(line.result);
  if (line.device) text += ",\"device\":" + std::to_string(*line.device);
  if (line.bytes) text += ",\"bytes\":" + std::to_string(*line.bytes);
  if (line.held) text += ",\"held\":" + std::to_string(*line.held);
  if (line.created) text += ",\"created\":true";
  return text + "}\n";
}

}  // namespace

void record(const RecordLine& line) {
  const std::string& path = settings().record;
  if (path.empty()) return;

  // A descriptor kept open could be closed by the program and reused for one of its own files.
  const std::string text = as_json(line);
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text.data(), text.size()) != std::ssize(text)) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) std::perror(("cudasim: cannot write " + path).c_str());
  }
  if (file >= 0) close(file);
}

}  // namespace cudasim
