#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "linksurvey/runner/process.hpp"
#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/clock.hpp"
#include "watchdog.hpp"

namespace linksurvey::runner {
namespace {

/// Reports that arrive all at once would fill rank 0's memory.
constexpr int most_arriving = 16;
/// A message that takes longer has a stalled sender, and must not hold the others up.
constexpr double stalled_seconds = 1;
/// Rank 0's head start with an error, so that it is heard before the launcher kills the rest.
constexpr double head_start_seconds = 2;
/// Leaves the cores to ranks that still have work.
constexpr double draining_poll_seconds = 0.001;

struct Transfer {
  int topic = 0;
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;
  double began = monotonic_seconds();
};

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    int provided = 0;
    int rank = 0;
    const bool started =
        succeeded("MPI_Init_thread", MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided)) &&
        succeeded("MPI_Comm_set_errhandler", MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)) &&
        succeeded("MPI_Comm_rank", MPI_Comm_rank(MPI_COMM_WORLD, &rank)) &&
        succeeded("MPI_Comm_size", MPI_Comm_size(MPI_COMM_WORLD, &size_));
    if (!started) end_process(exit_incomplete);
    rank_ = Rank{rank};
  }

 private:
  /// Reports each call's first failure. A dead peer can cause one, so the message is dropped and this rank
  /// goes on: to end here would lose a healthy node.
  bool succeeded(const char* call, int code) {
    if (code == MPI_SUCCESS) return true;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    if (failed_calls_.insert(call).second && MPI_Error_string(code, text.data(), &length) == MPI_SUCCESS)
      std::fprintf(stderr, "linksurvey: %s failed on rank %d: %s\n", call, static_cast<int>(rank_),
                   text.data());
    return false;
  }

  void send_to_other(Rank to, int topic, std::string&& bytes) override {
    Transfer& transfer = transfers_.emplace_back(Transfer{topic, {rank_, std::move(bytes)}});
    const std::string& buffer = transfer.message.bytes;
    if (!succeeded("MPI_Issend", MPI_Issend(buffer.data(), static_cast<int>(buffer.size()), MPI_BYTE,
                                            static_cast<int>(to), topic, MPI_COMM_WORLD, &transfer.request)))
      transfers_.pop_back();
  }

  void receive_from_others(int topic) override {
    const double now = monotonic_seconds();
    const auto is_arriving = [&](const Transfer& transfer) {
      return transfer.topic == topic && transfer.message.from != rank_ &&
             now - transfer.began < stalled_seconds;
    };
    if (std::ranges::count_if(transfers_, is_arriving) < most_arriving) start_receiving(topic);
    complete_transfers();
  }

  void start_receiving(int topic) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    // Open MPI looks before it makes progress, so a message that has just come shows only in a second probe.
    for (int probes = 0; probes < 2 && found == 0; ++probes) {
      if (!succeeded("MPI_Improbe",
                     MPI_Improbe(MPI_ANY_SOURCE, topic, MPI_COMM_WORLD, &found, &message, &status)))
        return;
    }
    int count = 0;
    if (found == 0 || !succeeded("MPI_Get_count", MPI_Get_count(&status, MPI_BYTE, &count))) return;
    Transfer& transfer = transfers_.emplace_back(
        Transfer{status.MPI_TAG, {Rank{status.MPI_SOURCE}, std::string(count, '\0')}});
    if (!succeeded("MPI_Imrecv",
                   MPI_Imrecv(transfer.message.bytes.data(), count, MPI_BYTE, &message, &transfer.request)))
      transfers_.pop_back();
  }

  void complete_transfers() {
    transfers_.remove_if([this](Transfer& transfer) {
      int done = 0;
      if (!succeeded("MPI_Test", MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE))) return true;
      if (done != 0 && transfer.message.from != rank_)
        inbox_[transfer.topic].push_back(std::move(transfer.message));
      return done != 0;
    });
  }

  void discard_arrivals() {
    start_receiving(MPI_ANY_TAG);
    complete_transfers();
    sleep_seconds(draining_poll_seconds);
  }

  /// MPI_Finalize may not be called with a request open or a message unreceived, such as a last heartbeat.
  /// A synchronous send ends once it is received, so after the barrier none is under way.
  void finalize(int status) override {
    while (!transfers_.empty()) discard_arrivals();
    MPI_Request barrier = MPI_REQUEST_NULL;
    int done = succeeded("MPI_Ibarrier", MPI_Ibarrier(MPI_COMM_WORLD, &barrier)) ? 0 : 1;
    while (done == 0 && succeeded("MPI_Test", MPI_Test(&barrier, &done, MPI_STATUS_IGNORE)))
      discard_arrivals();
    while (!transfers_.empty()) complete_transfers();
    succeeded("MPI_Finalize", MPI_Finalize());
    // MPICH takes leave of its launcher in an exit handler, and without that the launcher kills the job.
    if (!mpi_library_version().starts_with("Open MPI")) std::exit(status);
  }

  void abort_others(int status) override { succeeded("MPI_Abort", MPI_Abort(MPI_COMM_WORLD, status)); }

  std::list<Transfer> transfers_;  ///< Sends are those from this rank
  std::set<std::string> failed_calls_;
};

}  // namespace

std::unique_ptr<Transport> start_mpi(const Launch& launch, double limit_seconds) {
  const Watchdog watchdog(limit_seconds + (launch.rank == rank_zero ? 0 : head_start_seconds),
                          exit_incomplete,
                          fmt::format("linksurvey: MPI did not start within {:.0f} s: a rank or a node is "
                                      "dead, or --timeout is too short\n",
                                      limit_seconds));
  return std::make_unique<MpiTransport>();
}

std::string mpi_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  if (MPI_Get_library_version(text.data(), &length) != MPI_SUCCESS) return "";
  const std::string_view version(text.data());
  return std::string(version.substr(0, version.find_first_of(",\n")));
}

}  // namespace linksurvey::runner
