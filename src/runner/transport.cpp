#include "linksurvey/runner/transport.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "linksurvey/support/text.hpp"
#include "watchdog.hpp"

namespace linksurvey::runner {

Launch detect_launch() {
  const auto number = [](const char* variable) {
    return static_cast<int>(std::strtol(environment(variable).c_str(), nullptr, 10));
  };
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                                   {"PMI_RANK", "PMI_SIZE"}}) {
    if (!environment(rank).empty()) return {true, Rank{number(rank)}, number(size)};
  }
  // Cray's launchers do not always give the job's size, and then the node's share is the least it can be.
  if (!environment("PALS_RANKID").empty()) {
    return {true, Rank{number("PALS_RANKID")},
            std::max({number("PMI_SIZE"), number("SLURM_STEP_NUM_TASKS"), number("PALS_LOCAL_SIZE")})};
  }
  const int tasks = number("SLURM_STEP_NUM_TASKS");
  return tasks > 1 ? Launch{false, Rank{number("SLURM_PROCID")}, tasks} : Launch{};
}

void Transport::send(Rank to, int topic, std::string bytes) {
  if (to == rank_) return inbox_[topic].push_back({to, std::move(bytes)});
  send_to_other(to, topic, std::move(bytes));
}

std::optional<Message> Transport::poll(int topic) {
  std::deque<Message>& arrived = inbox_[topic];
  if (arrived.empty()) receive_from_others(topic);
  if (arrived.empty()) return std::nullopt;
  Message message = std::move(arrived.front());
  arrived.pop_front();
  return message;
}

void Transport::wait(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

void Transport::leave(int status, double limit_seconds) {
  const Watchdog watchdog(limit_seconds, status);
  finalize(status);
  end_process(status);
}

void Transport::abort_job(int status) {
  constexpr double abort_seconds = 10;  // MPI_Abort waits for a launcher that may be gone
  std::fflush(nullptr);
  const Watchdog watchdog(abort_seconds, status);
  abort_others(status);
  end_process(status);
}

}  // namespace linksurvey::runner
