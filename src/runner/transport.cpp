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
  // These are the variables of Open MPI's mpirun, of srun with PMIx, and of launchers with PMI such as
  // MPICH's.
  for (const auto& [rank_variable, size_variable] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
        {"PMI_RANK", "PMI_SIZE"}}) {
    if (!environment(rank_variable).empty())
      return {.under_mpi = true, .rank = Rank{number(rank_variable)}, .ranks = number(size_variable)};
  }
  if (!environment("PALS_RANKID").empty()) {
    // Cray's launchers do not always give the job's size. It is then at least the number of ranks on this
    // node.
    const int ranks =
        std::max({number("PMI_SIZE"), number("SLURM_STEP_NUM_TASKS"), number("PALS_LOCAL_SIZE")});
    return {.under_mpi = true, .rank = Rank{number("PALS_RANKID")}, .ranks = ranks};
  }
  // srun may have started several tasks with no MPI to connect them, which run_rank refuses.
  const int tasks = number("SLURM_STEP_NUM_TASKS");
  if (tasks > 1) return {.under_mpi = false, .rank = Rank{number("SLURM_PROCID")}, .ranks = tasks};
  return {};  // There is no launcher, or srun started a single task.
}

void Transport::send(Rank to, int topic, std::string bytes) {
  if (to == rank_) {
    inbox_[topic].push_back({.from = rank_, .bytes = std::move(bytes)});
  } else {
    send_to_other(to, topic, std::move(bytes));
  }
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
  // If `finalize` hangs, the watchdog ends the process with the same status.
  const Watchdog watchdog(limit_seconds, status);
  finalize(status);
  end_process(status);
}

void Transport::abort_job(int status) {
  constexpr double abort_seconds = 30;  // MPI_Abort waits for a launcher that may be gone
  std::fflush(nullptr);
  const Watchdog watchdog(abort_seconds, status);
  abort_others(status);
  end_process(status);
}

}  // namespace linksurvey::runner
