#include "linksurvey/runner/transport.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::runner {
namespace {

/// Skips destructors: a thread may be stuck in the GPU driver, and the kernel frees everything anyway.
[[noreturn]] void end_process(int status) {
  std::fflush(nullptr);
  std::_Exit(status);
}

/// Ends the process unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(double seconds, int status, std::string complaint)
      : thread_([seconds, status, complaint = std::move(complaint)](const std::stop_token& cancelled) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, cancelled, std::chrono::duration<double>(seconds),
                                                 [] { return false; });
          if (cancelled.stop_requested()) return;
          if (!complaint.empty()) fmt::print(stderr, "linksurvey: {}\n", complaint);
          end_process(status);
        }) {}

 private:
  std::jthread thread_;
};

struct Transfer {
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;
  double began = monotonic_seconds();
};

enum class TransferState { under_way, done, broken };

TransferState test_transfer(Transfer& transfer) {
  int done = 0;
  if (MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return TransferState::broken;
  return done != 0 ? TransferState::done : TransferState::under_way;
}

}  // namespace

Launch detect_launch() {
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const std::string rank = environment(variable); !rank.empty()) return {true, std::atoi(rank.c_str())};
  }
  if (std::atoi(environment("SLURM_STEP_NUM_TASKS").c_str()) > 1) {
    return {false, std::atoi(environment("SLURM_PROCID").c_str()), true};
  }
  return {};
}

struct Transport::Mpi {
  bool uses_mpi = false;
  int rank = 0;
  int size = 1;
  std::list<Transfer> outgoing;
  std::map<int, std::list<Transfer>> incoming;
  std::map<int, std::deque<Message>> to_self;

  /// Starts receiving one more letter, unless so many are arriving that they would fill the memory.
  void accept(int topic) {
    constexpr int most_at_once = 16;
    std::list<Transfer>& arriving = incoming[topic];
    const double now = monotonic_seconds();
    // One whose sender has stopped halfway must not hold the others up.
    if (std::ranges::count_if(arriving, [&](const Transfer& transfer) { return now - transfer.began < 1; }) >=
        most_at_once)
      return;
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    // Open MPI looks before it makes progress, so a letter that has just come shows only in a second probe.
    for (int probes = 0; probes < 2 && found == 0; ++probes) {
      MPI_Improbe(MPI_ANY_SOURCE, topic, MPI_COMM_WORLD, &found, &message, &status);
    }
    if (found == 0) return;
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    Transfer& transfer = arriving.emplace_back(Transfer{{status.MPI_SOURCE, std::string(count, '\0')}});
    MPI_Imrecv(transfer.message.bytes.data(), count, MPI_BYTE, &message, &transfer.request);
  }

  std::optional<Message> take_arrived(int topic) {
    std::list<Transfer>& arriving = incoming[topic];
    for (auto transfer = arriving.begin(); transfer != arriving.end();) {
      const TransferState state = test_transfer(*transfer);
      if (state == TransferState::under_way) {
        ++transfer;
        continue;
      }
      Message message = std::move(transfer->message);
      transfer = arriving.erase(transfer);
      if (state == TransferState::done) return message;
    }
    return std::nullopt;
  }
};

Transport::Transport(const Launch& launch, double limit_seconds, int failure_status)
    : mpi_(std::make_unique<Mpi>()) {
  if (!launch.under_mpi) return;
  const std::string complaint =
      fmt::format("MPI did not start within {:.0f} s: a rank or a node is dead, or --timeout is too short",
                  limit_seconds);
  // Rank 0 goes first, so that it is heard before the launcher kills the rest.
  const Watchdog watchdog(limit_seconds + (launch.rank == 0 ? 0 : 2), failure_status, complaint);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  // A letter to a dead rank is lost, and deadlines notice that.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi_->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mpi_->size);
  mpi_->uses_mpi = true;
}

Transport::~Transport() = default;

int Transport::rank() const { return mpi_->rank; }

int Transport::size() const { return mpi_->size; }

void Transport::send(int to, int topic, std::string bytes) {
  if (to == rank()) {
    mpi_->to_self[topic].push_back({to, std::move(bytes)});
    return;
  }
  Transfer& transfer = mpi_->outgoing.emplace_back(Transfer{{rank(), std::move(bytes)}});
  MPI_Isend(transfer.message.bytes.data(), static_cast<int>(transfer.message.bytes.size()), MPI_BYTE, to,
            topic, MPI_COMM_WORLD, &transfer.request);
}

std::optional<Message> Transport::poll(int topic) {
  if (std::deque<Message>& own = mpi_->to_self[topic]; !own.empty()) {
    Message message = std::move(own.front());
    own.pop_front();
    return message;
  }
  if (!mpi_->uses_mpi) return std::nullopt;
  mpi_->outgoing.remove_if(
      [](Transfer& transfer) { return test_transfer(transfer) != TransferState::under_way; });
  mpi_->accept(topic);
  return mpi_->take_arrived(topic);
}

void Transport::leave(int status, double limit_seconds) {
  if (mpi_->uses_mpi) {
    const Watchdog watchdog(limit_seconds, status, "");
    MPI_Finalize();
  }
  end_process(status);
}

void Transport::abort_job(int status) {
  if (mpi_->uses_mpi) {
    std::fflush(nullptr);
    const Watchdog watchdog(10, status, "");
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  end_process(status);
}

std::string mpi_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string_view version(text.data());
  return std::string(version.substr(0, version.find_first_of(",\n")));
}

}  // namespace linksurvey::runner
