#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "linksurvey/runner/process.hpp"
#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/error.hpp"
#include "mpi_abi.hpp"
#include "watchdog.hpp"

namespace linksurvey::runner {
namespace {

/// At most this many messages are received at a time. The reports of all nodes would fill rank 0's memory.
constexpr int most_arriving = 16;
/// A message that takes longer no longer counts towards that limit, because its sender may be frozen.
constexpr double frozen_sender_seconds = 1;
/// Other ranks report a failed start this much later than rank 0, so that the user gets one message.
constexpr double head_start_seconds = 2;
/// A rank that is done sleeps this long between polls, to leave the cores to ranks that still have work.
constexpr double draining_poll_seconds = 0.001;
/// Before an abort, the launcher gets this long to read each of the rank's two output streams.
constexpr double last_output_seconds = 10;

template <class Abi>
class MpiTransport final : public Transport {
 public:
  /// Starts MPI, and learns this rank's number and the job's size. It ends the process if that fails.
  explicit MpiTransport(const MpiLibrary& library) : mpi_(library) {
    int provided = 0;
    int rank = 0;
    const bool started = call(mpi_.init_thread, nullptr, nullptr, mpi_thread_funneled, &provided) &&
                         call(mpi_.comm_set_errhandler, mpi_.world, mpi_.errors_return) &&
                         call(mpi_.comm_rank, mpi_.world, &rank) && call(mpi_.comm_size, mpi_.world, &size_);
    if (!started) end_process(exit_incomplete);
    rank_ = Rank{rank};
  }

  std::string mpi_version() const override { return mpi_.library.version(); }

 private:
  using Handle = typename Abi::Handle;
  using Status = typename Abi::Status;

  struct Transfer {
    int topic = 0;
    Message message;
    Handle request{};
    double began = monotonic_seconds();
  };

  /// Calls an MPI function, and returns whether it worked. It prints only the first failure of each function.
  /// A failure does not end the process, because a dead rank elsewhere can cause it, and this node may be
  /// healthy.
  bool call(const auto& function, auto... arguments) {
    const int code = function.address(arguments...);
    if (code == mpi_success) return true;
    const bool is_first_failure = failed_calls_.insert(function.name).second;
    std::array<char, mpi_longest_error> text{};
    int length = 0;
    if (is_first_failure && mpi_.error_string.address(code, text.data(), &length) == mpi_success) {
      std::fprintf(stderr, "linksurvey: %s failed on rank %d: %s\n", function.name, static_cast<int>(rank_),
                   text.data());
    }
    return false;
  }

  void send_to_other(Rank to, int topic, std::string&& bytes) override {
    // MPI reads the bytes until the send completes, so they are kept in `transfers_`. A failed send is
    // dropped.
    Transfer& transfer = transfers_.emplace_back(Transfer{topic, {rank_, std::move(bytes)}});
    const std::string& buffer = transfer.message.bytes;
    if (!call(mpi_.issend, buffer.data(), static_cast<int>(buffer.size()), mpi_.byte, static_cast<int>(to),
              topic, mpi_.world, &transfer.request))
      transfers_.pop_back();
  }

  /// Begins to receive one more message of this topic, unless too many are already arriving. It then
  /// completes the finished transfers of all topics.
  void receive_from_others(int topic) override {
    const double now = monotonic_seconds();
    const auto is_arriving = [&](const Transfer& transfer) {
      const bool is_incoming = transfer.message.from != rank_;
      const bool sender_may_be_frozen = now - transfer.began >= frozen_sender_seconds;
      return transfer.topic == topic && is_incoming && !sender_may_be_frozen;
    };
    if (std::ranges::count_if(transfers_, is_arriving) < most_arriving) start_receiving(topic);
    complete_transfers();
  }

  /// Begins to receive one waiting message of this topic, if there is any.
  void start_receiving(int topic) {
    int found = 0;
    Handle message{};
    Status status;
    // Probe twice. Open MPI checks its queue before it reads the network, so only the second probe shows a
    // message that has just come.
    for (int probes = 0; probes < 2 && found == 0; ++probes) {
      if (!call(mpi_.improbe, mpi_.any_source, topic, mpi_.world, &found, &message, &status)) return;
    }
    int count = 0;
    if (found == 0 || !call(mpi_.get_count, &status, mpi_.byte, &count)) return;
    Transfer& transfer =
        transfers_.emplace_back(Transfer{status.tag, {Rank{status.source}, std::string(count, '\0')}});
    if (!call(mpi_.imrecv, transfer.message.bytes.data(), count, mpi_.byte, &message, &transfer.request))
      transfers_.pop_back();
  }

  /// Forgets the transfers that have ended or failed, and puts the received messages into the inbox.
  void complete_transfers() {
    transfers_.remove_if([this](Transfer& transfer) {
      int done = 0;
      Status status;
      if (!call(mpi_.test, &transfer.request, &done, &status)) return true;  // It failed, so drop it.
      if (done == 0) return false;  // It is still under way, so keep it.
      const bool is_incoming = transfer.message.from != rank_;
      if (is_incoming) inbox_[transfer.topic].push_back(std::move(transfer.message));
      return true;
    });
  }

  /// Receives messages that nobody will read, so that their senders can finish. It also completes this rank's
  /// own sends, and then sleeps briefly, because it is called in a loop.
  void discard_arrivals() {
    start_receiving(mpi_any_tag);
    complete_transfers();
    sleep_seconds(draining_poll_seconds);
  }

  /// Waits until every rank has called this, or until MPI fails. It keeps receiving meanwhile, so that ranks
  /// with unfinished sends can get here too.
  void await_all_ranks() {
    Handle barrier{};
    if (!call(mpi_.ibarrier, mpi_.world, &barrier)) return;
    Status status;
    int done = 0;
    while (done == 0 && call(mpi_.test, &barrier, &done, &status)) discard_arrivals();
  }

  /// Waits until no message is under way, not even a last heartbeat, and then calls MPI_Finalize, which
  /// requires that. All sends are synchronous, so they end only when they are received. Each rank finishes
  /// its own before the barrier, so after it only receives that have already begun are left to complete.
  void finalize(int exit_status) override {
    while (!transfers_.empty()) discard_arrivals();
    await_all_ranks();
    while (!transfers_.empty()) complete_transfers();
    call(mpi_.finalize);
    // MPICH tells its launcher in an exit handler that it is done. Without that the launcher kills the job.
    if (mpi_.library.family() == MpiFamily::mpich) std::exit(exit_status);
  }

  /// Lets the launcher read this rank's last output, such as the verdict, and then calls MPI_Abort. MPICH's
  /// launcher drops whatever it has not yet read when the abort arrives.
  void abort_others(int exit_status) override {
    wait_until_pipe_is_read(STDOUT_FILENO, last_output_seconds);
    wait_until_pipe_is_read(STDERR_FILENO, last_output_seconds);
    call(mpi_.abort, mpi_.world, exit_status);
  }

  MpiInterface<Abi> mpi_;
  std::list<Transfer> transfers_;  ///< Both sends and receives. A send has this rank in `from`
  std::set<std::string> failed_calls_;
};

/// Only host memory goes through MPI, so its GPU support is turned off, whatever the site has set.
void keep_mpi_off_the_gpus() {
  // CUDA-aware MPICH 4.0 and 4.1 make a context on GPU 0 in every rank, which would disturb that GPU.
  setenv("MPIR_CVAR_ENABLE_GPU", "0", 1);
  // Cray MPICH aborts if this is on in a program that is not linked with its GPU transport library.
  setenv("MPICH_GPU_SUPPORT_ENABLED", "0", 1);
}

std::unique_ptr<Transport> load_and_start_mpi() {
  const std::optional<MpiLibrary> library = MpiLibrary::load();
  if (!library) {
    throw InputError(
        "a launcher started this as an MPI job, but no MPI library was found: load the module of Open MPI or "
        "MPICH, or name the library in LINKSURVEY_MPI_LIBRARY. A single node needs no MPI: use no launcher, "
        "or srun --mpi=none --ntasks=1");
  }
  if (library->family() == MpiFamily::mpich) return std::make_unique<MpiTransport<MpichAbi>>(*library);
  return std::make_unique<MpiTransport<OpenMpiAbi>>(*library);
}

}  // namespace

std::unique_ptr<Transport> start_mpi(const Launch& launch, double limit_seconds) {
  keep_mpi_off_the_gpus();
  // Rank 0 reports a failed start first. The launcher then kills the others before they repeat the message.
  const double delay_seconds = launch.rank == rank_zero ? 0 : head_start_seconds;
  try {
    const Watchdog watchdog(limit_seconds + delay_seconds, exit_incomplete,
                            fmt::format("linksurvey: MPI did not start within {:.0f} s: a rank or a node is "
                                        "dead, or --timeout is too short\n",
                                        limit_seconds));
    return load_and_start_mpi();
  } catch (const InputError& error) {
    sleep_seconds(delay_seconds);
    throw InputError(fmt::format("{}: {}", node_name(), error.what()));
  }
}

}  // namespace linksurvey::runner
