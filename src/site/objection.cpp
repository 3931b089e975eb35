#include "objection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace linksurvey::site {
namespace {

/// A message of Slurm that contains `part` has this `problem`. `meaning` explains it to the user, and may be
/// empty.
struct KnownWords {
  std::string_view part;
  Problem problem;
  std::string_view meaning;
};

constexpr std::string_view used_up = "other jobs have used up a limit of the QOS or the account";
constexpr std::string_view shared =
    "other jobs have used up a limit of the QOS or the account, or the limit is smaller than this job";
constexpr std::string_view no_such_memory = "the QOS or the account does not allow that much memory";

/// Parts of squeue's reasons. The first row that matches applies. sbatch uses the same words when it refuses
/// a job for one of these limits.
constexpr auto reasons = std::to_array<KnownWords>({
    {"MaxSubmit", Problem::queue_full, "no more jobs may be queued"},
    {"GrpSubmit", Problem::queue_full, "no more jobs may be queued"},
    {"PartitionNodeLimit", Problem::size, "the partition does not allow that number of nodes in a job"},
    {"PartitionTimeLimit", Problem::time, "the time limit is longer than the partition allows"},
    {"PartitionConfig", Problem::partition_limit, "the job asks for more than the partition allows"},
    {"MaxMemPerLimit", Problem::memory, "the partition does not allow that much memory"},
    {"BadConstraints", Problem::unclear, "its nodes cannot give what the job asks for"},
    {"WallDurationPerJob", Problem::time, "the time limit is longer than the QOS or the account allows"},
    {"MemoryPerNode", Problem::memory, no_such_memory},
    {"MemPerNode", Problem::memory, no_such_memory},
    {"PerJob", Problem::size, "the job is larger than the QOS or the account allows"},
    {"PerNode", Problem::forbidden, "the QOS or the account does not allow a whole node"},
    {"QOSMin", Problem::forbidden, "the job is smaller than the minimum of the QOS"},
    {"NotAllowed", Problem::forbidden, "the partition does not accept that account or QOS"},
    {"not permitted", Problem::forbidden, ""},
    {"InvalidAccount", Problem::forbidden, "Slurm does not accept that account"},
    {"InvalidQOS", Problem::forbidden, "Slurm does not accept that QOS"},
    {"ReservationDeleted", Problem::forbidden, "its reservation is gone"},
    {"MaxJobs", Problem::none, used_up},
    {"GrpJobs", Problem::none, used_up},
    {"Grp", Problem::shared_limit, shared},
    {"PerUser", Problem::shared_limit, shared},
    {"PerAccount", Problem::shared_limit, shared},
    {"ReqNodeNotAvail", Problem::node, "one of its nodes is down, drained, reserved or kept for another job"},
    {"Nodes required", Problem::node, ""},
    {"Resources", Problem::none, "its nodes are busy"},
    {"Priority", Problem::none, "other jobs have a higher priority"},
    {"Reservation", Problem::none, "its reservation has not begun, or is in use"},
    {"Partition", Problem::none, "its partition is not up"},
    {"Held", Problem::none, "it is held until 'scontrol release'"},
});

/// Parts of sbatch's error messages. They are clear enough without an explanation.
constexpr auto complaints = std::to_array<KnownWords>({
    {"Socket timed out", Problem::queue_full, ""},
    {"Unable to contact", Problem::queue_full, ""},
    {"temporarily", Problem::queue_full, ""},
    {"time limit is invalid", Problem::time, ""},
    {"Memory specification", Problem::memory, ""},
    // Under MaxMemPerCPU, Slurm adds CPUs to a job that asks for much memory, and may then run out of CPUs.
    {"CPU count per node can not be satisfied", Problem::memory, ""},
    {"Node count specification invalid", Problem::size, ""},
    {"More processors requested than permitted", Problem::size, ""},
    {"unrecognized option", Problem::forbidden, ""},
    {"Invalid account", Problem::forbidden, ""},
    {"Invalid qos", Problem::forbidden, ""},
    {"Access denied", Problem::forbidden, ""},
    {"permission denied", Problem::forbidden, ""},
});

/// Returns the first row of the table whose `part` occurs in the text, or null if there is none.
template <std::size_t count>
const KnownWords* find_words(const std::array<KnownWords, count>& table, std::string_view text) {
  const auto found = std::ranges::find_if(
      table, [text](const KnownWords& known) { return text.find(known.part) != std::string_view::npos; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

Objection objection_of_pending(std::string_view reason) {
  const KnownWords* known = find_words(reasons, reason);
  // A job with a reason that is not in the table is left to wait.
  if (known == nullptr) return {Problem::none, std::string(reason)};
  return {known->problem,
          known->meaning.empty() ? std::string(reason) : fmt::format("{}: {}", reason, known->meaning)};
}

Objection objection_of_refusal(std::string_view complaint) {
  const KnownWords* known = find_words(complaints, complaint);
  if (known == nullptr) known = find_words(reasons, complaint);
  Problem problem = known == nullptr ? Problem::unclear : known->problem;
  // Waiting does not help after a refusal. For example, sbatch refuses a job for a shared limit only if that
  // job alone exceeds the limit.
  if (problem == Problem::shared_limit) problem = Problem::size;
  if (problem == Problem::none || problem == Problem::node) problem = Problem::unclear;
  return {problem, std::string(complaint)};
}

}  // namespace linksurvey::site
