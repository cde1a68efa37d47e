#include "nccl/mailbox.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <thread>

#include "machine/files.h"

namespace standin::nccl {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToJoin = 30s;

// Once one rank has failed to join, this process waits for no other.
constinit std::atomic<bool> is_alone = false;

// Programs often exit with communicators open. A forked child must leave its parent's alone.
constinit std::mutex open_lock;
auto& open_mailboxes = *new std::map<Mailbox*, pid_t>;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Readers never see a part of the file.
bool write_whole(const std::string& path, std::string_view bytes) {
  const std::string draft = path + "-draft-" + std::to_string(syscall(SYS_gettid));
  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  if (file == nullptr) return false;
  const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  return std::fclose(file) == 0 && is_written && std::rename(draft.c_str(), path.c_str()) == 0;
}

}  // namespace

Mailbox::Mailbox(std::string_view name, int ranks, int rank) : ranks_(ranks), rank_(rank) {
  const char* temporary = std::getenv("TMPDIR");
  folder_ = temporary != nullptr && temporary[0] == '/' ? temporary : "/tmp";
  folder_.append("/cudasim-nccl-").append(name);
  mkdir(folder_.c_str(), 0700);
  write_whole(path("joined", rank), std::to_string(getpid()));

  const std::lock_guard one_change(open_lock);
  open_mailboxes[this] = getpid();
  [[maybe_unused]] static const int registered = std::atexit([] {
    const std::lock_guard no_change(open_lock);
    for (const auto& [mailbox, owner] : open_mailboxes) {
      if (owner == getpid()) mailbox->leave();
    }
  });
}

Mailbox::~Mailbox() {
  const std::lock_guard one_change(open_lock);
  if (open_mailboxes.extract(this).mapped() == getpid()) leave();
}

std::string Mailbox::path(std::string_view kind, int number) const {
  return std::string(folder_).append("/").append(kind).append("-") + std::to_string(number);
}

std::string Mailbox::message_path(int from, int to, size_t number) const {
  return path("from", from) + "-to-" + std::to_string(to) + "-" + std::to_string(number);
}

bool Mailbox::has_ended(int peer) const {
  if (exists(path("left", peer))) return true;
  const auto pid = cudasim::read_whole(path("joined", peer));
  return pid && kill(std::stoi(*pid), 0) != 0 && errno == ESRCH;
}

// The last rank to leave removes the folder.
void Mailbox::leave() {
  write_whole(path("left", rank_), "");
  for (int peer = 0; peer < ranks_ && !is_alone; ++peer) {
    if (!has_ended(peer)) return;
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Mailbox::send(int peer, std::string_view message) {
  if (is_alone) {
    if (!exists(path("alone", 0))) write_whole(path("alone", 0), "");
  } else if (!write_whole(message_path(rank_, peer, sent_[peer]++), message)) {
    std::perror(("cudasim: NCCL's ranks cannot exchange data in " + folder_).c_str());
    throw PeerLost{};
  }
}

std::optional<std::string> Mailbox::receive(int peer) {
  const std::string awaited = message_path(peer, rank_, received_[peer]++);
  const auto deadline = std::chrono::steady_clock::now() + kTimeToJoin;
  for (auto pause = 20us; !is_alone; pause = std::min(2 * pause, 2000us)) {
    const bool is_last_look = has_ended(peer);
    if (auto message = cudasim::read_whole(awaited)) {
      unlink(awaited.c_str());
      return message;
    }
    const bool is_absent =
        std::chrono::steady_clock::now() > deadline && !exists(path("joined", peer));
    if (is_absent || exists(path("alone", 0))) {
      is_alone = true;
      write_whole(path("alone", 0), "");
      std::fputs(
          "cudasim: not all of NCCL's ranks joined on this machine within 30 s, so what "
          "they exchange is uncomputed\n",
          stderr);
    } else if (is_last_look) {
      throw PeerLost{};
    }
    std::this_thread::sleep_for(pause);
  }
  return std::nullopt;
}

}  // namespace standin::nccl
