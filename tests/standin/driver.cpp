#include "driver.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "linksurvey/support/text.hpp"

namespace linksurvey::standin {
namespace {

constexpr int starting_byte = 0;
constexpr int in_use_byte = 1;
constexpr int contexts_per_gpu = 16;

std::set<int> own_contexts;

int open_state() {
  const std::string path = environment("STANDIN_STATE");
  const int file = path.empty() ? memfd_create("stand-in", MFD_CLOEXEC)
                                : open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot open STANDIN_STATE");
  return file;
}

/// Returns whether the command worked. F_GETLK leaves its answer in `lock`.
bool control(int command, struct flock& lock) {
  static const int file = open_state();
  return fcntl(file, command, &lock) == 0;
}

bool set_lock(int command, short type, int byte) {
  struct flock lock {
    type, SEEK_SET, byte, 1
  };
  return control(command, lock);
}

/// 0 where no other process has a lock there.
pid_t other_holder(int byte) {
  struct flock lock {
    F_WRLCK, SEEK_SET, byte, 1
  };
  return control(F_GETLK, lock) && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int context_byte(const Gpu& gpu, int slot) { return (gpu.position + 1) * contexts_per_gpu + slot; }

void start_driver() {
  if (node_fault("start-hang")) hang();
  set_lock(F_SETLKW, F_WRLCK, starting_byte);
  if (const auto seconds = node_fault("cold-start"); seconds && other_holder(in_use_byte) == 0) {
    log_line("cold-start");
    std::this_thread::sleep_for(std::chrono::duration<double>(std::stod(*seconds) * node_gpus().size()));
  }
  set_lock(F_SETLK, F_RDLCK, in_use_byte);
  set_lock(F_SETLK, F_UNLCK, starting_byte);
}

}  // namespace

void open_driver() {
  static std::once_flag started;
  std::call_once(started, start_driver);
}

bool claim_context(const Gpu& gpu) {
  const int slots = gpu.fault("exclusive") ? 1 : contexts_per_gpu;
  for (int slot = 0; slot < slots && !own_contexts.contains(gpu.position); ++slot) {
    if (set_lock(F_SETLK, F_WRLCK, context_byte(gpu, slot))) own_contexts.insert(gpu.position);
  }
  return own_contexts.contains(gpu.position);
}

std::vector<unsigned> context_owners(const Gpu& gpu) {
  std::vector<unsigned> owners;
  if (own_contexts.contains(gpu.position)) owners.push_back(getpid());
  for (int slot = 0; slot < contexts_per_gpu; ++slot) {
    if (const pid_t owner = other_holder(context_byte(gpu, slot))) owners.push_back(owner);
  }
  return owners;
}

}  // namespace linksurvey::standin
