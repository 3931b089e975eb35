#include "linksurvey/runner/transport.hpp"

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
